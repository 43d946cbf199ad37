"""An index that is out of range, and is silently clamped or dropped."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.analysis.reading_source import call_text
from jaxpr_tui.features.checks.analysis.watches import Seen, Watch
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.program.text import number_text

_NAME = "index-range"
_SCATTERS = {f"scatter{kind}" for kind in ("", "-add", "-sub", "-mul", "-min", "-max")}
_SLICES = {"dynamic_slice": 1, "dynamic_update_slice": 2}  # With the position of the first start.
# JAX's other functions go out of range on purpose, or say what they do then.
_INDEXING = re.compile(r"getitem|_IndexUpdateRef|take|put_along|dynamic_|^gather|^scatter")
_HAS_MODE = re.compile(r"\bmode\s*=(?![^,)]*promise)|\bfill_value\s*=", re.IGNORECASE)
_RESHAPING = {*walking.MOVES, "convert_element_type", "slice", "dynamic_slice", "concatenate"}


class _Axis(NamedTuple):
    """One axis that is indexed."""

    starts: Any
    size: int
    window: int  # Elements that are taken from each start on.

    @property
    def is_outside(self) -> Any:
        starts = self.starts if self.starts.dtype.itemsize >= 4 else self.starts.astype("int32")
        return (starts < 0) | (starts > self.size - self.window)


def rule(lens: Lens) -> Iterator[Watch]:
    flat = lens.flat
    for equation in walking.equations_of(flat, {"gather", *_SCATTERS, *_SLICES}):
        aval = flat.aval(flat.results_of(equation)[0])
        is_numbers = re.fullmatch(r"bool|(b?f|[iuc])\d{2,3}|[iu]8", aval.dtype or "")
        if is_numbers and lens.dead.live[equation] and not _is_meant(flat, equation):
            yield _watch(flat, equation)


def _indices(flat: Flat, equation: Equation) -> list[Atom]:
    operands, name = flat.operands_of(equation), walking.primitive(flat, equation)
    return list(operands[_SLICES[name] :] if name in _SLICES else operands[1:2])


def _is_meant(flat: Flat, equation: Equation) -> bool:
    called, name = walking.function_called(flat, equation), walking.primitive(flat, equation)
    if not _INDEXING.search(called) or _HAS_MODE.search(call_text(flat, equation)):
        return True
    if "CLIP" in walking.param(flat, equation, "mode").upper() and "dynamic_" not in called:
        return True
    makers = [it for atom in _indices(flat, equation) for it in _makers(flat, equation, atom)]
    if not walking.is_users(flat, equation):  # A library's line, with the user's indices.
        return not makers or not all(it is None or walking.is_users(flat, it) for it in makers)
    if name in ("gather", "dynamic_slice") or flat.is_backward(equation):
        return False
    if name in ("scatter", "dynamic_update_slice"):  # It may write back what was there.
        makers += _makers(flat, equation, flat.operands_of(equation)[1 if name in _SLICES else 2])
    return any(it is not None and walking.primitive(flat, it) == "select_n" for it in makers)


def _makers(flat: Flat, equation: Equation, atom: Atom) -> list[Equation | None]:
    """What has computed an operand before this call of JAX's prepared it. None for an input."""

    def earlier(maker: Equation) -> list[Atom] | None:
        if walking.frames_of(flat, maker) == walking.frames_of(flat, equation):
            return list(flat.operands_of(maker))
        return (
            list(flat.operands_of(maker)[:1])
            if walking.primitive(flat, maker) in _RESHAPING
            else None
        )

    return [
        walking.maker_of(flat, it) for it in walking.walked_back(flat, atom, earlier) if it >= 0
    ]


def _watch(flat: Flat, equation: Equation) -> Watch:
    name, count = walking.primitive(flat, equation), len(flat.operands_of(equation))
    called = walking.function_called(flat, equation)
    fate = "clamped"
    if name in _SCATTERS and "dynamic_" not in called:
        fate = "dropped from the gradient" if flat.is_backward(equation) else "dropped"
    elif "FILL" in walking.param(flat, equation, "mode").upper():
        fate = "given a fill value"
    counts_back = not called.startswith(("gather", "scatter"))
    test, describe = partial(_is_at_fault, name), partial(_example, name, fate, counts_back)
    if name == "gather":
        return Watch(equation, [1], test, describe, spread=_rows_of_result)
    if name == "dynamic_slice":
        return Watch(equation, range(1, count), test, describe)
    alter = _disturbed_update if name in _SLICES else _landing_updates
    return Watch(equation, range(1, count), test, describe, alter=alter)


