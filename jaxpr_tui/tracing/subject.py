"""A jaxpr with what is known about how it came to be, while it is still made of JAX's objects."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

from jaxpr_tui.tracing.avals import sharding_text
from jaxpr_tui.tracing.internals import jaxprs
from jaxpr_tui.tracing.internals.jits import JitCall, JitTrace


class Subject(NamedTuple):
    trace: JitTrace
    input_names: tuple[str, ...] | None = None  # None leaves them to JAX.
    error: BaseException | None = None  # What ended a partial trace.

    def names(self) -> tuple[str, ...]:
        recorded = jaxprs.input_names(self.trace.jaxpr)[len(self.trace.captured) :]
        fits = self.input_names is not None and len(self.input_names) == len(recorded)
        return self.input_names if fits and self.input_names else recorded

    def notes(self) -> tuple[str, ...]:
        """What the jit, or the argument itself, says about each input."""
        trace, count = self.trace, len(self.names())

        def last(items: tuple[Any, ...]) -> tuple[Any, ...]:
            return items[len(items) - count :] if len(items) >= count else (None,) * count

        columns = map(last, (trace.donated, trace.in_shardings, trace.placements))
        notes = [
            " · ".join(filter(None, ["donated" * bool(donated), sharding_text(asked or found)]))
            for donated, asked, found in zip(*columns, strict=True)
        ]
        return tuple(notes) if any(notes) else ()

    def donated(self) -> tuple[int, ...]:
        flags = self.trace.donated[len(self.trace.captured) :]
        return tuple(position for position, flag in enumerate(flags) if flag)


def named_arguments(function: Any, args: Any, kwargs: Any) -> Iterator[tuple[str, Any]]:
    """Each argument under its parameter's name, in the order in which JAX flattens them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    for position, value in enumerate(args):
        yield (
            names[position] if position < len(names) else f"{rest}[{position - len(names)}]",
            value,
        )
    yield from sorted(kwargs.items())


def named_leaves(name: str, value: Any) -> list[tuple[str, Any]]:
    leaves = jax.tree_util.tree_leaves_with_path(value)
    return [(name + jax.tree_util.keystr(path), leaf) for path, leaf in leaves]


def of_jit(call: JitCall, trace: JitTrace) -> Subject:
    """Flax and Equinox repack the arguments, so an input is found in the caller's by identity."""
    subject = Subject(trace.without_arrays())
    if not call.is_repacked:
        return subject
    subject = Subject(subject.trace._replace(name=call.name))
    paths: dict[int, str] = {}
    for argument in named_arguments(call.function, call.args, call.kwargs):
        for path, leaf in named_leaves(*argument):
            paths.setdefault(id(leaf), path)
    passed = Counter(map(id, trace.leaves))
    names = tuple(
        paths.get(id(leaf), recorded) if passed[id(leaf)] == 1 else recorded
        for leaf, recorded in zip(trace.leaves, subject.names(), strict=False)
    )
    return subject._replace(input_names=names)
