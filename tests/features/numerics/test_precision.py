"""`--report precision`, against NumPy in 64 bits."""

import json
import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxpr_tui
from tests.cases.silent import lossy
from tests.features.numerics.test_comparing import code_at
from tests.helpers import CASES, Driver, cli, f32, served

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(5, 8)), RANDOM.normal(size=(8, 8)) / 3


def precision(function, *args):
    return jaxpr_tui.trace(function, *args).report("precision")


def marked(row):
    return "# " in code_at(row["source"])


def looped(xp, x, w, count):
    def step(_, x):
        return x + xp.sin(x @ w) / 1024

    if xp is jnp:
        return lax.fori_loop(0, count, step, x)
    for i in range(count):
        x = step(i, x)
    return x


def scattered(xp, x, w):
    rows = x @ w
    if xp is jnp:
        return jnp.zeros((2, 8), x.dtype).at[np.arange(5) % 2].add(rows)
    return np.stack([rows[::2].sum(0), rows[1::2].sum(0)])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x, w: xp.tanh(x @ w) - xp.exp(x).sum(1, keepdims=True),
        lambda xp, x, w: xp.where(x > 0, xp.sort(x * x, 1), xp.cumsum(x, 0)),
        lambda xp, x, w: looped(xp, x, w, 3),
        lambda xp, x, w: looped(xp, x, w, 1500),
        scattered,
    ],
    ids=["products", "sorting", "short loop", "long loop", "scatter"],
)
def test_the_error_is_that_against_numpy(function, dtype):
    args = [jnp.asarray(it, dtype) for it in (X, W)]
    exact = function(np, *(np.asarray(it, np.float64) for it in args))
    error = np.linalg.norm(np.asarray(function(jnp, *args), np.float64) - exact)
    # Eager `jnp` fuses inside each of its functions, and a step does not.
    found = precision(lambda *args: function(jnp, *args), *args).total
    assert 0.5 < found / (error / np.linalg.norm(exact)) < 2


def test_it_is_exact_where_each_step_is_one_primitive():
    x = np.float32(1e-3) + np.arange(9, dtype=np.float32) / 1e4
    exact = 1 - np.cos(x.astype(np.float64))
    true = np.linalg.norm(np.asarray(1 - lax.cos(x), np.float64) - exact) / np.linalg.norm(exact)
    assert precision(lambda x: 1 - lax.cos(x), x).total == pytest.approx(true, 1e-6)


@pytest.mark.parametrize(
    ("case", "role"),
    [("one_pass_variance", "amplified"), ("stalled_sum", "made"), ("coarse_positions", "made")],
)
def test_the_marked_line_is_first(case, role):
    function, args = getattr(lossy, case)()
    answer = precision(function, *args)
    assert (marked(answer.rows[0]), answer.rows[0]["role"]) == (True, role), str(answer)
    assert answer.total > 0.3 and answer.rows[0]["share"] > 0.9


@pytest.mark.parametrize("case", ["healthy_bf16", "harmless_cancel"])
def test_nothing_of_note(case):
    function, args = getattr(lossy, case)()
    answer = precision(function, *args)
    assert (answer.rows, "Nothing of note" in str(answer)) == ([], True)


def test_error_that_cancels_or_is_masked_is_not_blamed():
    def function(x):
        rough = (x * 3).astype("bfloat16").astype("f4")
        masked = jnp.where(x < 0, (x + 1e-7) - x, 0)
        lost = (x + 1e7) - 1e7  # The line to name.
        return (rough + lost) - rough + masked

    rows = precision(function, jnp.linspace(0.5, 1, 50)).rows
    assert rows and all(map(marked, rows)), rows


