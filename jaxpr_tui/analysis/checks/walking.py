"""Following values through a program, and telling whose line an equation is."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator

from jaxpr_tui.analysis import flow, masks
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Value, as_value

# Each element of the result is an element of the first operand.
MOVES = frozenset(
    {
        *("reshape", "squeeze", "expand_dims", "broadcast_in_dim", "transpose", "rev", "copy"),
        *("stop_gradient", "pvary", "sharding_constraint", "reshard", "device_put", "name"),
    }
)
COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
_MOST_STEPS = 200  # Of one walk.
_OF_JAX = re.compile(
    r"_(?!.*(?:step|loss|train|update|apply|forward|epoch|fn|fun))|threefry|gamma|poisson|multinomial"
)
_WRAPPERS = re.compile(r"cache_miss|ufunc\..*|")  # Of a function of JAX's that is jitted.


def primitive(flat: Flat, equation: Equation) -> str:
    return flat.operation(equation).primitive


def equations_of(flat: Flat, names: Collection[str]) -> list[Equation]:
    is_named = bytes(operation.primitive in names for operation in flat.program.operations)
    if 1 not in is_named:
        return []
    found = masks.members(masks.looked_up(is_named, flat.operations))
    return [flat.all_equations[number] for number in found]


def param(flat: Flat, equation: Equation, name: str) -> str:
    return next((it.text for it in flat.operation(equation).params if it.name == name), "")


def integers(flat: Flat, equation: Equation, name: str) -> list[int]:
    return list(map(int, re.findall(r"(?<!\w)-?\d+", param(flat, equation, name))))


def shape_of(flat: Flat, atom: Atom) -> tuple[int | str, ...]:
    return flat.aval(atom).shape or ()


def number_of(flat: Flat, atom: Atom) -> float | None:
    """That of a literal, also once it has been passed into a body, converted or broadcast."""
    sources = sources_of(flat, atom, {*MOVES, "convert_element_type"})
    try:
        return float(flat.name(sources[0])) if len(sources) == 1 and sources[0] < 0 else None
    except ValueError:  # It is an array, or withheld.
        return None


# Whose line


def frames_of(flat: Flat, equation: Equation) -> tuple[int, ...]:
    """Equal for the equations of one call of a function of JAX's."""
    return flat.provenance.stacks[flat.stacks[equation]].frames


def own_frames(flat: Flat, equation: Equation) -> tuple[int, ...]:
    """Up to its own body. There are none inside a jitted function of JAX's."""
    return flat.program.stacks[flat.site_of(equation).body.stacks[flat.local(equation)]].frames


def is_users(flat: Flat, equation: Equation) -> bool:
    """Whether the user's own line has called JAX for it."""
    if not has_lines(flat):
        return call_of(flat, equation) == equation
    frames = frames_of(flat, equation)
    return bool(frames) and flat.provenance.is_users(flat.program.frames[frames[0]])


def has_lines(flat: Flat) -> bool:
    """A printed jaxpr often has none."""
    return "lines" not in flat.program.failed_abilities


def turn_of(flat: Flat, equation: Equation) -> int:
    turns = flat.site_of(equation).body.turns
    return turns[flat.local(equation)] if turns else 0


def function_called(flat: Flat, equation: Equation) -> str:
    """The name of JAX's function that the innermost line has called."""
    api = flat.provenance.stacks[flat.stacks[equation]].api
    if not _WRAPPERS.fullmatch(api):
        return api
    call = call_of(flat, equation)
    return flat.operation(call).summary if call in flat.bodies_of else api


def call_of(flat: Flat, equation: Equation) -> Equation:
    """The jitted function of JAX's that it lies in, or else itself."""
    if not has_lines(flat):  # Those that draw numbers or choose have private names.
        holders = [site.holder for site in flat.enclosing(flat.site_of(equation))]
        own = [it for it in holders if _OF_JAX.match(flat.operation(it).summary)]
        return own[-1] if own else equation
    while not own_frames(flat, equation) and flat.site_of(equation).call:
        equation = flat.site_of(equation).holder
    return equation


