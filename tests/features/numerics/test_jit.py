"""`--report jit`, against `jax.jit` and JAX's eager mode."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import jaxpr_tui
from tests.cases.numbers import jit_differs
from tests.features.numerics.test_comparing import code_at


def under_jit(function, *args):
    return jaxpr_tui.trace(function, *args).report("jit")


def test_a_reciprocal_and_the_floor_that_amplifies_it(tmp_path):
    function, args = jit_differs.charge, jit_differs.charge_args
    trace, eager = jaxpr_tui.trace(function, *args), function(*args)
    answer = trace.report("jit")
    assert answer.total == pytest.approx(abs(jax.jit(function)(*args) - eager) / eager)
    if jax.jit(function)(*args) == eager:
        pytest.skip("this XLA divides in the same way with and without jit")
    first, second = answer.rows
    assert "/ 0.7" in code_at(first["source"]) and "reciprocal of 0.7" in first["why"]
    assert "jnp.floor" in code_at(second["source"])
    assert "597 compiled, and 600 stepped" in str(answer)
    trace.save(tmp_path / "s.jaxprz")
    assert jaxpr_tui.load(tmp_path / "s.jaxprz").report("jit").rows[0]["why"] == first["why"]


def test_in_a_loop_it_names_the_iteration():
    positions = np.arange(400, dtype=np.float32) * np.float32(0.7)
    first = int(np.argmax(positions / np.float32(0.7) != positions * (1 / np.float32(0.7))))

    def function(xs):
        return lax.scan(lambda total, x: (total + jnp.floor(x / 0.7) % 2, None), 0.0, xs)[0]

    row = under_jit(function, positions).rows[0]
    assert "reciprocal" in row["why"] and row["iterations"][0] >= first > 0


def test_a_difference_that_goes_when_it_is_looked_at():
    def function(x):
        y = jnp.sin(x)
        square = y * y  # here
        return square - jnp.float32(np.sin(np.float32(1)) ** 2)

    x = jnp.ones(64)
    if np.array_equal(jax.jit(function)(x), function(x)):
        pytest.skip("this processor has no fused multiply-add")
    answer = under_jit(function, x)
    assert answer.total > 0.01
    assert code_at(answer.rows[0]["source"]).strip().startswith(("square =", "return square"))


def test_a_program_that_is_the_same():
    answer = under_jit(lambda x: (x + 1, x.argmax()), jnp.arange(4.0))
    assert (bool(answer), answer.rows, "They are the same" in str(answer)) == (False, [], True)
