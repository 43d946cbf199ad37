"""The draws of a program as its caller sees them: which inputs decide each, and what it reaches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.constants import from_outside
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Value, as_value
from jaxpr_tui.analysis.parameters import elements
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.features.checks.analysis import keys
from jaxpr_tui.program.model import Aval

_MOST_ELEMENTS = 1 << 16  # Of an input that is compared at every call, unless it holds keys.
_MOST_DRAWS = 2_000  # Each takes a slice, and a chain of splits makes those long.
# These give one result for different operands, as `step // 100` does.
_MERGING = {
    "div",
    "rem",
    "floor",
    "ceil",
    "round",
    "sign",
    "abs",
    "min",
    "max",
    "clamp",
    "and",
    "or",
}
_MERGING |= {*walking.COMPARISONS, "shift_right_logical", "shift_right_arithmetic"}
_ACCUMULATING = {*walking.MOVES, "add", "sub", "mul", "div", "max", "min", "convert_element_type"}

Origin = Literal["input", "const", "seed"]


class Draw(NamedTuple):
    equation: Equation
    origin: Origin  # Of its key.
    inputs: tuple[int, ...]  # The binders of the top level that its key is derived from.
    is_given_whole: bool = False  # Whether they are one key, and no seed or count.
    # Whether its key changes just when they do. Otherwise they are only the keys among its inputs.
    is_exact: bool = True


def has_draws(lens: Lens) -> bool:
    return bool(keys.draws(lens))


def draws_of(lens: Lens) -> list[Draw]:
    """Of those that have one call stack and the same inputs, the first stands for all."""
    found, first = sorted(keys.draws(lens)), dict[object, Draw]()
    draws = [draw_at(lens, it) for it in found[:_MOST_DRAWS]]
    draws += [Draw(it, "input", (), is_exact=False) for it in found[_MOST_DRAWS:][:1]]
    for draw in filter(None, draws):
        first.setdefault((walking.frames_of(lens.flat, draw.equation), *draw[1:]), draw)
    return list(first.values())


def draw_at(lens: Lens, equation: Equation) -> Draw | None:
    """None if its key is a library's own constant."""
    flat = lens.flat
    if (key := as_value(flat.operands_of(equation)[0])) is None:
        return None
    needed = lens.derived(_dependencies).backward(key).items
    sources = [it for it in flat.top.binders if needed[flat.item_of_value(it)]]
    inputs = [it for it in sources if it in flat.top.inputs]
    if lens.derived(_unpredictable)[flat.item_of_value(key)]:
        given = (it for it in inputs if _is_key(flat.aval(it)))
        return Draw(equation, "input", tuple(map(flat.top.binders.index, given)), is_exact=False)
    if inputs:
        is_whole = len(sources) == 1 and _is_key(flat.aval(inputs[0]))
        return Draw(equation, "input", tuple(map(flat.top.binders.index, inputs)), is_whole)
    if sources:
        return Draw(equation, "const", ())
    # A library that seeds a key itself wants the same numbers each time.
    seeds = (it for it in walking.equations_of(flat, ["random_seed"]) if needed[it])
    return Draw(equation, "seed", ()) if any(walking.is_users(flat, it) for it in seeds) else None


def _is_key(aval: Aval) -> bool:
    """A typed one, or that of `PRNGKey`."""
    if aval.is_ref:
        return False
    return aval.text.startswith("key<") or (aval.dtype == "u32" and bool(aval.shape))


def _dependencies(lens: Lens) -> Dependencies:
    return Dependencies(lens.flat)


def _unpredictable(lens: Lens) -> bytearray:
    """A mask of the values of which comparing the inputs cannot tell whether they have changed."""
    flat, dependencies = lens.flat, lens.derived(_dependencies)
    data = [it for it in flat.top.inputs if not _is_key(flat.aval(it))]
    given = dependencies.reached_from(list(map(flat.item_of_value, data)))
    merging = (it for it in walking.equations_of(flat, _MERGING) if given[it])
    binders = [it for it in flat.top.binders if flat.aval(it).is_ref]
    binders += [it for it in data if (elements(flat.aval(it)) or 0) > _MOST_ELEMENTS]
    outside = (it for it in from_outside(flat) if not _is_of_a_mesh(flat, it))
    return dependencies.reached_from([*map(flat.item_of_value, binders), *outside, *merging])


def _is_of_a_mesh(flat: Flat, equation: Equation) -> bool:
    return walking.primitive(flat, equation) in ("axis_index", "pvary")


def outputs_reached(lens: Lens, draw: Draw) -> list[int]:
    flat, reached = lens.flat, lens.derived(_dependencies).reached_from([draw.equation])
    return [k for k, output in enumerate(flat.top.outputs) if reached[flat.item_of_output(output)]]


def may_be_fixed_on_purpose(lens: Lens, draw: Draw, carried: list[int]) -> bool:
    """`carried` are the binders that get, from the call before, an output that it has reached."""
    flat = lens.flat
    state = [flat.top.binders[position] for position in carried]
    # A seed in the function itself makes fixed features as often as it is a slip. Dropout is one.
    is_fixed = draw.origin == "seed" and walking.function_called(flat, draw.equation) != "bernoulli"
    return (
        is_fixed
        or keys.redraws_on_purpose(flat, draw.equation)
        or all(_is_a_metric(flat, it, draw) for it in state)
        or any(_lookups(lens, draw, state))
    )


def _is_a_metric(flat: Flat, binder: Value, draw: Draw) -> bool:
    """As in an evaluation: a summary is added to it, and nothing else reads it."""
    own, drawn = (
        elements(flat.aval(it)) or 0 for it in (binder, flat.results_of(draw.equation)[0])
    )
    if own >= drawn:
        return False
    ends = walking.walked_on(
        flat, binder, lambda it, _: walking.primitive(flat, it) in _ACCUMULATING
    )
    return not ends[1]


def _lookups(lens: Lens, draw: Draw, state: list[Value]) -> Iterator[bool]:
    """For each lookup, whether a call takes its own part of what was drawn, as of a permutation."""
    flat, dependencies = lens.flat, lens.derived(_dependencies)
    drawn = dependencies.reached_from([draw.equation])
    learnt = dependencies.reached_from(list(map(flat.item_of_value, state)))
    others = [it for k, it in enumerate(flat.top.binders) if k not in draw.inputs]
    given = dependencies.reached_from(
        [flat.item_of_value(it) for it in others if it in flat.top.inputs]
    )

    def is_in(mask: bytearray, atom: Atom) -> bool:
        value = as_value(atom)
        return value is not None and bool(mask[flat.item_of_value(value)])

    for lookup in walking.equations_of(flat, ["gather", "dynamic_slice"]):
        table, *indexes = flat.operands_of(lookup)
        is_table = is_in(drawn, table) and not is_in(learnt, table)
        yield is_table and any(is_in(given, it) and not is_in(drawn, it) for it in indexes)
