"""The interpreter with observers of the tests' own, and beside a second program."""

from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxpr_tui.program.errors import NeedsConsent
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import progress
from jaxpr_tui.tracing.interpreter.observers import CompiledTest, LoopObserver, Observer
from jaxpr_tui.tracing.interpreter.side_by_side import stepping_both
from jaxpr_tui.tracing.interpreter.whole_runs import observe
from tests.helpers import f32, kept


class Listing(Observer):
    def __init__(self):
        self.seen = []

    def applied(self, application):
        arrays = (
            [np.asarray(value.array).tolist() for value in side]
            for side in (application.operands, application.results)
        )
        name, iterations = application.equation.primitive.name, application.position.iterations
        self.seen.append((name, iterations, *arrays))


def outputs_of(function, *args, observers=(), seed=None, report=lambda _: None):
    outputs = observe(kept(function, *args), RunOptions(seed), observers, report)
    return [np.asarray(value.array) for value in outputs]


def test_an_observer_gets_each_equation_with_its_iteration_operands_and_results():
    def function(x):
        return lax.scan(lambda c, row: (lax.mul(c, row), None), lax.neg(x), np.float32([2, 3]))[0]

    listing = Listing()
    assert outputs_of(function, np.float32(1), observers=[listing]) == [-6]
    assert listing.seen == [
        ("neg", (), [1], [-1]),
        ("mul", (0,), [-1, 2], [-2]),
        ("mul", (1,), [-2, 3], [-6]),
    ]


def _flags_one_count(state, outputs, _count):
    return state, outputs[0] == 70_001


class SeekingOneCount(Listing):
    class Follower(LoopObserver):
        test = CompiledTest(lambda given, carry: given, _flags_one_count)

    def follow(self, loop):
        return self.Follower()


def test_a_long_loop_runs_compiled_but_for_the_iteration_that_a_test_flags():
    def function(x):
        return lax.scan(lambda c, _: (lax.add(c, 1), None), x, length=100_000)[0]

    seeking = SeekingOneCount()
    assert outputs_of(function, np.int32(0), observers=[seeking]) == [100_000]
    assert [iterations for _, iterations, *_ in seeking.seen] == [(0,), (70_000,)]


def test_progress_names_the_outermost_loop_and_its_iteration(monkeypatch):
    def inner(c, _):
        return lax.scan(lambda c, _: (-c, None), c, length=2)[0], None

    def function(x):
        return lax.scan(inner, x, length=3)[0]

    monkeypatch.setattr(progress, "_INTERVAL", 0)
    said, line = [], function.__code__.co_firstlineno + 1
    outputs_of(function, 1.0, report=said.append)
    assert [text.partition(" at ")[2] for text in dict.fromkeys(said) if "scan" in text] == [
        f"test_interpreter.py:{line}: iteration {iteration} of 3" for iteration in range(3)
    ]


def test_a_made_up_input_follows_its_path_and_the_seed():
    first = outputs_of(lambda a, b: (a, b), f32(3), f32(3))
    swapped = outputs_of(lambda extra, b, a: (a, b), f32(3), f32(3), f32(3))
    np.testing.assert_array_equal(first, swapped)
    assert (first[0] != first[1]).all()
    assert (first[0] != outputs_of(lambda a: a, f32(3), seed=1)[0]).all()


def test_two_programs_are_stepped_on_the_inputs_of_the_first():
    old = kept(lambda x, y: lax.sub(lax.exp(x), y), np.float32([1, 2]), np.float32([3, 5]))
    new = kept(lambda y, x: lax.add(lax.exp(x), lax.neg(y)), f32(2), f32(2))
    with stepping_both(old, new, RunOptions()) as sides:
        results = [[np.asarray(step.results[0].array) for step in side] for side in sides]
    assert list(map(len, results)) == [2, 3]
    for side in results:
        np.testing.assert_allclose(side[-1], np.exp([1, 2]) - [3, 5], rtol=1e-6)


def test_a_side_goes_only_as_far_as_it_is_read():
    calls = []

    def function(x):
        return jax.pure_callback(lambda x: calls.append(x) or x, x, lax.neg(x))

    program = kept(function, np.float32(1))
    with stepping_both(program, program, RunOptions()) as (first, _):
        assert [step.equation.primitive.name for step in islice(first, 1)] == ["neg"]
    assert calls == []


def test_an_effect_of_either_side_needs_consent():
    from jax.experimental import io_callback

    plain, loud = kept(jnp.sin, f32()), kept(lambda x: io_callback(np.negative, x, x), f32())
    with stepping_both(plain, loud, RunOptions()) as (_, second), pytest.raises(NeedsConsent):
        next(second)
