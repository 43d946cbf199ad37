"""Conversions between dtypes, and what forced the silent ones."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Value
from jaxpr_tui.analysis.reports.table import Figure, Report, ReportRow, grouped, row_of
from jaxpr_tui.program.text import counted

_EXPLICIT = {"astype", "asarray", "array", "convert_element_type", "_ScalarMeta.__call__"}
_RESHAPES = {"broadcast_in_dim", "reshape", "squeeze", "expand_dims"}
# These take two dtypes as they come, and widen one of them with no equation to show for it.
_MIXING_PRODUCTS = {"dot_general", "conv_general_dilated", "ragged_dot_general"}
_PROMOTED, _PROMOTED_IN_LIBRARY = "promoted", "promoted in a library"
_IN_LIBRARY = " in a library"
_LONGEST_CALL = 64  # Equations that one call of a JAX function is searched for.


class _Cast(NamedTuple):
    source: str
    target: str
    kind: str
    culprit: Atom | None = None  # The operand that forced a promotion.


def casts(lens: Lens) -> Report:
    flat, found = lens.flat, {}
    names = [operation.primitive for operation in flat.program.operations]
    converts = bytes(name == "convert_element_type" or name in _MIXING_PRODUCTS for name in names)
    for equation in compress(paced(flat.all_equations), masks.looked_up(converts, flat.operations)):
        is_product = flat.operation(equation).primitive in _MIXING_PRODUCTS
        classify = _of_product if is_product else _of_conversion
        if lens.shown[equation] and (cast := classify(flat, equation)):
            found[equation] = cast
    ranked = []

    def key(equation: Equation) -> tuple[object, ...]:
        cast = found[equation]
        is_by_scalar = cast.culprit is not None and flat.aval(cast.culprit).shape == ()
        return flat.source(equation), cast.source, cast.target, cast.kind, is_by_scalar

    for group in grouped(found, key).values():
        cast, why = found[group[0]], _why(flat, [found[equation] for equation in group])
        keys: dict[str, Figure] = {
            "from": cast.source,
            "to": cast.target,
            "explicit": cast.kind == "explicit",
            "why": why,
        }
        row = row_of(lens, group, len(group), **keys)
        row.note = f"{cast.source} → {cast.target}  {why}"
        ranked.append(((0, group[0]) if cast.kind == _PROMOTED else (1, -len(group)), row))
    return Report(
        "Conversions between dtypes; silent promotions in your own code come first, in order",
        [row for _, row in sorted(ranked, key=lambda pair: pair[0])],
        len(found),
        lambda number: counted(number or 0, "conversion"),
    )


def is_own_promotion(row: ReportRow) -> bool:
    why = str(row.fields["why"])
    return why.startswith(_PROMOTED) and not why.endswith(_IN_LIBRARY)


def _why(flat: Flat, group: list[_Cast]) -> str:
    culprits = {cast.culprit for cast in group if cast.culprit is not None}
    if not culprits:
        return group[0].kind
    avals = {flat.aval(culprit) for culprit in culprits}
    names = {flat.name(culprit) for culprit in culprits}
    aval = next(iter(avals))
    if len(avals) > 1:
        blamed = f"{aval.dtype} values"
    else:
        blamed = f"{names.pop()}:{aval.text}" if len(names) == 1 else aval.text
        if aval.shape == ():
            blamed = f"{'weak' if aval.weak else 'non-weak'} scalar {blamed}"
    return f"promoted by {blamed}" + (_IN_LIBRARY if group[0].kind != _PROMOTED else "")


def _promotion(flat: Flat, equation: Equation, source: str, culprit: Atom) -> _Cast:
    frames = flat.provenance.frames(flat.stacks[equation])
    is_own = bool(frames) and flat.provenance.is_users(frames[0])
    kind = _PROMOTED if is_own else _PROMOTED_IN_LIBRARY
    return _Cast(source, str(flat.aval(culprit).dtype), kind, culprit)


def _of_product(flat: Flat, equation: Equation) -> _Cast | None:
    operands, results = flat.operands_of(equation)[:2], flat.results_of(equation)
    dtypes = [str(flat.aval(operand).dtype) for operand in operands]
    if len(set(dtypes)) < 2 or not results:
        return None
    result = str(flat.aval(results[0]).dtype)
    # The wider one wins. Where neither is the result's, the result is the best that is known.
    narrow, wide = sorted(range(2), key=lambda side: _width(dtypes[side]))
    if flat.is_backward(equation):
        return _Cast(dtypes[narrow], dtypes[wide], "backward pass")
    if _width(dtypes[narrow]) == _width(dtypes[wide]) and result not in dtypes:
        return _Cast(" and ".join(dtypes), result, "inside JAX")
    return _promotion(flat, equation, dtypes[narrow], operands[wide])


def _width(dtype: str) -> tuple[bool, int]:
    bits = re.search(r"\d+", dtype)
    return dtype.startswith(("f", "bf", "c")), int(bits[0]) if bits else 1


def _of_conversion(flat: Flat, equation: Equation) -> _Cast | None:
    operands, results = flat.operands_of(equation), flat.results_of(equation)
    if not (operands and results):
        return None
    before, after = flat.aval(operands[0]), flat.aval(results[0])
    if before.dtype == after.dtype:
        return None  # Only the weak type or the sharding changes.
    source, target = str(before.dtype), str(after.dtype)
    stack = flat.provenance.stacks[flat.stacks[equation]]
    if flat.is_backward(equation):
        return _Cast(source, target, "backward pass")
    is_cast = stack.api in _EXPLICIT or stack.api.rpartition(".")[2].lstrip("_") in _EXPLICIT
    if is_cast or (stack.names_dtype and _gives_dtype_of_call(flat, equation)):
        return _Cast(source, target, "explicit")
    if "f" not in source and re.search("divide|truediv", stack.api):
        return _Cast(source, target, "true division")
    is_narrowing = "f" in source and (after.nbytes or 0) < (before.nbytes or 0)
    culprit = None if before.weak or is_narrowing else _culprit(flat, results[0])
    if culprit is None or any(_is_made_inside(flat, equation, it) for it in (operands[0], culprit)):
        return _Cast(source, target, "weak type adapts" if before.weak else "inside JAX")
    return _promotion(flat, equation, source, culprit)


def _is_made_inside(flat: Flat, conversion: Equation, atom: Atom) -> bool:
    """Whether the same call of one of JAX's functions has computed it, and was not given it."""
    call = walking.call_of(flat, conversion)
    sources = walking.sources_of(flat, atom, {*_RESHAPES, "convert_element_type"})
    makers = [it for source in sources if (it := walking.maker_of(flat, source)) is not None]
    return call != conversion and any(walking.call_of(flat, it) == call for it in makers)


