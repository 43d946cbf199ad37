"""Where a trace went wrong, when the line to fix is in no traceback."""

from __future__ import annotations

import dis
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, Literal, NamedTuple

from jax.extend import core

from jaxpr_tui.program.model import FailureFrame
from jaxpr_tui.tracing.convert import became_traced
from jaxpr_tui.tracing.convert.fingerprints import fingerprint
from jaxpr_tui.tracing.jax_compat import errors, jaxprs, tracebacks
from jaxpr_tui.tracing.jax_compat.avals import aval_text, describe_aval
from jaxpr_tui.tracing.jax_compat.calls import held_bodies
from jaxpr_tui.tracing.python import code_owners, objects
from jaxpr_tui.tracing.recording import partial, refusals, tracers
from jaxpr_tui.tracing.recording.refusals import Mismatch
from jaxpr_tui.tracing.user_code.failures import frame_at


class Clue(NamedTuple):
    """A `Suspect`, while its body is still a jaxpr."""

    jaxpr: Any
    kind: Literal["equation", "binder", "output"]
    position: int
    remark: str


class Diagnosis(NamedTuple):
    """The rows and the source lines that explain a failed trace."""

    clues: tuple[Clue, ...] = ()  # The most telling first.
    frames: tuple[FailureFrame, ...] = ()  # To follow those of the traceback.
    hint: str = ""


def diagnose(error: BaseException, frames: Sequence[FrameType]) -> tuple[Any, Diagnosis]:
    """What the trace had recorded, or None, and what is known of the cause."""
    mismatch = refusals.mismatch_in(frames)
    refused = {"name": mismatch.construct, **mismatch.bodies} if mismatch else {}
    jaxpr = partial.recover(error, frames, refused)
    if mismatch:
        return jaxpr, _of_branches(mismatch) if mismatch.carry is None else _of_loop(mismatch)
    has_user_code_raised = any(map(_is_users, frames[-3:]))
    if (bad := refusals.bad_result_in(frames)) and not has_user_code_raised:
        return jaxpr, _of_rule(jaxpr, bad)
    if errors.is_leak(error) and (tracer := refusals.leaked_tracer_in(frames)) is not None:
        return jaxpr, _maker_of(jaxpr, tracer, "leaked tracer")
    found = Diagnosis() if jaxpr is None else leaks(jaxpr)
    return jaxpr, found._replace(hint=became_traced.hint(error, frames))


def leaks(jaxpr: Any, captured: Sequence[Any] = ()) -> Diagnosis:
    """JAX takes a leaked tracer for a const, and complains only when the program is called."""
    clues, frames = [], []
    for position, const in enumerate([*jaxprs.consts_of(jaxpr), *captured]):
        if tracers.is_leaked(const):
            clues.append(Clue(jaxpr, "binder", position, "leaked tracer"))
            opened = jaxprs.opened(jaxpr)
            binder = [*opened.constvars, *opened.invars][position]
            reader = next((e for e in opened.eqns if any(a is binder for a in e.invars)), None)
            frames += _lines(reader and reader.source_info.traceback)[-1:]
            frames += _lines(tracers.birthplace(const))[-1:]
    return Diagnosis(tuple(clues), tuple(frames))


def _is_users(frame: FrameType) -> bool:
    return code_owners.owner(frame.f_code.co_filename) == "user"


def _lines(traceback: Any) -> list[FailureFrame]:
    """The user's, outermost first, within the body that the traceback belongs to."""
    lines, positions = [], tracebacks.Positions()
    for code, offset in reversed(tracebacks.raw_frames(traceback, nested=True)):
        position = positions.of(code, offset)
        if position and code_owners.owner(code.co_filename) == "user":
            lines.append(frame_at(code.co_filename, position[0], code.co_name))
    return lines


def _definition_line(jaxpr: Any) -> list[FailureFrame]:
    name, place = jaxprs.function_of(jaxprs.opened(jaxpr)) or ("", "")
    path, _, line = place.rpartition(":")
    is_known = line.isdigit() and code_owners.owner(path) == "user"
    return [frame_at(path, int(line), name)] if is_known else []


def _definer(jaxpr: Any, atom: Any) -> int | None:
    equations = jaxprs.opened(jaxpr).eqns
    return next((i for i, e in enumerate(equations) if any(v is atom for v in e.outvars)), None)


# Loops and branches

_Aspect = Callable[[Any], Any]


def _differing_aspect(left: Any, right: Any) -> _Aspect | None:
    aspects: list[_Aspect] = [
        lambda atom: describe_aval(atom.aval).dtype,
        lambda atom: describe_aval(atom.aval).shape,
        lambda atom: aval_text(atom.aval),
    ]
    return next((aspect for aspect in aspects if aspect(left) != aspect(right)), None)


class _Change(NamedTuple):
    """Where a value took on the type that JAX refused."""

    clue: Clue | None
    frames: list[FailureFrame]
    is_traced_back: bool  # Whether it leads from a value that still had the right type.


