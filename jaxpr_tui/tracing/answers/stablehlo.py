"""StableHLO for a traced program, with the equation behind each line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax

from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.model import Lowering, column
from jaxpr_tui.tracing.failures import brief
from jaxpr_tui.tracing.internals import jaxprs, settings
from jaxpr_tui.tracing.internals.jits import JitTrace
from jaxpr_tui.tracing.scripts.keeping import FreedArray, KeptBodies
from jaxpr_tui.tracing.traced_jaxpr import TracedJaxpr

_TAG = re.compile(r"jaxpr_tui_(\d+)_(\d+)")
_ALIAS = re.compile(r"#loc\d*")
# A function may be called `loc`, or end in it.
_PIECE = re.compile(r'"(?:\\.|[^"\\])*"| ?(?<![\w@$.%#-])loc\(|[()]')
_WIDE = {"float64", "int64", "uint64", "complex128"}


def unavailable(reason: str) -> Lowering:
    return Lowering("", column(), column(), reason)


class Lowerable:
    """What is kept of a trace. `bodies` are those of `convert`, with the top level last."""

    def __init__(self, subject: TracedJaxpr, bodies: list[Any], may_hold_arrays: bool) -> None:
        self._trace = subject.trace._replace(jaxpr=None, captured=())
        self._is_partial = subject.error is not None or bool(subject.cause.clues)
        self._bodies = bodies if may_hold_arrays and not self._is_partial else None
        self._loosely = None if may_hold_arrays or self._is_partial else KeptBodies(bodies)

    def hold(self) -> None:
        """Once a script has ended, there is no harm in keeping its arrays."""
        if self._loosely:
            self._bodies, self._loosely = self._loosely.best(), None

    def lower(self) -> Lowering:
        if self._is_partial:
            return unavailable("A partial program has no outputs, so it cannot be lowered.")
        if self._bodies is None:
            return unavailable("The script has freed this program. --stop-at would keep it.")
        return _lower(self._trace, self._bodies)


def _lower(trace: JitTrace, bodies: Sequence[Any]) -> Lowering:
    # A function can turn 64 bits on for a part of itself, and JAX would narrow that part again.
    wide = [("jax_enable_x64", True)] if any(map(_has_wide_value, bodies)) else []
    try:
        with jaxprs.room_to_recurse(len(bodies)), settings.restored([*trace.config, *wide]):
            tagged = jaxprs.rebuild_all(bodies, _tagged, _with_data)[-1]
            module = _lowered(trace, tagged).compiler_ir("stablehlo")
            text = module.operation.get_asm(
                enable_debug_info=True, large_elements_limit=MAX_PREVIEW_ELEMENTS
            )
    except Exception as error:  # This runs the lowering rule of every primitive.
        return unavailable(f"JAX cannot lower this program: {brief(error)}")
    return _without_locations(text)


def _has_wide_value(jaxpr: Any) -> bool:
    body = jaxprs.opened(jaxpr)
    variables = [*body.invars, *(v for equation in body.eqns for v in equation.outvars)]
    avals = {id(variable.aval): variable.aval for variable in variables}.values()
    return any(type(a) is jax.core.ShapedArray and str(a.dtype) in _WIDE for a in avals)


def _tagged(equation: Any, body: int, index: int) -> Any:
    return jaxprs.with_scope(equation, f"jaxpr_tui_{body}_{index}")


def _with_data(const: Any) -> Any:
    return const.stand_in() if isinstance(const, FreedArray) else const


def _lowered(trace: JitTrace, jaxpr: Any) -> Any:
    body, consts = jaxprs.opened(jaxpr), list(jaxprs.consts_of(jaxpr))
    # Without values, as in an open jaxpr or under an outer trace, consts become arguments.
    has_values = len(consts) == len(body.constvars)
    lifted = not has_values or any(c is None or isinstance(c, jax.core.Tracer) for c in consts)
    binders = [*body.constvars, *body.invars] if lifted else body.invars

    def run(*args: Any) -> Any:
        split = len(body.constvars) if lifted else 0
        return tuple(jax.core.eval_jaxpr(body, args[:split] if lifted else consts, *args[split:]))

    run.__name__ = trace.name
    placed = [None] * (len(binders) - len(trace.placements)) + list(trace.placements)
    args = [_argument(v.aval, place) for v, place in zip(binders, placed, strict=True)]
    if trace.axes:
        return jaxprs.lowered_per_shard(run, args, trace.axes)
    options: dict[str, Any] = {}
    if len(trace.donated) == len(binders):
        options["donate_argnums"] = [i for i, donated in enumerate(trace.donated) if donated]
    if any(trace.in_shardings) and len(trace.in_shardings) == len(binders):
        options["in_shardings"] = trace.in_shardings
    if any(trace.out_shardings):
        options["out_shardings"] = trace.out_shardings
    with jaxprs.under_mesh(trace.mesh):
        return jax.jit(run, keep_unused=True, **options).lower(*args)


def _argument(aval: Any, placement: Any) -> Any:
    if type(aval) is not jax.core.ShapedArray:
        return aval
    sharding = placement or (None if aval.sharding.mesh.empty else aval.sharding)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type, sharding=sharding)


def _without_locations(text: str) -> Lowering:
    aliases, lines = {}, []
    for line in text.rstrip().split("\n"):
        if line.startswith("#loc"):
            alias, _, location = line.partition(" = ")
            aliases[alias] = location
        elif line:
            lines.append(line)

    @cache
    def equation_at(location: str) -> tuple[int, int]:
        if tags := _TAG.findall(location):
            return int(tags[-1][0]), int(tags[-1][1])
        inner = (equation_at(aliases.get(alias, "")) for alias in _ALIAS.findall(location))
        return next((found for found in inner if found[0] >= 0), (-1, -1))

    owners = [(-1, -1)] * len(lines)
    # An operation with regions has its location on its closing line, not on its first.
    waiting: list[tuple[int, int]] = []
    for number, line in enumerate(lines):
        lines[number], location = _split_location(line)
        waiting.append((len(line) - len(line.lstrip()), number))
        indent = waiting[-1][0]
        while location and waiting and waiting[-1][0] >= indent:
            owners[waiting.pop()[1]] = equation_at(location)
    return Lowering("\n".join(lines), column(b for b, _ in owners), column(e for _, e in owners))


def _split_location(line: str) -> tuple[str, str]:
    """The line without any `loc(...)`, and the one that ended it."""
    kept, start, depth, location = [], 0, 0, ""
    for piece in _PIECE.finditer(line):
        if not depth and piece[0].endswith("loc("):
            kept.append(line[start : piece.start()])
            start, depth = piece.start(), 1
        elif depth and not piece[0].startswith('"'):
            depth += -1 if piece[0] == ")" else 1
            if not depth:
                location, start = line[start : piece.end()], piece.end()
    return "".join([*kept, line[start:]]), location if start == len(line) else ""
