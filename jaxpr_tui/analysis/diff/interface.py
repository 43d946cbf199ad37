"""The differences that lie in no equation, and the parts of two programs that were not compared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.diff.sides import Side
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.numbers import Output, Value
from jaxpr_tui.program.model import UNKNOWN, WITHHELD, Body, Param
from jaxpr_tui.program.sharing import param_digest
from jaxpr_tui.program.text import counted

_LISTED = 3
_LONGEST = 80


class Change(NamedTuple):
    """A difference at the edge of a body, or in how the program is called."""

    part: Literal["const", "input", "output", "wiring", "setting"]
    text: str


def binder_text(flat: Flat, value: Value) -> str:
    return f"{flat.path(value) or flat.name(value)} {flat.aval(value).marked}"


def output_path(flat: Flat, output: Output) -> str:
    site = flat.site_of_output(output)
    return site.body.output_names[output - site.first_output]


def const_contents(side: Side, value: Value) -> tuple[str | None, str | None]:
    """What tells its elements from others, and their text. Either may be unknown."""
    site = side.flat.site_of_value(value)
    body, position = site.body, value - site.first_value
    if not side.terms.has_details:
        return body.const_previews[position], body.const_previews[position]
    return body.const_digests[position], (body.const_contents or body.const_previews)[position]


def _is_renamed(was: str, now: str) -> bool:
    return bool(was and now) and was != now and WITHHELD not in was + now


def _may_have_same_paths(old: Body, new: Body) -> bool:
    """Where a key is withheld, the digest of its pytree decides."""
    lists = (old.input_names, new.input_names), (old.output_names, new.output_names)
    return all(len(before) == len(after) for before, after in lists) and all(
        was == now or WITHHELD in was + now
        for before, after in lists
        for was, now in zip(before, after, strict=True)
    )


def calling_changes(
    old: Side, new: Side, values: Mapping[Value, Value], outputs: Mapping[Output, Output]
) -> Iterator[Change]:
    """Paths, donation, and whatever else the caller of the top level would notice."""
    before, after = old.flat, new.flat
    donated = [{flat.top.inputs[i] for i in flat.program.donated} for flat in (before, after)]
    for position, value in enumerate(before.top.inputs):
        if (partner := values.get(value)) is None:
            continue
        was, now = before.path(value), after.path(partner)
        if _is_renamed(was, now):
            yield Change("input", f"input {position} was {was}, and is {now}")
        if (value in donated[0]) != (partner in donated[1]) and not old.terms.has_printed_one:
            state = "now" if partner in donated[1] else "no longer"
            yield Change("input", f"input {now or position} is {state} donated")
    for position, output in enumerate(before.top.outputs):
        was = output_path(before, output)
        now = output_path(after, outputs[output]) if output in outputs else ""
        if _is_renamed(was, now):
            yield Change("output", f"output {position} was {was}, and is {now}")
    if old.terms.has_details and not old.terms.has_printed_one:
        settings = [list(side.program.settings) for side in (old, new)]
        if not old.terms.has_digests:
            settings = [[setting._replace(digest="") for setting in side] for side in settings]
        yield from (Change("setting", text) for text in param_changes(*settings))
    if old.terms.has_digests and _may_have_same_paths(before.top.body, after.top.body):
        names = [{tree.name for tree in side.program.structures} for side in (old, new)]
        trees = [
            [tree for tree in side.program.structures if tree.name in names[0] & names[1]]
            for side in (old, new)
        ]
        yield from (Change("setting", f"pytree of {text}") for text in param_changes(*trees))


def param_changes(before: Sequence[Param], after: Sequence[Param]) -> Iterator[str]:
    olds, news = ({param.name: param for param in side} for side in (before, after))
    for name in olds | news:
        old, new = (side.get(name, Param(name, "(absent)")) for side in (olds, news))
        if param_digest(old) == param_digest(new):
            continue
        if old.text != new.text:
            yield f"{name}: {old.text} → {new.text}"
        elif new.note.startswith("at "):
            yield f"{name}: the code of {new.text} {new.note}, or what it reads, has changed"
        else:
            yield f"{name}: it differs in a part that {new.text[:_LONGEST]} does not show"


def not_compared(old: Side, new: Side, unread_consts: Sequence[Value]) -> list[str]:
    """`unread_consts` are values of the new program."""
    notes = []
    has_a_file = bool(old.program.read_from or new.program.read_from)
    if has_a_file:
        notes.append(_not_in_a_file(old, new))
    elif unread_consts:
        names = _some([binder_text(new.flat, value) for value in unread_consts])
        notes.append(
            f"the elements of {counted(len(unread_consts), 'const')}, which a tracer, a Ref or a "
            f"snapshot of release 0.1 does not give: {names}"
        )
    for side in (old, new):
        notes += _unread(side)
    if has_a_file:
        return list(dict.fromkeys(filter(None, notes)))
    if not old.terms.has_axes:
        notes.append("shardings and weak types, since a snapshot withholds the name of a mesh axis")
    if not old.terms.has_details:
        notes.append(
            "contexts, the jit's shardings and options, the last digits of consts, and params "
            "that are code or records: a snapshot of release 0.1 does not hold them"
        )
    elif not old.terms.has_digests:
        operations = (*old.program.operations, *new.program.operations)
        params = sorted({p.name for o in operations for p in (*o.params, *o.context) if p.digest})
        if params:
            notes.append(
                f"what the text leaves out of {_some(params)}, code included: the two "
                "were traced with different versions of JAX or Python"
            )
    return list(dict.fromkeys(notes))


def _not_in_a_file(old: Side, new: Side) -> str:
    """Two texts can be compared whole, unless they have consts."""
    parts, origins = [], {old.program.read_from, new.program.read_from}
    if "profile" in origins:
        which = "the params" if "hlo" in origins else "some params"
        return f"{which} of instructions: they are read from a profile only in part"
    if any(body.const_previews for side in (old, new) for body in side.program.bodies):
        parts.append("the elements of consts")
    if bool(old.program.read_from) != bool(new.program.read_from):
        parts += ["weak types", "shardings", "donation", "contexts", "some params"]
        if any(it.primitive == "pallas_call" for it in new.program.operations):
            parts.append("index maps")
    return f"{', '.join(parts)}: the file does not hold them" if parts else ""


def _unread(side: Side) -> Iterator[str]:
    program = side.program
    parts: dict[str, dict[str, None]] = {}
    for number in sorted(set(paced(side.flat.operations))):
        operation = program.operations[number]
        for param in filter(lambda it: it.unread, (*operation.params, *operation.context)):
            place = f"the {param.name} of {operation.primitive}"
            parts.setdefault(place, {}).update(dict.fromkeys(param.unread))
    yield from (f"in {place}: {_some(list(unread), '; ')}" for place, unread in parts.items())
    if any(it.contents is None and not it.digest for it in program.literals):
        yield "the elements of literals that are large arrays"
    if any(UNKNOWN in aval.text or UNKNOWN in aval.placement_text for aval in program.avals):
        yield "the avals that could not be described"
    if program.failure:
        yield "what is cut off" if program.read_from else "whatever a failed trace did not reach"


def _some(texts: Sequence[str], separator: str = ", ") -> str:
    rest = f" and {len(texts) - _LISTED:,} more" if len(texts) > _LISTED else ""
    return separator.join(texts[:_LISTED]) + rest