def _axes(name: str, seen: Seen) -> list[_Axis]:
    shape, params = seen.shapes[0], seen.params
    if name in _SLICES:
        windows = params["slice_sizes"] if name == "dynamic_slice" else seen.shapes[1]
        return list(map(_Axis, seen.operands[_SLICES[name] :], shape, windows))
    numbers = params["dimension_numbers"]
    if name == "gather":
        indexed, windows = numbers.start_index_map, params["slice_sizes"]
    else:
        single = {*numbers.inserted_window_dims, *numbers.operand_batching_dims}
        sizes = (seen.shapes[2][axis] for axis in numbers.update_window_dims)
        indexed = numbers.scatter_dims_to_operand_dims
        windows = [1 if axis in single else next(sizes) for axis in range(len(shape))]
    return [_Axis(seen.operands[1][..., k], shape[it], windows[it]) for k, it in enumerate(indexed)]


def _is_at_fault(name: str, xp: Any, seen: Seen) -> Any:
    mask = xp.zeros(() if name in _SLICES else seen.shapes[1][:-1], bool)
    for axis in _axes(name, seen):
        mask = mask | axis.is_outside
    if name in ("scatter-add", "scatter-sub"):  # A zero that is dropped is no loss.
        windows = tuple(seen.params["dimension_numbers"].update_window_dims)
        mask = mask & xp.any(seen.operands[2] != 0, windows)
    return mask


def _example(
    name: str, fate: str, counts_back: bool, xp: Any, seen: Seen, element: tuple[int, ...]
) -> str:
    axis = next(it for it in _axes(name, seen) if xp.asarray(it.is_outside)[element])
    start = int(axis.starts[element])
    if start < 0 and counts_back:  # JAX has added the size to it already.
        start -= axis.size
    what = f"Index {number_text(start)}"
    if axis.window > 1:
        what = f"A slice of {axis.window:,} from index {number_text(start)}"
    return f"{what} in an axis of {axis.size:,} is {fate}"


def _rows_of_result(xp: Any, seen: Seen, mask: Any) -> Any:
    return xp.expand_dims(mask, tuple(seen.params["dimension_numbers"].offset_dims))


def _disturbed_update(xp: Any, seen: Seen, mask: Any) -> Mapping[int, Any]:
    return {1: watches.disturbed(xp, seen.operands[1], mask)}


def _landing_updates(xp: Any, seen: Seen, mask: Any) -> Mapping[int, Any]:
    """The dropped ones land at the nearest place, with other numbers."""
    indices, windows = seen.operands[1], tuple(seen.params["dimension_numbers"].update_window_dims)
    nearest = [xp.clip(it.starts, 0, it.size - it.window) for it in _axes("scatter", seen)]
    inside = xp.stack(nearest, -1).astype(indices.dtype) if nearest else indices
    return {
        1: xp.where(mask[..., None], inside, indices),
        2: watches.disturbed(xp, seen.operands[2], xp.expand_dims(mask, windows)),
    }


CHECK = Check(
    "wrong",
    "A gather, a scatter or a slice is out of range, and is silently clamped or dropped.",
    "JAX raises no IndexError: a read takes the nearest element, and a write is left out. "
    "An explicit mode= is meant, and so is a write whose index a where has chosen. A read is "
    "harmless if a mask keeps it from every output.",
    'Mend the index or the size of the array. If you mean it, say so with mode="clip" or "drop".',
    wrong="""
    def f(table, ids):
        return table[ids].sum()
    f_args = (jnp.arange(10.0), jnp.array([1, 12, 5]))
    """,
    right="""
    def f(table, ids):
        return jnp.where(ids < len(table), table[ids], 0).sum()
    f_args = (jnp.arange(10.0), jnp.array([1, 12, 5]))
    """,
    find=partial(watches.findings_of, _NAME),
    needs=faults.KIND,
    unsure=partial(watches.unsure, _NAME),
    relies_on=("dead code",),
    rule=rule,
)
