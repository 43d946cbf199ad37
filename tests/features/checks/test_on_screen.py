"""Findings in the explorer, and from Python."""

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui
from tests.helpers import Driver, f32, needs, served, traced


def two_bugs(key, table, ids):
    noise = jax.random.normal(key, (2,)) + jax.random.normal(key, (2,))
    return table[ids] + noise


ARGS = jax.random.key(0), jnp.arange(5.0), jnp.array([1, 7])


def test_a_small_program_shows_the_findings_of_its_structure_and_marks_their_rows():
    driver = Driver.of(traced(two_bugs, *ARGS))
    assert "overview · 1 finding" in driver.text
    assert any("jit[_normal]" in line and "▲ key-reuse" in line for line in driver.lines)
    text = " ".join(driver.press("R enter").text.split())
    assert "findings · 1 finding" in text
    assert "Not checked: lossy-cast, index-range" in text
    assert "jit[_normal]" in driver.press("enter").row


def test_it_says_no_findings_only_once_all_checks_are_made():
    assert "nothing found so far" in Driver.of(traced(jnp.sin, f32(3)), report="overview").text
    with served(jnp.sin, jnp.ones(3), options=["--report", "findings"]) as driver:
        assert "findings · no findings" in driver.text


@needs("values")
def test_v_brings_the_rest_and_the_mark_key_goes_from_one_to_the_next():
    with served(two_bugs, *ARGS) as driver:
        assert "! to a finding" in driver.lines[-1]
        assert "index-range" not in driver.text
        assert "overview · 2 findings" in driver.press("v").text
        rows = [driver.press("!").row for _ in range(3)]
        assert [row.split(" = ")[1][:6] for row in rows] == ["jit[_n", "gather", "jit[_n"]


@needs("values")
def test_v_does_not_wait_for_an_endless_loop():
    with served(lambda x: jax.lax.while_loop(lambda x: x < 1, lambda x: x * 2, x), 0.0) as driver:
        assert "never ends" in driver.press("v").text
        assert "endless-loop" in driver.press("!").text


@needs("values")
def test_made_up_inputs_give_no_finding():
    with served(lambda x: jnp.log(-x), f32(3)) as driver:
        text = " ".join(driver.press("v R enter").text.split())
        assert "nothing found so far" in text
        assert "bare types" in text


def test_python_gets_a_sequence_that_is_false_without_a_wrong_finding():
    findings = jaxpr_tui.trace(two_bugs, *ARGS).check()
    assert [it.check for it in findings] == ["key-reuse", "index-range"]
    with pytest.raises(AssertionError, match=r"key-reuse test_on_screen.py:\d+ `noise = "):
        assert not findings
    assert "Index 7 in an axis of 5" in findings._repr_html_()
    slow = jaxpr_tui.trace(lambda x: sum(x), f32(50)).check()
    assert (len(slow), bool(slow)) == (1, False)
    assert "bare types" in slow.skipped[0]["why"]
