"""Integer arithmetic, or a cast, whose result does not fit its dtype."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.analysis.watches import Seen, Watch
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.program import number_types
from jaxpr_tui.program.number_types import integer_bits, significant_bits

_NAME, _CAST = "integer-overflow", "convert_element_type"
_BITWISE = re.compile(r"xor|and|or|shift_\w+|bitcast_convert_type|random_\w+|threefry\w*")
_MODULAR = {*walking.MOVES, "add", "sub", "mul", "reduce_sum", _CAST}
# The arithmetic in these is JAX's own.
_NOT_ARITHMETIC = re.compile(r"getitem|_IndexUpdateRef|take|dynamic_|loop|scan|cond|switch|fold_in")
_JITTED_ARITHMETIC = re.compile(
    r"_?(cum(sum|prod)|cumulative_\w+|power|einsum|square|diff|outer|trace)"
)


def rule(lens: Lens) -> Iterator[Watch]:
    flat = lens.flat
    for equation in walking.equations_of(flat, number_types.CAN_WRAP):
        dtype = str(flat.aval(flat.results_of(equation)[0]).dtype)
        if not (integer_bits(dtype) and lens.dead.live[equation] and _may_wrap(flat, equation)):
            continue
        if _is_users_arithmetic(flat, equation) and not _is_a_hash(flat, equation):
            name, reads = walking.primitive(flat, equation), range(len(flat.operands_of(equation)))
            is_power = "pow" in walking.function_called(flat, equation) and name == "mul"
            describe = partial(_example, name, dtype, "In this power, " if is_power else "")
            yield Watch(
                equation,
                reads,
                partial(_has_wrapped, name),
                describe,
                True,
                is_counted=not is_power,
            )


def _may_wrap(flat: Flat, equation: Equation) -> bool:
    """Unsigned words of 32 bits are what hashes and generators are written in."""
    name = walking.primitive(flat, equation)
    source, target = (
        str(flat.aval(it[0]).dtype)
        for it in (flat.operands_of(equation), flat.results_of(equation))
    )
    had, has = integer_bits(source) or 0, integer_bits(target) or 0
    is_word = target.startswith("u") and has >= 32
    if name != _CAST:
        return had > 0 and (not is_word or name in ("sub", "neg")) and has < 2 * had + 16
    if significant_bits(source):
        return True
    changes_sign = source[0] != target[0] and (source[0] == "i" or had == has)
    return had > has or (had > 0 and changes_sign and has < 32)


def _is_users_arithmetic(flat: Flat, equation: Equation) -> bool:
    called = walking.function_called(flat, equation)
    if not walking.is_users(flat, equation) or _NOT_ARITHMETIC.search(called):
        return False
    holder = walking.call_of(flat, equation)
    return holder == equation or bool(_JITTED_ARITHMETIC.fullmatch(flat.operation(holder).summary))


def _is_a_hash(flat: Flat, equation: Equation) -> bool:
    """Whether its bits are mixed before or after it, or only its low bits are kept."""

    def is_bitwise(other: Equation | None) -> bool:
        if other is None or walking.frames_of(flat, other) == walking.frames_of(flat, equation):
            return False
        return bool(_BITWISE.fullmatch(walking.primitive(flat, other)))

    def keeps_low_bits(reader: Equation) -> bool:
        if walking.primitive(flat, reader) != "rem":
            return False
        modulus = int(
            walking.number_of(flat, flat.operands_of(walking.call_of(flat, reader))[-1]) or 0
        )
        return modulus > 0 and modulus & (modulus - 1) == 0

    sources = (
        it for atom in flat.operands_of(equation) for it in walking.sources_of(flat, atom, _MODULAR)
    )
    is_mixed = any(is_bitwise(walking.maker_of(flat, source)) for source in sources)
    ends = walking.walked_on(
        flat, flat.results_of(equation)[0], lambda it, _: walking.primitive(flat, it) in _MODULAR
    )[1]
    return is_mixed or any(is_bitwise(reader) or keeps_low_bits(reader) for reader, _ in ends)


def _has_wrapped(name: str, xp: Any, seen: Seen) -> Any:
    exact = number_types.unwrapped(xp, name, seen.params, seen.operands)
    if seen.operands[0].dtype.kind in "iu":
        return number_types.has_wrapped(exact, seen.result)
    limits = xp.iinfo(seen.result.dtype)  # From a float, XLA saturates.
    return xp.isfinite(exact) & ((exact < limits.min - 1.0) | (exact > limits.max + 1.0))


def _example(
    name: str, dtype: str, lead: str, xp: Any, seen: Seen, element: tuple[int, ...]
) -> str:
    exact = xp.asarray(number_types.unwrapped(xp, name, seen.params, seen.operands))[element]
    numbers = []
    if name in ("add", "sub", "mul", _CAST):
        whole = (xp.broadcast_to(operand, seen.result.shape) for operand in seen.operands)
        numbers = [
            it[element].item() if it.dtype.kind in "iu" else float(it[element]) for it in whole
        ]
    return lead + number_types.wrap_text(
        name, numbers, float(exact), int(seen.result[element]), dtype
    )


CHECK = Check(
    "wrong",
    "Integer arithmetic or a cast gives a number that its dtype cannot hold.",
    "JAX's integers have 32 bits by default, where NumPy's have 64 and Python's have no limit. "
    "Hashes and generators wrap on purpose, so sums and products in u32 pass, and so does all that "
    "is mixed by xor or a shift, or of which only the low bits are kept.",
    "Compute it in a float or a wider integer. 64 bits need jax_enable_x64.",
    wrong="""
    def f(places):
        return 1 / 64**places
    f_args = (jnp.arange(1, 7),)
    """,
    right="""
    def f(places):
        return 1 / 64.0**places
    f_args = (jnp.arange(1, 7),)
    """,
    find=partial(watches.findings_of, _NAME),
    needs=faults.KIND,
    unsure=partial(watches.unsure, _NAME),
    relies_on=("dead code",),
    rule=rule,
)