def _change(jaxpr: Any, output: Any, sources: Sequence[Any], aspect: _Aspect) -> _Change:
    """The first equation on the way from `sources` to `output` whose result is like `output`."""
    equations, wrong = jaxprs.opened(jaxpr).eqns, aspect(output)
    reached, definers = set(map(id, sources)), {}
    for index, equation in enumerate(equations):
        definers.update(dict.fromkeys(map(id, equation.outvars), index))
        if not reached.isdisjoint(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    if id(output) not in definers:
        return _Change(None, _definition_line(jaxpr), False)
    value, earlier = output, [output]
    while earlier:
        value = earlier[0]
        operands = equations[definers[id(value)]].invars
        derived = [atom for atom in operands if id(atom) in reached and id(atom) in definers]
        earlier = [atom for atom in derived if aspect(atom) == wrong]
    index = definers[id(value)]
    lines = _lines(equations[index].source_info.traceback)
    inner = _change_inside(equations[index], value, reached, aspect)
    if inner and inner.clue and inner.frames:
        return inner._replace(frames=lines + inner.frames)
    clue = Clue(jaxpr, "equation", index, f"becomes {aval_text(value.aval)}")
    return _Change(clue, lines, id(output) in reached)


def _change_inside(equation: Any, value: Any, reached: set[int], aspect: _Aspect) -> _Change | None:
    held = held_bodies(equation)
    if len(held) != 1 or held[0][1].kind != "call":
        return None
    (jaxpr, call), body = held[0], jaxprs.opened(held[0][0])
    binders = [*body.constvars, *body.invars]
    sources = [binders[b] for operand, b in call.feeds if id(equation.invars[operand]) in reached]
    outputs = [body.outvars[o] for o, result in call.yields if equation.outvars[result] is value]
    return _change(jaxpr, outputs[0], sources, aspect) if outputs else None


def _of_loop(mismatch: Mismatch) -> Diagnosis:
    jaxpr = mismatch.bodies["body"]
    body = jaxprs.opened(jaxpr)
    binders = [*body.constvars, *body.invars]
    changes, ends = [], []
    for position, (before, after) in enumerate(
        zip(mismatch.carry or (), body.outvars, strict=False)
    ):
        if aspect := _differing_aspect(before, after):
            changes.append(_change(jaxpr, after, [before], aspect))
            goes_in, comes_out = aval_text(before.aval), aval_text(after.aval)
            ends.append(Clue(jaxpr, "output", position, f"{comes_out}, was {goes_in}"))
            ends.append(Clue(jaxpr, "binder", binders.index(before), f"ends as {comes_out}"))
    frames = [frame for change in reversed(changes) for frame in change.frames]
    clues = [change.clue for change in changes if change.clue]
    return Diagnosis((*clues, *ends), tuple(frames or _definition_line(jaxpr)))


def _of_branches(mismatch: Mismatch) -> Diagnosis:
    branches = list(mismatch.bodies.values())
    results = [jaxprs.opened(branch).outvars for branch in branches]
    changes, ends = [], []
    for position, atoms in enumerate(zip(*results, strict=False)):
        for branch, atom in zip(branches, atoms, strict=True):
            other = next((other for other in atoms if _differing_aspect(atom, other)), None)
            if other is None or (aspect := _differing_aspect(atom, other)) is None:
                continue
            body = jaxprs.opened(branch)
            sources = [v for v in (*body.constvars, *body.invars) if aspect(v) == aspect(other)]
            changes.append(_change(branch, atom, sources, aspect))
            remark = f"{aval_text(atom.aval)}, not {aval_text(other.aval)}"
            ends.append(Clue(branch, "output", position, remark))
    if len(set(map(len, results))) > 1 or not changes:  # It is the pytrees that differ.
        return Diagnosis((), tuple(frame for b in branches for frame in _definition_line(b)))
    # Either branch may be the wrong one, unless just one of them has changed a type.
    changes = [change for change in changes if change.is_traced_back] or changes
    frames = [frame for change in reversed(changes) for frame in change.frames]
    return Diagnosis((*(change.clue for change in changes if change.clue), *ends), tuple(frames))


# Custom rules


def _of_rule(jaxpr: Any, bad: refusals.BadResult) -> Diagnosis:
    frames = []
    if rule := next(filter(objects.is_users_function, fingerprint(bad.rule).functions), None):
        code = rule.__code__
        returns = [i for i in dis.get_instructions(code) if i.opname.startswith("RETURN_")]
        positions = tracebacks.Positions()
        found = (positions.of(code, instruction.offset) for instruction in returns)
        lines = sorted({position[0] for position in found if position})
        frames = [frame_at(code.co_filename, line, code.co_name) for line in lines]
    maker = _maker_of(jaxpr, bad.value, "the rule returns this")
    return maker._replace(frames=(*frames, *maker.frames))


def _maker_of(jaxpr: Any, tracer: Any, remark: str) -> Diagnosis:
    """The equation that a tracer comes from, if it lies in one of the levels that were open."""
    variable = tracers.variable_of(tracer)
    while jaxpr is not None and type(variable) is core.Var:
        equations = jaxprs.opened(jaxpr).eqns
        if (index := _definer(jaxpr, variable)) is not None:
            made_at = _lines(equations[index].source_info.traceback)[-1:]
            return Diagnosis((Clue(jaxpr, "equation", index, remark),), tuple(made_at))
        jaxpr = equations[-1].params.get("jaxpr") if equations else None  # The next open level.
    return Diagnosis((), tuple(_lines(tracers.birthplace(tracer))[-1:]))
