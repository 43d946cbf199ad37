"""The line that made a NaN, in programs where that line is known."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxpr_tui.features.values.child import marks, values_answer
from jaxpr_tui.features.values.child.blame import Blame
from jaxpr_tui.features.values.record.values import ValuesRequest
from jaxpr_tui.protocol.messages import RunOptions
from tests.cases import numerics, planted
from tests.helpers import (
    kept,
    line_of,
    marked_line,
    nan_report,
    ran,
    recent_jax,
    report_text,
    write,
)
from tests.terminal import COMMAND, Terminal

WHY = {
    "masked_log": "0 × −inf",
    "masked_root": "sqrt of −1",
    "two_sources": "sqrt of −5",
    "dropped_row": "sqrt of −5",
    "diverging": "inf − inf",
    "long_loop": "sqrt of −1",
    "long_loop_that_recovers": "sqrt of −1",
    "overwritten_in_a_long_while": "sqrt of −9",
    "overwritten_midway": "sqrt of −1",
    "long_reversed_stack": "sqrt of −1",
    "batched_while": "log of −0.5",
    "out_of_range": "index 10 of 10 rows",
    "empty_attention_row": "−inf − (−inf)",
    "norm_of_zero": "0 × inf",
    "half_precision": "inf / inf",
    "not_positive_definite": "cholesky of a matrix that is not positive definite",
    "taken_branch": "acos of −2",
    "backward_rule": "sqrt of −1",
    "through_a_ref": "log of −1",
    "inside_shard_map": "log of −1",
}
TRIPS = {
    "diverging": [6],
    "long_loop": [900_001],
    "long_loop_that_recovers": [5001],
    "overwritten_in_a_long_while": [20_009],
    "overwritten_midway": [3000],
    "long_reversed_stack": [2990],
    "batched_while": [2],
}


def rows_of(case):
    function, args = case()
    return nan_report(function, *args)["rows"]


@pytest.mark.parametrize("name", WHY)
def test_only_the_marked_line_is_blamed(name):
    if name == "through_a_ref" and not hasattr(jax, "new_ref"):
        pytest.skip("needs Refs")
    case = getattr(numerics, name)
    first, *_ = rows = rows_of(case)
    blamed = [row for row in rows if row["reaches_output"] and row["kind"] == "nan"]
    assert {line_of(row) for row in blamed} == {marked_line(case)}
    assert (first, first["trips"]) == (blamed[0], TRIPS.get(name, []))
    assert first["why"] == WHY[name]


def summary(rows):
    return [(row["kind"], row["primitive"], row["reaches_output"], row["backward"]) for row in rows]


def test_two_nans_in_one_element_are_both_to_blame_and_the_masked_one_is_not():
    assert summary(rows_of(numerics.masked_log)) == [
        ("nan", "mul", True, True),
        ("nan", "div", True, True),
        ("inf", "log", True, False),
        ("nan", "mul", False, False),
    ]


def test_the_infinity_has_its_own_row_and_trip():
    _, infinity = rows_of(numerics.diverging)
    assert (infinity["kind"], infinity["trips"]) == ("inf", [6])
    assert infinity["why"] == "1.84e19 × 1.84e19 overflows f32"


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("masked_root", "Mask the input too"), ("norm_of_zero", "epsilon"), ("long_loop", "presumed")],
)
def test_the_usual_remedy_is_given(name, remedy):
    function, args = getattr(numerics, name)()
    assert remedy in report_text("nans", ran(function, *args))


def test_a_nan_that_no_mask_dropped_gets_no_advice_about_masks():
    def loss(w, t):
        return jnp.mean(jax.nn.relu(w) ** 2) * jnp.log(t)

    lens = ran(jax.grad(loss), jnp.array([1.0, -1.0]), -1.0)
    assert "log of −1" in (text := report_text("nans", lens))
    assert "Mask" not in text


def test_the_infinity_of_an_empty_softmax_is_the_masks():
    _, infinity = rows_of(numerics.empty_attention_row)
    assert line_of(infinity) == marked_line(numerics.empty_attention_row, "jnp.where")


def test_a_nan_that_came_in_is_blamed_on_its_input():
    batch = {"labels": jnp.array([1.0, jnp.nan]), "spare": jnp.array([jnp.nan, 1.0])}
    report = nan_report(lambda batch: batch["labels"] + batch["spare"][1], batch)
    found = [(row["input"], row["reaches_output"], row["primitive"]) for row in report["rows"]]
    assert found == [("batch['labels']", True, None), ("batch['spare']", False, None)]
    assert (report["total"], report["rows"][0]["why"]) == (1, "batch['labels'] holds NaN at [1]")


def test_a_healthy_program_has_no_row_though_jax_holds_nans_ready():
    def healthy(x):
        return jax.nn.softmax(jnp.where(x > 0, x, -jnp.inf)) * jnp.var(x)

    report = nan_report(healthy, jnp.arange(3.0))
    assert (report["total"], report["rows"]) == (0, [])


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda x: x @ jnp.array([1.0, 0.0]), "0 × inf in a sum of products"),
        (lambda x: jnp.concatenate([x, -x]).sum(), "inf − inf in a sum"),
    ],
)
def test_a_nan_of_a_sum_leads_to_the_infinity(function, why):
    made, given = nan_report(function, jnp.array([1.0, jnp.inf]))["rows"]
    assert (made["why"], given["kind"], given["reaches_output"]) == (why, "inf", True)


def test_a_nan_that_only_the_compiled_program_gives_is_said_to_be_so():
    def function(x, y):
        # Compiled, the product is fused with the subtraction, and is not rounded first.
        return jnp.sqrt(x * x - y)

    x = np.linspace(1, 2, 64, dtype=np.float32)
    if not np.isnan(jax.jit(function)(x, x * x)).any():
        pytest.skip("this processor has no fused multiply-add")
    report = nan_report(function, x, x * x)
    (row,) = report["rows"]
    assert (report["total"], row["source"]) == (1, None)
    assert row["why"] == "The compiled program gives a NaN in result, and the stepped one does not."


@recent_jax
@pytest.mark.parametrize("name", ["flax_step", "diffrax_gradient", "blackjax_transition"])
def test_a_nan_that_is_planted_in_a_librarys_program_is_found(name):
    pytest.importorskip(name.partition("_")[0])
    first = rows_of(case := getattr(planted, name))[0]
    assert "planted.py" in first["source"]
    assert (first["kind"], first["reaches_output"], line_of(first)) == (
        "nan",
        True,
        marked_line(case),
    )


# A harmful and a harmless NaN, somewhere in a random program


def harmful(x):
    return x + jnp.log(jnp.array([1.0, -1.0, 1.0, 1.0]))  # here


def harmless(x):
    spoilt = jnp.sqrt(-jnp.ones(4))  # here
    return jnp.where(jnp.arange(4) == 3, x + spoilt, x)


def nested(choose, function, depth):
    """Each of these keeps the elements apart, and passes a NaN on."""
    kind = choose.choice(["jit", "scan", "while", "cond", "grad", "remat"]) if depth else "none"
    inner = nested(choose, function, depth - 1) if depth else function
    trips = choose.choice([1, 3])

    def slope(x):
        return jax.grad(lambda scale: jnp.sum(jnp.sin(scale * inner(x))))(jnp.ones(4))

    return {
        "none": inner,
        "jit": jax.jit(inner),
        "remat": jax.checkpoint(inner),
        "grad": slope,
        "cond": lambda x: lax.cond(x[0] < 1e9, inner, jnp.negative, x),
        "scan": lambda x: lax.scan(lambda c, _: (inner(c),) * 2, x, length=trips)[1][-1],
        "while": lambda x: lax.while_loop(
            lambda s: s[0] < trips, lambda s: (s[0] + 1, inner(s[1])), (0, x)
        )[1],
    }[kind]


@pytest.mark.parametrize("seed", range(25))
def test_the_harmful_nan_is_always_first(seed):
    choose = random.Random(seed)
    stages = [nested(choose, each, choose.randrange(3)) for each in (harmful, harmless, jnp.tanh)]
    choose.shuffle(stages)
    whole = nested(choose, lambda x: stages[2](stages[1](stages[0](x))), choose.randrange(3))
    first, *rest = nan_report(lambda x: whole(x)[:3].sum(), np.ones(4, np.float32))["rows"]
    assert (line_of(first), first["reaches_output"]) == (marked_line(harmful), True)
    verdicts = [row["reaches_output"] for row in rest if line_of(row) == marked_line(harmless)]
    assert verdicts == [False]


def test_a_late_nan_in_nested_loops_is_told_at_once_and_found_mostly_compiled(monkeypatch):
    said, applied, original = [], [], Blame.applied
    monkeypatch.setattr(Blame, "applied", lambda *both: applied.append(None) or original(*both))
    function, args = numerics.late_nan()
    values = values_answer.answer(kept(function, *args), ValuesRequest(), RunOptions(), said.append)
    (origin,) = (it for it in values.origins if it.reaches_output)
    assert (origin.trips, origin.why) == ((21,), "sqrt of −0.05")
    early = next(text for text in said if text.startswith("NaN at "))
    assert "in iteration 21: sqrt of −0.05. Running the scan" in early
    assert early.endswith("iteration 21 of 40")
    assert len(applied) < 3000  # A tenth of all that it runs.


def test_a_terminal_on_stderr_shows_the_loop_that_is_running(tmp_path):
    source = """
    import jax
    def spin(x):
        return jax.lax.while_loop(lambda x: x > 0, lambda x: x + 1, x)
    """
    write(tmp_path, "m.py", source)
    command = [*COMMAND, "m.py:spin", "jnp.array(1.)", "--report", "nans", "--print"]
    with Terminal(command, cwd=tmp_path) as terminal:
        terminal.wait_for("Running the while at m.py:3: iteration")


def test_the_blame_of_a_large_array_is_right_in_each_piece(monkeypatch):
    def function(x):
        logs, roots = jnp.log(x), jnp.sqrt(x + 2)
        return (logs + roots)[:4], logs[4:] * 0

    monkeypatch.setattr(marks, "_PIECE", 4)
    x = np.ones((6, 7), np.float32)
    x[2, 5], x[5, 6] = -1, -3
    rows = nan_report(function, x)["rows"]
    assert [(row["why"], row["reaches_output"]) for row in rows] == [
        ("log of −1", True),
        ("sqrt of −1", False),
    ]
