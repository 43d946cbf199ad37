"""Tracing a function on its arguments, abstractly."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

import jax

from jaxpr_tui.tracing.convert.traced_jaxpr import (
    TracedJaxpr,
    named_arguments,
    named_leaves,
    of_error,
    of_jit,
    strings_near,
    structures_of,
)
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.libraries import adapters
from jaxpr_tui.tracing.recording import jits, partial
from jaxpr_tui.tracing.recording.jits import JitTrace
from jaxpr_tui.tracing.recording.observing import Attempt, observing
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.target import statics, transforms
from jaxpr_tui.tracing.target.updates import Updates

Axes = Sequence[tuple[str, int]]


def already_traced(value: Any) -> TracedJaxpr | None:
    if jaxprs.is_jaxpr(value):
        function = jaxprs.function_of(jaxprs.opened(value))
        name = function[0] if function else "jaxpr"
        return TracedJaxpr(JitTrace(value, name, mesh=jaxprs.mesh_in_force()))
    trace = jits.of_traced(value)
    return trace and TracedJaxpr(trace)


def function_name(function: Any) -> str:
    function = jits.unbind(function)[0]
    return str(getattr(function, "__name__", type(function).__name__))


def trace(
    function: Any,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    recorder: Recorder,
    steps: Sequence[transforms.EvaluatedTransform] = (),
    axes: Axes = (),
) -> TracedJaxpr:
    """A failed trace gives a partial jaxpr if JAX kept anything, and raises otherwise."""
    if steps and steps[0] == transforms.EvaluatedTransform("jit", (), {}):
        steps = steps[1:]
    with recorder.recording(), adapters.naming(recorder.name_input, recorder.give_up):
        if not steps and jits.is_jitted(jits.unbind(function)[0]):
            return _trace_jitted(function, args, kwargs, axes)
        if steps:
            function, args, kwargs = _beneath_jit(function, args, kwargs)
        updates = Updates()
        # A transform drops such updates, as it would in the user's own code.
        transformed = _taking_statics(function, recorder, None if steps else updates)
        for step in reversed(steps):
            transformed = transforms.apply(step, transformed)
        args, kwargs = statics.hide_static((tuple(args), kwargs))
        if steps and steps[0].name == "jit":
            traced = _trace_jitted(transformed, args, kwargs, axes, keep_hidden=True)
        else:
            traced = _trace_plain(transformed, args, kwargs, axes, updates)
        return traced._replace(function=function, nearby=strings_near(function, args, kwargs))


def _taking_statics(
    function: Any, recorder: Recorder, updates: Updates | None
) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        recorder.note(jax.tree.leaves((args, kwargs)))
        args, kwargs = statics.reveal((args, kwargs))
        if updates:
            updates.watch(named_arguments(function, args, kwargs))
        result = statics.hide_untraceable(function(*args, **kwargs))
        return updates.beside(result) if updates else result

    functools.update_wrapper(call, function, updated=())
    call.__name__ = function_name(function)
    return call


def _beneath_jit(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A jit would hide the outer tracers from the function, so the transforms go inside it."""
    jitted, bound, keywords = jits.unbind(function)
    own = jits.statics_of(jitted)
    count = len(bound) + len(args)
    positions = {position % count for position in own.positions if -count <= position < count}
    args = [
        statics.Static(statics.reveal(value)) if position in positions else value
        for position, value in enumerate(args, len(bound))
    ]
    kwargs = {
        name: statics.Static(statics.reveal(value)) if name in own.names else value
        for name, value in kwargs.items()
    }
    if jits.is_jax_jit(jitted):
        function = jitted.__wrapped__
        if bound or keywords:
            function = functools.partial(function, *bound, **keywords)
    return function, args, kwargs