def test_a_long_loop_that_stalls_and_an_overflow():
    def total(xs):
        def add(total, x):
            half = x / 2
            return total + half, None  # The line to name.

        return lax.scan(add, jnp.zeros((), xs.dtype), xs)[0]

    def mean_square(x):
        squares = x * x  # The line to name.
        return (squares / 1000).sum()

    answer = precision(total, jnp.ones(50_000, "bfloat16"))
    assert (marked(answer.rows[0]), answer.total) == (True, pytest.approx(1 - 128 / 25_000))
    answer = precision(mean_square, jnp.full(3, 300, "float16"))
    assert marked(answer.rows[0]) and "cannot hold" in answer.rows[0]["why"]


def test_the_narrow_run_decides_a_branch_and_that_is_said():
    answer = precision(lambda x: lax.cond(x + 1e-9 > x, jnp.sin, jnp.cos, x), np.float32(1))
    assert answer.total < 1e-6
    assert "came out otherwise in 64 bits" in str(answer)


def test_it_gives_no_verdict_on_what_it_cannot_widen_or_on_made_up_inputs():
    def outside(x):
        return jax.pure_callback(np.exp, x, x)

    for function, argument, cause in (
        (outside, jnp.ones(3), "64 bits"),
        (jnp.sin, f32(3), "made-up"),
    ):
        with pytest.raises(RuntimeError, match=cause):
            _ = precision(function, argument).total


def test_the_check_passes_chaos_a_residual_and_a_coin():
    def chaos(x):
        return lax.scan(lambda x, _: (3.9 * x * (1 - x), None), x, length=200)[0]

    def solved(a, b):
        x = jnp.linalg.solve(a, b)
        return x, jnp.abs(a @ x - b).max()

    def coin(x):
        return jnp.where(x + 1e-9 > x, 1.0, -1.0)

    for function, *args in ((chaos, jnp.linspace(0.1, 0.4, 9)), (solved, W, X[0]), (coin, X)):
        assert list(jaxpr_tui.trace(function, *args).check()) == []


def test_each_row_then_shows_its_digits():
    function, args = lossy.one_pass_variance()
    with served(function, *args) as driver:
        assert "digits" not in driver.text
        driver.show_report("precision").press("j k enter")
        assert re.search(r"= reduce_sum.* 7\.\d digits", driver.text)
        assert re.search(r"= sub .* 0\.\d digits", driver.text)


def test_a_guard_and_a_snapshot(tmp_path):
    words, saved = ("lossy.py:coarse_positions()", "--report", "precision"), tmp_path / "s.jaxprz"
    found = json.loads(
        cli(*words, "--json", "--max", "0.5", "-o", saved, cwd=CASES / "silent", code=3).stdout
    )
    assert [(it["role"], it["share"] > 0.9) for it in found["rows"]] == [
        ("made", True),
        ("amplified", True),
    ]
    assert jaxpr_tui.load(saved).report("precision").total == found["total"]
    cli(saved, *words[1:], "--max", "1")
    cli(saved, *words[1:], "--max", "1GiB", code=2)
    assert (
        "digits"
        in Driver.of(jaxpr_tui.load(saved)._program, report="precision").press("escape").text
    )


def test_a_callback_in_a_long_loop_leaves_a_gap_only_if_it_is_called():
    def looped_from(start):
        def step(count, x):
            called = partial(jax.pure_callback, np.cos, jax.ShapeDtypeStruct((), np.float32))
            return lax.cond(count == start, called, jnp.cos, lax.nextafter(x, x))

        return precision(lambda x: lax.fori_loop(0, 2000, step, x), np.float32(1))

    assert "cannot run in 64 bits" not in str(looped_from(2000))
    assert re.search("pure_callback .*cannot run in 64 bits", str(looped_from(1500)))


def test_an_infinite_element_brings_no_warning_of_numpy(recwarn):
    def cancelled(x):
        return ((x + 1e4) - 1e4) * 3

    x = np.array([np.inf, *np.linspace(1e-4, 4e-4, 63)], np.float32)
    assert precision(cancelled, x).rows
    assert [str(it.message) for it in recwarn if it.category is RuntimeWarning] == []
