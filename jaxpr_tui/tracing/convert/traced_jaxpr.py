"""A jaxpr with what is known about how it came to be, while it is still made of JAX's objects."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType
from typing import Any, NamedTuple

import jax

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Failure, Param, Sharding
from jaxpr_tui.tracing.convert import diagnosis
from jaxpr_tui.tracing.convert.params import describe_param
from jaxpr_tui.tracing.jax_compat import jaxprs, wrappers
from jaxpr_tui.tracing.jax_compat.avals import describe_sharding
from jaxpr_tui.tracing.python import private_strings
from jaxpr_tui.tracing.recording.jits import JitCall, JitTrace
from jaxpr_tui.tracing.user_code.failures import LEAK_HINT, failure_of

_LEAKED = "The program reads a leaked tracer, which outlived its trace. JAX will refuse to run it."


class TracedJaxpr(NamedTuple):
    """A finished or a failed trace, ready to be converted."""

    trace: JitTrace
    input_names: tuple[str, ...] | None = None  # None leaves them to JAX.
    error: BaseException | None = None  # What ended a partial trace.
    cause: diagnosis.Diagnosis = diagnosis.Diagnosis()
    structures: tuple[Param, ...] = ()
    arguments: tuple[Any, ...] = ()  # The leaves that it was traced on, or what stands for each.
    seconds: float = 0.0  # That the trace took, under `run`.
    function: Any = None  # Where the paths of the consts begin.
    nearby: tuple[str, ...] = ()  # The strings of its static arguments, closures and environment.

    def names(self) -> tuple[str, ...]:
        """The path of each input, such as `batch['labels']`."""
        recorded = jaxprs.input_names(self.trace.jaxpr)[len(self.trace.captured) :]
        if self.input_names is not None and len(self.input_names) == len(recorded):
            return self.input_names
        return recorded

    def failure(self) -> Failure | None:
        if self.error is not None:
            failure = failure_of(self.error, "Tracing", self.cause.frames)
            return failure._replace(hint=f"{self.cause.hint}\n{failure.hint}".strip())
        return Failure(_LEAKED, LEAK_HINT, self.cause.frames) if self.cause.clues else None

    def _by_input(self, items: tuple[Any, ...]) -> tuple[Any, ...]:
        """Without the leading entries that belong to consts. All None if there are too few."""
        count = len(self.names())
        return items[len(items) - count :] if len(items) >= count else (None,) * count

    def _input_shardings(self) -> list[Any]:
        """What the jit asks for, or else where the argument lies."""
        columns = map(self._by_input, (self.trace.in_shardings, self.trace.placements))
        return [found if asked is None else asked for asked, found in zip(*columns, strict=True)]

    def input_placements(self) -> tuple[Sharding | None, ...]:
        """One for each input, or none at all if none of them has one."""
        placements = tuple(map(describe_sharding, self._input_shardings()))
        return placements if any(placements) else ()

    def donated(self) -> tuple[int, ...]:
        flags = self._by_input(self.trace.donated)
        return tuple(position for position, flag in enumerate(flags) if flag)

    def settings(self) -> tuple[Param, ...]:
        """All that decides how the program is called, apart from donation."""
        named = self.trace.labelled_options()
        for side, paths, shardings in (
            ("input", self.names(), self._input_shardings()),
            ("output", jaxprs.output_names(self.trace.jaxpr), self.trace.out_shardings),
        ):
            for position, (path, sharding) in enumerate(zip(paths, shardings, strict=False)):
                if describe_sharding(sharding):
                    named.append((f"sharding of {side} {path or position}", sharding))
        named += [(f"size of axis {i}", size) for i, (_, size) in enumerate(self.trace.axes)]
        return tuple(describe_param(name, value) for name, value in named)

    def checked_for_leaks(self) -> TracedJaxpr:
        return self._replace(cause=diagnosis.leaks(self.trace.jaxpr, self.trace.captured))


def of_error(error: BaseException, frames: Sequence[FrameType], name: str) -> TracedJaxpr | None:
    """What a failed trace had recorded. `frames` are the error's, before JAX filtered them."""
    if isinstance(error, UserError) or not isinstance(error, Exception):
        return None
    jaxpr, cause = diagnosis.diagnose(error, frames)
    return None if jaxpr is None else TracedJaxpr(JitTrace(jaxpr, name), error=error, cause=cause)


def named_arguments(function: Any, args: Any, kwargs: Any) -> Iterator[tuple[str, Any]]:
    """Each argument under its parameter's name, in the order in which JAX flattens them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind == p.VAR_POSITIONAL), "args")
    for position, value in enumerate(args):
        if position < len(names):
            yield names[position], value
        else:
            yield f"{rest}[{position - len(names)}]", value
    yield from sorted(kwargs.items())


def named_leaves(name: str, value: Any) -> list[tuple[str, Any]]:
    leaves = jax.tree_util.tree_leaves_with_path(value)
    return [(name + jax.tree_util.keystr(path), leaf) for path, leaf in leaves]


def structures_of(arguments: Iterable[tuple[str, Any]], result_tree: Any) -> tuple[Param, ...]:
    """Paths do not tell a tuple from a list, or show a None or a static field."""
    trees = [(f"input {name}", jax.tree.structure(value)) for name, value in arguments]
    trees.append(("the result", result_tree))
    described = [describe_param(name, tree) for name, tree in trees if wrappers.is_treedef(tree)]
    return tuple(structure._replace(text=structure.text[:200]) for structure in described)


def strings_near(function: Any, args: Any, kwargs: Any) -> tuple[str, ...]:
    return private_strings.near([*args, *kwargs.values(), function], wrappers.contents)


def of_jit(call: JitCall, trace: JitTrace) -> TracedJaxpr:
    """Flax and Equinox repack the arguments, so an input is found in the caller's by identity."""
    traced = TracedJaxpr(trace.without_arrays(), arguments=trace.leaves, function=call.function)
    traced = traced.checked_for_leaks()
    traced = traced._replace(nearby=strings_near(call.function, call.args, call.kwargs))
    if not call.is_repacked:
        arguments = enumerate(named_arguments(call.function, call.args, call.kwargs))
        dynamic = [(name, value) for i, (name, value) in arguments if not call.is_static(i, name)]
        return traced._replace(structures=structures_of(dynamic, trace.result_tree))
    traced = traced._replace(trace=traced.trace._replace(name=call.name))
    paths: dict[int, str] = {}
    for argument in named_arguments(call.function, call.args, call.kwargs):
        for path, leaf in named_leaves(*argument):
            paths.setdefault(id(leaf), path)
    passed = Counter(map(id, trace.leaves))
    names = tuple(
        paths.get(id(leaf), recorded) if passed[id(leaf)] == 1 else recorded
        for leaf, recorded in zip(trace.leaves, traced.names(), strict=False)
    )
    return traced._replace(input_names=names)