def matters(lens: Lens, equation: Equation) -> bool:
    """Whether an output needs it, or needs the backward pass that was derived from it."""
    return bool(lens.dead.live[equation]) or frames_of(lens.flat, equation) in lens.derived(
        _with_live_backward_pass
    )


def _with_live_backward_pass(lens: Lens) -> set[tuple[int, ...]]:
    flat = lens.flat
    is_backward = bytes(scope.backward for scope in flat.provenance.scopes)
    live = masks.both(
        masks.looked_up(is_backward, flat.scopes), lens.dead.live[: flat.equation_count]
    )
    stacks = {flat.stacks[equation] for equation in masks.members(live)}
    return {flat.provenance.stacks[stack].frames for stack in stacks} - {()}


# Backwards


def maker_of(flat: Flat, atom: Atom) -> Equation | None:
    """None for a literal, a const or an input."""
    return flat.definers[atom] if atom >= 0 and flat.definers[atom] >= 0 else None


def origins_of(flat: Flat, atom: Atom) -> list[Atom]:
    """Across the boundaries of bodies."""
    value = as_value(atom)
    if value is None or (flat.definers[value] >= 0 and flat.definers[value] not in flat.bodies_of):
        return [atom]
    return list(dict.fromkeys(origin.atom for origin in flow.origins(flat, value)))


def sources_of(flat: Flat, atom: Atom, through: Collection[str]) -> list[Atom]:
    """Where it comes from, beyond bodies and beyond the first operands of those primitives."""

    def earlier(maker: Equation) -> list[Atom] | None:
        return list(flat.operands_of(maker)[:1]) if primitive(flat, maker) in through else None

    return walked_back(flat, atom, earlier)


def walked_back(
    flat: Flat, atom: Atom, earlier: Callable[[Equation], list[Atom] | None]
) -> list[Atom]:
    """`earlier` gives the operands to go on to, or None where the way ends."""
    found, pending, seen = [], [atom], set()
    while pending:
        for origin in origins_of(flat, pending.pop()):
            if origin in seen:
                continue
            seen.add(origin)
            maker = maker_of(flat, origin) if len(seen) < _MOST_STEPS else None
            if (operands := None if maker is None else earlier(maker)) is None:
                found.append(origin)
            else:
                pending += operands
    return found


# Forwards


def forms_of(flat: Flat, value: Value) -> Iterator[Value]:
    """The value itself, and what it becomes as it enters and leaves bodies."""
    pending, seen = [value], {value}
    while pending:
        yield (current := pending.pop())
        following = [
            it for slot in flat.reading_slots(current) for it in flow.fed_binders(flat, slot)
        ]
        for output in flat.returned.get(current, ()):
            following += [it for group in flow.destinations(flat, output) for it in group]
        pending += [it for it in dict.fromkeys(following) if it not in seen]
        seen.update(following)


def readers_of(flat: Flat, value: Value) -> Iterator[tuple[Equation, int]]:
    """The equations that compute with it, each with its position among their operands."""
    for form in forms_of(flat, value):
        for slot in flat.reading_slots(form):
            if not flow.fed_binders(flat, slot):
                yield flat.readers[slot], slot - flat.operand_starts[flat.readers[slot]]


def walked_on(
    flat: Flat, value: Value, passes: Callable[[Equation, int], object]
) -> tuple[list[Value], list[tuple[Equation, int]]]:
    """The values that it becomes through the readers that it `passes`, and the other readers."""
    values, ends, seen = [value], [], {value}
    for current in values:
        for reader, position in readers_of(flat, current):
            if len(values) < _MOST_STEPS and passes(reader, position):
                values += [it for it in flat.results_of(reader) if it not in seen]
                seen.update(flat.results_of(reader))
            else:
                ends.append((reader, position))
    return values, ends


def is_returned(flat: Flat, value: Value) -> bool:
    """By the whole program."""
    top = flat.top.outputs
    return any(it in top for form in forms_of(flat, value) for it in flat.returned.get(form, ()))
