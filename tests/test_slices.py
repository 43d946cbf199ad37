"""Slices against what really changes, and against JAX's own DCE."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.interpreters import partial_eval

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.slices import Dependencies
from tests.helpers import JAX, Driver, f32, traced
from tests.random_programs import WIDTH, random_function


def needs(function, *args):
    """For each output, whether its slice holds each input. Both directions must agree."""
    flat = Flat(traced(function, *args))
    graph = Dependencies(flat)
    outputs = [flat.outputs[output] for output in flat.top.outputs]
    backward = [
        [graph.backward(o).items[flat.equation_count + i] for i in flat.top.inputs] for o in outputs
    ]
    forward = [
        [graph.forward(i).items[flat.equation_count + o] for i in flat.top.inputs] for o in outputs
    ]
    assert forward == backward
    return backward


@pytest.mark.parametrize("seed", range(25))
def test_an_input_outside_the_slice_never_changes_the_result(seed):
    function, arguments = random_function(seed), [f32()] * WIDTH
    table, run = needs(function, *arguments), jax.jit(function)
    random = np.random.default_rng(seed)
    for point in random.normal(0, 2, (6, WIDTH)).astype(np.float32):
        for changed in range(WIDTH):
            other = point.copy()
            other[changed] = random.normal(0, 2)
            for needed, before, after in zip(table, run(*point), run(*other), strict=True):
                assert needed[changed] or before == after


@pytest.mark.parametrize("seed", range(60))
def test_a_slice_is_no_wider_than_what_jax_keeps(seed):
    function, arguments = random_function(seed), [f32()] * WIDTH
    jaxpr = jax.make_jaxpr(function)(*arguments).jaxpr
    for output, needed in enumerate(needs(function, *arguments)):
        _, kept = partial_eval.dce_jaxpr(jaxpr, [i == output for i in range(WIDTH)])
        assert all(theirs or not ours for ours, theirs in zip(needed, kept, strict=True))


def test_carries_are_followed_to_a_fixed_point_and_no_further():
    def shift(a, b, c, d):
        return lax.scan(
            lambda s, _: ((s[1], s[2], s[2] + 1, s[3] * 2), None), (a, b, c, d), length=5
        )[0]

    table = needs(shift, *[f32()] * 4)
    assert (table[0][1:], table[3]) == ([1, 1, 0], [0, 0, 0, 1])


def test_a_result_needs_the_index_and_the_predicate():
    def function(p, limit, x, other):
        branch = lax.cond(p > 0, lambda x, _: x + 1, lambda x, _: x - 1, x, other)
        loop = lax.while_loop(
            lambda s: s[0] < limit, lambda s: (s[0] + 1, s[1] * 2, s[2]), (0.0, x, other)
        )
        return branch, loop[1]

    assert needs(function, *[f32()] * 4) == [[1, 0, 1, 0], [0, 1, 1, 0]]


@pytest.mark.skipif(JAX < (0, 10), reason="jax.new_ref is recent")
def test_a_read_needs_the_earlier_writes_only():
    def function(start, early, late):
        ref = jax.new_ref(start)
        jax.jit(lambda r, v: r.__setitem__(0, v))(ref, early)
        read = ref[...]
        ref[1] = late
        return (read + jnp.zeros(2),)

    assert needs(function, f32(2), f32(), f32()) == [[1, 1, 0]]


def test_an_unlinked_body_makes_a_slice_approximate():
    primitive = jax.extend.core.Primitive("mystery")
    primitive.def_abstract_eval(lambda x, y, **_: x)
    inner = jax.make_jaxpr(jnp.sin)(jnp.ones(7))
    driver = Driver.of(traced(lambda x, y: primitive.bind(x, y, recipe=inner), f32(), f32()))
    assert driver.shown == ["mystery", "sin"]
    assert "(approximate)" in driver.press("j j s").text
    assert "in  b" in driver.text