def _trace_plain(
    function: Any, args: Any, kwargs: Any, axes: Axes, updates: Updates
) -> TracedJaxpr:
    arguments = named_arguments(function, args, kwargs)
    names = tuple(path for argument in arguments for path, _ in named_leaves(*argument))
    leaves = tuple(jax.tree.leaves((args, kwargs)))
    name = function_name(function)
    unfiltered: dict[int, list[FrameType]] = {}

    def keep_frames(error: BaseException) -> None:
        unfiltered[id(error)] = partial.frames_of(error)

    try:
        with partial.before_filtering(keep_frames):
            staged = jax.make_jaxpr(function, axis_env=list(axes), return_shape=True)
            jaxpr, result = staged(*args, **kwargs)
    except Exception as error:
        frames = unfiltered.get(id(error)) or partial.frames_of(error)
        if (traced := of_error(error, frames, name)) is None:
            raise
        return traced._replace(input_names=names)
    jaxpr, result = updates.named(jaxpr, result)
    found = JitTrace(jaxpr, name, leaves=leaves, axes=tuple(axes), mesh=jaxprs.mesh_in_force())
    arguments = named_arguments(function, *statics.reveal((args, kwargs)))
    structures = structures_of(arguments, jax.tree.structure(statics.reveal(result)))
    traced = TracedJaxpr(found.without_arrays(), names, structures=structures, arguments=leaves)
    return traced.checked_for_leaks()


class _Leave(BaseException):
    """Leaves a jitted function once its jaxpr exists, or once our reading of it has failed."""

    def __init__(self, outcome: TracedJaxpr | Exception) -> None:
        self.outcome = outcome


class _FirstTrace:
    """Observes the first jit that this thread traces, and lets it go no further."""

    def __init__(self, jitted: Any) -> None:
        self._jitted = jitted
        self._thread: int | None = threading.get_ident()

    def begin(self, attempt: Attempt) -> bool:
        if threading.get_ident() != self._thread:
            return False
        if attempt.is_jax_own() and not jits.is_jax_jit(self._jitted):
            return False
        self._thread = None
        return True

    def end(self, attempt: Attempt, result: Any, error: BaseException | None) -> None:
        if error is None:
            found = attempt.read(result)
            traced = found and of_jit(attempt.describe(), found)
        else:
            traced = of_error(error, partial.frames_of(error), function_name(self._jitted))
        if traced:
            raise _Leave(traced)

    def report(self, fault: Exception) -> None:
        raise _Leave(fault)


def _trace_jitted(
    function: Any, args: Any, kwargs: Any, axes: Axes, keep_hidden: bool = False
) -> TracedJaxpr:
    jitted, bound, keywords = jits.unbind(function)
    if not keep_hidden:
        args = [*bound, *map(statics.reveal, args)]
        kwargs = {**keywords, **{name: statics.reveal(value) for name, value in kwargs.items()}}
    # Equinox has no `.trace`, and takes anything but an array for static, so it gets tracers.
    can_trace = hasattr(type(jitted), "trace") or jits.is_jax_jit(jitted)
    structure: Any
    leaves, structure = jax.tree.flatten(() if can_trace else (args, kwargs))
    given = list(filter(statics.is_array, leaves))
    originals: dict[int, Any] = {}  # By the id of the tracer that stands for each.

    def call(arrays: list[Any]) -> Any:
        originals.update(zip(map(id, arrays), given, strict=True))
        with observing(_FirstTrace(jitted)):
            if can_trace and (traced := already_traced(jitted.trace(*args, **kwargs))):
                raise _Leave(traced)
            tracers = iter(arrays)
            filled = [next(tracers) if statics.is_array(leaf) else leaf for leaf in leaves]
            positional, named = structure.unflatten(filled)
            return statics.hide_untraceable(jitted(*positional, **named))

    try:
        jaxpr = jax.make_jaxpr(call, axis_env=list(axes))(given)
    except _Leave as left:
        if isinstance(left.outcome, Exception):
            raise left.outcome from None
        traced = left.outcome
    else:  # The hook is lost, so the jit shows as an equation.
        traced = TracedJaxpr(JitTrace(jaxpr, function_name(jitted)))
    arguments = tuple(originals.get(id(leaf), leaf) for leaf in traced.arguments)
    found = traced.trace._replace(axes=tuple(axes))
    if originals and arguments:  # A tracer does not tell where its array lies.
        found = found._replace(leaves=arguments).without_arrays()
    return traced._replace(trace=found, arguments=arguments)
