"""The keys that run a program, and what they show."""

import random
import threading
import zipfile
from array import array

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback

from jaxpr_tui.features.values.record import values
from jaxpr_tui.program import attachments
from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.view.input import keyboard
from tests.cases import numerics
from tests.helpers import CASES, SNAPSHOT_JOB, Driver, cli, cli_json, eventually, f32, ran, served
from tests.programs import zoo


def opened(case, **options):
    function, args = case()
    return served(function, *args, **options)


def cursor_line(driver):
    return next(line for line in driver.lines if line.startswith("›"))


def test_v_shows_the_values_and_hides_them():
    def function(x):
        return jnp.sum(jnp.exp(x) * 0)

    with served(function, jnp.linspace(0, 1, 100)) as driver:
        before = driver.lines
        assert driver.session.answers.known("values") is None
        assert "v values" in before[-1]
        assert "1 … 2.72" in cursor_line(driver.press("v j"))
        for words in ("min 1  max 2.72  mean 1.72", "█", "0 zeros of 100", "run on cpu"):
            assert words in driver.text
        assert "all 0" in cursor_line(driver.press("j"))
        assert driver.press("v k k").lines == before


@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
def test_bang_leads_to_the_nan_on_its_trip_and_on_to_the_infinity(size):
    with opened(numerics.diverging, size=size) as driver:
        assert "= sub" in driver.press("!").row
        assert "iteration 6 of 50" in driver.lines[1]
        assert "NaN: inf − inf, in iteration 6. ! goes to the infinity." in driver.text
        assert "= mul" in driver.press("!").row
        assert "overflows f32" in driver.text
        assert "= sub" in driver.press("3} !").row
        assert "iteration 6 of 50" in driver.lines[1]


def test_bang_follows_the_selected_value():
    with opened(numerics.two_sources) as driver:
        assert "= div" in driver.press("v / text:prim:div enter w G !").row
        assert "A harmless NaN: 0 / 0" in driver.text
        assert "= sqrt" in driver.press("escape escape !").row


def test_bang_says_when_there_is_nothing_to_find():
    with served(jnp.sin, jnp.ones(2)) as driver:
        assert "No NaN or infinity reaches an output." in driver.press("!").text
        assert driver.explorer.lens.attachments["values"].compiled_nans == ()


def test_a_row_of_the_report_leads_to_its_trip():
    with opened(numerics.diverging) as driver:
        driver.press("v 0G 2}").show_report("nans").press("j k")
        assert "2 origins reach an output" in driver.text
        assert "= mul" in driver.press("j enter").row
        assert "iteration 6 of 50" in driver.lines[1]


def test_braces_step_through_the_trips():
    with served(lambda x: lax.scan(lambda c, _: (c + 2, None), x, length=9000)[0], 0.0) as driver:
        assert "no loop" in driver.press("}").text
        assert "iteration 0 of 9,000" in cursor_line(driver.press("0G"))
        assert " 4 " in cursor_line(driver.press("1G }"))
        assert " 10002 " in cursor_line(driver.press("5000}"))
        assert " 10000 " in cursor_line(driver.press("{"))
        assert "made 9,000 iterations, from 0 to 8,999" in driver.press("9000}").text
        assert " 2 " in cursor_line(driver.press("0{"))


def test_the_loops_pane_plots_a_divergence():
    with opened(numerics.diverging) as driver:
        assert "4 → inf" in driver.press("v 0G").text
        assert "█∞∞" in driver.text


def test_a_folded_row_says_what_it_hides():
    def function(x):
        return jax.jit(lambda x: jnp.log(x)[0])(x) + jax.jit(lambda x: jnp.sqrt(x) > 0)(x)

    with served(function, jnp.array([1.0, -1.0])) as driver:
        assert "hides NaN" not in driver.press("v E").text
        assert "hides NaN" in cursor_line(driver.press("C 0G"))


def test_a_branch_that_was_not_taken_says_so():
    with opened(numerics.taken_branch) as driver:
        driver.press("v E")
        assert ["not taken" in line for line in driver.lines if "▾ branch" in line] == [False, True]
        assert "This branch was not taken." in driver.press("/ text:prim:log enter").text


def test_a_kernel_runs_whole_and_says_so():
    with opened(zoo.pallas_call) as driver:
        assert "runs whole" in cursor_line(driver.press("v 0G"))
        assert "This body runs whole" in driver.press("1G").text


def test_queries_find_values():
    def function(x):
        return jnp.log(x), jnp.sqrt(x - 1), jnp.exp(x) * 1e3, jnp.floor(jnp.tanh(x))

    with served(function, jnp.array([0.0, 3.0])) as driver:
        assert "needs the program's values" in driver.press("f text:max>1e4 enter").text
        driver.press("escape v")
        found = {"nan": ["sqrt"], "inf": ["log"], "zero": ["floor"], '"max > 1e4"': ["mul"]}
        for query, shown in (found | {"min<0": ["sub"]}).items():
            assert driver.press(f"f ctrl+u text:{query} enter").shown == shown


def test_a_filter_follows_the_values_when_they_come():
    with opened(numerics.two_sources, options=["--values", "--filter", "nan prim:sqrt"]) as driver:
        assert driver.shown == ["sqrt"]


