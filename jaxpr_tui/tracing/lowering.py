"""StableHLO for a traced program, with the equation behind each line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import jax

from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.model import Lowering, column
from jaxpr_tui.tracing.internals import jaxprs
from jaxpr_tui.tracing.subject import Subject

_TAG = re.compile(r"jaxpr_tui_(\d+)_(\d+)")
_ALIAS = re.compile(r"#loc\d*")
_PIECE = re.compile(r'"(?:\\.|[^"\\])*"| ?\bloc\(|[()]')


def unavailable(reason: str) -> Lowering:
    return Lowering("", column(), column(), reason)


def lower(subject: Subject, bodies: Sequence[Any]) -> Lowering:
    if subject.error:
        return unavailable("A partial program has no outputs, so it cannot be lowered.")
    try:
        with jaxprs.room_to_recurse(len(bodies)):
            module = _lowered(subject, _tagged(bodies)).compiler_ir("stablehlo")
            text = module.operation.get_asm(
                enable_debug_info=True, large_elements_limit=MAX_PREVIEW_ELEMENTS
            )
    except Exception as error:  # This runs the lowering rule of every primitive.
        reason = str(error).strip().partition("\n")[0]
        return unavailable(f"JAX cannot lower this program: {type(error).__name__}: {reason}")
    return _without_locations(text)


def _tagged(bodies: Sequence[Any]) -> Any:
    """The top level, with each equation in a scope that names it. Callees come first."""
    rebuilt: dict[int, list[Any]] = {}
    shared: dict[int, Any] = {}

    def swap(jaxpr: Any) -> Any:
        equations = rebuilt.get(id(jaxprs.opened(jaxpr)))
        if equations is not None and id(jaxpr) not in shared:
            shared[id(jaxpr)] = jaxprs.with_equations(jaxpr, equations)
        return shared.get(id(jaxpr), jaxpr)

    for number, body in enumerate(bodies):
        rebuilt[id(jaxprs.opened(body))] = [
            jaxprs.with_scope(equation, f"jaxpr_tui_{number}_{index}").replace(
                params={k: jaxprs.map_bodies(v, swap) for k, v in equation.params.items()}
            )
            for index, equation in enumerate(jaxprs.opened(body).eqns)
        ]
    return swap(bodies[-1])


def _lowered(subject: Subject, jaxpr: Any) -> Any:
    trace, body = subject.trace, jaxprs.opened(jaxpr)
    consts = list(jaxprs.consts_of(jaxpr))
    # Without values, as in an open jaxpr or under an outer trace, consts become arguments.
    has_values = len(consts) == len(body.constvars)
    lifted = not has_values or any(isinstance(const, jax.core.Tracer) for const in consts)
    binders = [*body.constvars, *body.invars] if lifted else body.invars

    def run(*args: Any) -> Any:
        split = len(body.constvars) if lifted else 0
        return tuple(jax.core.eval_jaxpr(body, args[:split] if lifted else consts, *args[split:]))

    run.__name__ = trace.name
    options: dict[str, Any] = {}
    if len(trace.donated) == len(binders):
        options["donate_argnums"] = [i for i, donated in enumerate(trace.donated) if donated]
    if any(trace.in_shardings) and len(trace.in_shardings) == len(binders):
        options["in_shardings"] = trace.in_shardings
    if any(trace.out_shardings):
        options["out_shardings"] = trace.out_shardings
    placed = [None] * (len(binders) - len(trace.placements)) + list(trace.placements)
    args = [_argument(v.aval, place) for v, place in zip(binders, placed, strict=True)]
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