def _gives_dtype_of_call(flat: Flat, conversion: Equation) -> bool:
    """Whether the call that it is part of ends in its dtype, and did not begin in it."""
    target = flat.aval(flat.results_of(conversion)[0]).dtype
    last = _chain(flat, conversion, _readers)[-1]
    ends = [flat.aval(result).dtype for result in flat.results_of(last)]
    earlier = _chain(flat, conversion, _definers)[1:]
    began = [
        flat.aval(flat.operands_of(equation)[0]).dtype
        for equation in earlier
        if flat.operation(equation).primitive == "convert_element_type"
    ]
    return target in ends and target not in began


def _readers(flat: Flat, equation: Equation) -> Iterator[Equation]:
    for result in flat.results_of(equation):
        yield from (flat.readers[slot] for slot in flat.reading_slots(result))


def _definers(flat: Flat, equation: Equation) -> Iterator[Equation]:
    values = (atom for atom in flat.operands_of(equation) if atom >= 0)
    yield from (flat.definers[value] for value in values if flat.definers[value] >= 0)


def _chain(
    flat: Flat, start: Equation, neighbours: Callable[[Flat, Equation], Iterator[Equation]]
) -> list[Equation]:
    """Equations that follow one another in the data flow, and come from the same expression."""

    def frames(equation: Equation) -> tuple[int, ...]:
        return flat.provenance.stacks[flat.stacks[equation]].frames

    chain = [start]
    while len(chain) < _LONGEST_CALL:
        step = next((e for e in neighbours(flat, chain[-1]) if frames(e) == frames(start)), None)
        if step is None:
            break
        chain.append(step)
    return chain


def _culprit(flat: Flat, value: Value) -> Atom | None:
    """Another operand of the consumer that already has the new dtype."""
    dtype = flat.aval(value).dtype
    for _ in range(3):
        slot = next(flat.reading_slots(value), None)
        if slot is None or (consumer := flat.readers[slot]) in flat.bodies_of:
            return None
        if flat.operation(consumer).primitive not in _RESHAPES or not flat.results_of(consumer):
            operands = flat.operands_of(consumer)
            return next((a for a in operands if a != value and flat.aval(a).dtype == dtype), None)
        value = flat.results_of(consumer)[0]
    return None