def test_an_effect_is_named_before_it_runs_and_runs_once():
    calls = []

    def function(x):
        return io_callback(lambda x: calls.append(x) or x, x, x) + 1

    with served(function, jnp.ones(2)) as driver:
        assert "really call io_callback at test_values_on_screen.py" in driver.press("v").text
        assert "really call" in driver.press("!").text
        assert calls == []
        assert "[2 2]" in driver.press("v").text
        assert "] = 2.0" in driver.press("1G V").text
        assert len(calls) == 1


def test_esc_cancels_a_loop_that_never_ends():
    with served(lambda x: lax.while_loop(lambda x: x % 2 == 0, lambda x: x + 2, x), 0) as driver:
        threads = threading.active_count()
        keyboard.press(driver.session, "v")
        eventually(lambda: driver.controller.pump() or ": iteration" in driver.text)
        assert "Esc cancel" in driver.lines[-1]
        assert "Cancelled" in driver.press("escape").text
        eventually(lambda: threading.active_count() <= threads)
        assert "Running" not in driver.press("j").text


def test_a_refusal_is_a_message_and_the_rest_goes_on():
    with served(jnp.sin, f32(1 << 20, 1 << 20)) as driver:
        assert "would take about 8.0 TiB" in driver.press("v").text
        assert "= sin" in driver.press("j").row


# Inside an array


def test_the_array_page_shows_the_element_under_the_cursor():
    numbers = np.arange(3 * 500 * 700, dtype=np.float32).reshape(3, 500, 700)
    numbers[1, 400, 7] = numbers[2, 3, 4] = np.nan
    with served(lambda x: -x, numbers, size=(80, 24)) as driver:
        for keys, index in {
            "j V": (0, 0, 0),
            "2j 3l": (0, 2, 3),
            "300j }": (1, 302, 3),
            "G": (1, 499, 699),
            "K": (1, 449, 699),
            "n": (2, 3, 4),
            "n ": (1, 400, 7),
            "N": (2, 3, 4),
            "x h": (1, 3, 4),
            "} j": (1, 4, 5),
            "y 2j": (1, 4, 7),
        }.items():
            number = str(-numbers[index]).replace("nan", "NaN")
            assert f"{list(index)} = {number}" in driver.press(keys).text, keys
        assert "= neg" in driver.press("escape").row


def test_the_heat_map_needs_no_colour():
    numbers = np.repeat(np.linspace(0, 1, 1000, dtype=np.float32)[None], 1000, axis=0)
    numbers[-1, 500], numbers[-1, -1] = np.nan, np.inf
    with served(lambda x: x, numbers) as driver:
        heat = [line for line in driver.press("V j").lines if "·░" in line and "mean" not in line]
        assert list(dict.fromkeys(heat[1].strip())) == list("·░▒▓█")
        assert ("N" in heat[-1], heat[-1][-1], "N" in heat[-2]) == (True, "∞", False)


@pytest.mark.parametrize("size", [(120, 36), (20, 6), (1, 1)])
@pytest.mark.parametrize("numbers", [np.True_, np.arange(5, dtype="i"), np.ones((1, 2, 1, 2), "F")])
def test_any_array_opens_in_any_window(numbers, size):
    with served(lambda x: x, numbers, size=size) as driver:
        driver.press("V x j l y } tab { G g n ctrl+d")
        assert driver.session.workspace.page.consults == "array"
        assert not driver.session.answers.errors


def test_the_array_is_that_of_the_trip_that_is_shown():
    with served(lambda x: lax.scan(lambda c, _: (c + 1, None), x, length=9000)[0], 0.0) as driver:
        assert "[] = 4001.0" in driver.press("v 1G 4000} V").text


# Snapshots


def test_a_snapshot_holds_statistics_and_findings_and_no_large_array(launch, tmp_path):
    path = tmp_path / "values.jaxprz"
    cli(
        "numerics.py:diverging()[0]",
        "jnp.linspace(1, 2, 50_000)",
        "--values",
        "-o",
        path,
        cwd=CASES,
    )
    with zipfile.ZipFile(path) as archive:
        assert sum(member.file_size for member in archive.infolist()) < 50_000
    assert cli_json(path, "--report", "nans")["rows"][0]["trips"] == [6]
    driver = launch(str(path))
    assert "= sub" in driver.press("!").row
    assert "holds one iteration" in driver.press("}").text
    assert "Nothing can be run from a file" in driver.press("V").text
    assert "NaN" not in driver.press("v").text
    assert "NaN" in driver.press("v").text
    assert "Nothing can be run" in launch("tests/fixtures/format-1.jaxprz").press("enter v").text


def test_damaged_values_are_refused_or_harmless():
    function, args = numerics.diverging()
    lens = ran(function, *args)
    program, record, choose, outcomes = (
        lens.flat.program,
        lens.attachments["values"],
        random.Random(0),
        set(),
    )

    def damaged(part):
        if isinstance(part, (tuple, array)) and len(part):
            parts, position = list(part), choose.randrange(len(part))
            parts[position] = damaged(parts[position])
            if isinstance(part, array):
                return array("i", parts)
            return type(part)(*parts) if hasattr(part, "_fields") else tuple(parts)
        return choose.choice([-2, -1, 0, 1, 3, 2**31 - 1]) if type(part) is int else part

    for _ in range(150):
        bad = damaged(record)
        try:
            values.validate(bad, program)
        except Malformed:
            outcomes.add("refused")
            continue
        saved = attachments.attached(program, attachments.pack("values", bad))
        driver = Driver.of(saved, job=SNAPSHOT_JOB)
        driver.press("j j w j ! ! G").show_report("nans").press("enter")
        outcomes.add("shown")
    assert outcomes == {"refused", "shown"}
