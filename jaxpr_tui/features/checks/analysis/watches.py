"""How a check says what to test in a run, and how it reads what the run has found.

The functions of a `Watch` take `xp`: NumPy for an equation that is stepped, and `jax.numpy` for one
that runs compiled.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Finding, frame_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.features.checks.record.faults import Fault, Faults

# These lose no element of what they are given, so that nothing can be masked in them.
_KEEPING = {
    *walking.MOVES,
    *("add", "sub", "neg", "div", "exp", "log", "tanh", "sin", "cos", "sqrt", "integer_pow"),
    *("reduce_sum", "convert_element_type", "concatenate"),
}
_INDEXING = ("gather", "dynamic_slice")


class Seen(NamedTuple):
    """One application of a watched equation."""

    params: Mapping[str, Any]  # JAX's own.
    shapes: Sequence[tuple[int, ...]]  # Of its operands.
    operands: Sequence[Any]  # None for one that the watch does not read.
    result: Any


class Watch(NamedTuple):
    equation: Equation
    reads: Sequence[int]  # The positions of operands.
    test: Callable[[Any, Seen], Any]  # To a mask of what is at fault.
    describe: Callable[[Any, Seen, tuple[int, ...]], str]  # One element of that mask.
    reads_result: bool = False
    # To learn whether a fault does harm, the program is run again with its result disturbed.
    # This gives the mask for that result, if it is not the mask of the faults itself.
    spread: Callable[[Any, Seen, Any], Any] | None = None
    # Or this gives other operands, by their positions, for which the result is disturbed.
    alter: Callable[[Any, Seen, Any], Mapping[int, Any]] | None = None
    # Whether it only counts elements: a sample of them will do, and the harm is not in doubt.
    is_statistical: bool = False
    is_counted: bool = True  # False for a step whose elements the user would not recognise.


Rule = Callable[[Lens], Iterable[Watch]]


def disturbed(xp: Any, array: Any, mask: Any) -> Any:
    """With other numbers, finite and far from its own, where the mask is set."""
    if array.dtype.kind == "b":
        return array ^ mask
    if array.dtype.kind in "iu":  # Not the other sign alone, which a second product would undo.
        return xp.where(mask, ~(array // 4), array)
    one = xp.ones((), array.dtype)
    other = xp.where(xp.isfinite(array), array + abs(array).astype(array.dtype) + one, one)
    return xp.where(mask, other, array)


def surely_arrives(flat: Flat, equation: Equation) -> bool:
    """Whether its result gets to an output by a way on which nothing could mask it."""

    def passes(reader: Equation, position: int) -> bool:
        name = walking.primitive(flat, reader)
        is_normalising = name == "select_n" and "getitem" in walking.function_called(flat, reader)
        return name in _KEEPING or is_normalising or (name in _INDEXING and position > 0)

    values = walking.walked_on(flat, flat.results_of(equation)[0], passes)[0]
    sites = {flat.site_of_value(form) for it in values for form in walking.forms_of(flat, it)}
    is_plain = all(site.call is None or site.call.kind == "call" for site in sites)
    return is_plain and any(walking.is_returned(flat, value) for value in values)


# Reading the record


def record_of(lens: Lens) -> Faults:
    record: Faults = lens.attachments[faults.KIND]
    return record


def faults_of(lens: Lens, check: str) -> Iterator[tuple[Equation, Fault]]:
    if faults.KIND in lens.attachments:
        equations = lens.flat.equations_at(*record_of(lens).paths)
        for fault in record_of(lens).faults:
            if fault.check == check and (equation := equations[fault.path]) is not None:
                yield equation, fault


def findings_of(check: str, lens: Lens) -> Iterator[Finding]:
    uncounted = set()
    for equation, fault in faults_of(lens, check):
        if not fault.out_of:
            if lens.flat.source(equation) in uncounted:
                continue
            uncounted.add(lens.flat.source(equation))
        parts = [fault.example]
        if fault.out_of > 1:
            parts.append(f"for {fault.elements:,} of {fault.out_of:,}")
        if fault.iterations:
            parts.append(f"first in iteration {', '.join(f'{it:,}' for it in fault.iterations)}")
        if fault.call and fault.call > 1:
            parts.append(f"in call {fault.call:,}")
        yield Finding(frame_of(lens.flat, equation), f"{', '.join(parts)}.", [equation])


def unsure(check: str, lens: Lens) -> str:
    return next((why for name, why in record_of(lens).unsure if name == check), "")
