"""Whole numbers that pass through a float with too few bits for them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.analysis.watches import Seen, Watch
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.program.number_types import integer_bits, significant_bits
from jaxpr_tui.program.text import number_text

_NAME, _CAST = "lossy-cast", "convert_element_type"
_COUNTING = re.compile(r"_?arange|iota|broadcasted_iota|indices")
_KEEP_NUMBERS = {*walking.MOVES, _CAST, "slice", "dynamic_slice", "round", "floor", "concatenate"}


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    for equation, count in _of_ranges(lens).items():
        dtype = flat.aval(flat.results_of(equation)[0]).dtype
        exact = 2 ** (significant_bits(dtype) or 0)
        message = (
            f"{dtype} holds every whole number only up to {exact:,}, and these go up to "
            f"{count - 1:,}. So neighbours become equal."
        )
        yield Finding(frame_of(flat, equation), message, [equation])
    for finding in watches.findings_of(_NAME, lens):
        use = _exact_use(flat, Equation(finding.items[0]))
        related = related_to(flat, use, "every digit is needed here")
        related = [it for it in related if finding.frame and it.frame.line != finding.frame.line]
        yield Finding(finding.frame, finding.message, finding.items, related)


def _narrowing_casts(lens: Lens) -> Iterator[tuple[Equation, int]]:
    """Each with the significant bits of its result."""
    flat = lens.flat
    for equation in walking.equations_of(flat, [_CAST]):
        source = flat.aval(flat.operands_of(equation)[0]).dtype
        bits = significant_bits(flat.aval(flat.results_of(equation)[0]).dtype)
        had = integer_bits(source) or significant_bits(source)
        is_narrowing = bits and had and bits < had and not flat.is_backward(equation)
        if bits and is_narrowing and lens.dead.live[equation]:
            yield equation, bits


def _of_ranges(lens: Lens) -> dict[Equation, int]:
    """Where the numbers are those of an `arange`, so that no run is needed. With their count."""
    flat, counts = lens.flat, {}
    for iota in walking.equations_of(flat, ["iota"]):
        shape = walking.shape_of(flat, flat.results_of(iota)[0])
        size = shape[walking.integers(flat, iota, "dimension")[0]]
        if (
            isinstance(size, int)
            and size > 2
            and _COUNTING.fullmatch(walking.function_called(flat, iota))
        ):
            counts[iota] = size
    found = {}
    for iota, size in counts.items():
        values = walking.walked_on(
            flat,
            flat.results_of(iota)[0],
            lambda it, _: walking.primitive(flat, it) in {*walking.MOVES, _CAST},
        )[0]
        for value in values:
            bits, maker = significant_bits(flat.aval(value).dtype), flat.definers[value]
            if bits and size - 1 > 2**bits and lens.dead.live[maker]:
                found[maker] = size
                break
    return found


def _exact_use(flat: Flat, cast: Equation) -> Equation | None:
    """A reader that shows them to be ids or positions. A count that scales a mean is neither."""

    def is_float(equation: Equation) -> bool:
        return significant_bits(flat.aval(flat.results_of(equation)[0]).dtype) is not None

    def keeps(reader: Equation, position: int) -> bool:
        return walking.primitive(flat, reader) in _KEEP_NUMBERS and is_float(reader)

    def scales(reader: Equation, position: int) -> bool:
        is_product = walking.primitive(flat, reader) in ("mul", "div", "add", "dot_general")
        is_outer = not (flat.operation(reader).contraction or (0, ()))[1]
        return keeps(reader, position) or (is_product and is_outer)

    result = flat.results_of(cast)[0]
    for reader, _ in walking.walked_on(flat, result, keeps)[1]:
        name = walking.primitive(flat, reader)
        is_integer = name == _CAST and integer_bits(flat.aval(flat.results_of(reader)[0]).dtype)
        is_with_array = all(walking.number_of(flat, it) is None for it in flat.operands_of(reader))
        if is_integer or (name in ("eq", "ne") and is_with_array):
            return reader
    ends = (reader for reader, _ in walking.walked_on(flat, result, scales)[1])
    return next((it for it in ends if walking.primitive(flat, it) in ("sin", "cos")), None)


def rule(lens: Lens) -> Iterator[Watch]:
    flat, known = lens.flat, _of_ranges(lens)
    for equation, bits in _narrowing_casts(lens):
        if equation not in known and _exact_use(flat, equation) is not None:
            dtype = str(flat.aval(flat.results_of(equation)[0]).dtype)
            yield Watch(equation, [0], partial(_is_lost, bits), partial(_example, dtype), True)


def _is_lost(bits: int, xp: Any, seen: Seen) -> Any:
    """By arithmetic, since XLA may leave out a cast to a narrow float and back."""
    numbers = seen.operands[0]
    if numbers.dtype.kind in "iu":
        size = abs(numbers)
        lowest_bit = xp.where(size == 0, 1, size & (~size + 1)).astype(size.dtype)
        return size // lowest_bit >= 2**bits
    numbers = numbers.astype("float32") if numbers.dtype.itemsize < 4 else numbers
    digits = xp.frexp(numbers)[0] * 2.0**bits
    return (digits != xp.round(digits)) & xp.all(numbers == xp.round(numbers))


def _example(dtype: str, xp: Any, seen: Seen, element: tuple[int, ...]) -> str:
    before, after = int(seen.operands[0][element]), float(seen.result[element])
    return f"{number_text(before)} became {number_text(after, 10)} in {dtype}"


CHECK = Check(
    "wrong",
    "Integers, positions or ids pass through a float that cannot hold them.",
    "bf16 holds every whole number only up to 256, f16 up to 2,048 and f32 up to 16,777,216. "
    "For an arange that is seen in the structure. Other numbers count if a run shows that they "
    "change, and they then become integers again, are tested for equality, or go into sin or cos.",
    "Keep them as integers, or compute with them in f32 and cast the result.",
    wrong="""
    def f(x):
        positions = jnp.arange(len(x)).astype(x.dtype)
        return x * jnp.cos(positions)
    f_args = (jnp.ones(1024, jnp.bfloat16),)
    """,
    right="""
    def f(x):
        positions = jnp.arange(len(x)).astype(jnp.float32)
        return x * jnp.cos(positions).astype(x.dtype)
    f_args = (jnp.ones(1024, jnp.bfloat16),)
    """,
    find=find,
    needs=faults.KIND,
    also_without_answer=True,
    unsure=partial(watches.unsure, _NAME),
    relies_on=("dead code",),
    yields_to=("integer-overflow",),
    rule=rule,
)
