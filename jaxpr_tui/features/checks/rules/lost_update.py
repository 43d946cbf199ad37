"""An update that is too small to change what it is added to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from jaxpr_tui.analysis import flow, names
from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of
from jaxpr_tui.analysis.flat import Flat, product
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, Value, as_value
from jaxpr_tui.analysis.parameters import elements
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.analysis.watches import Seen, Watch
from jaxpr_tui.features.checks.record import faults
from jaxpr_tui.program.number_types import significant_bits
from jaxpr_tui.program.text import number_text

_NAME = "lost-update"
_MOST = 2 / 3  # Of the elements of all the updates on one line.
_WIDE = 24  # Bits. A wide update that is lost belongs to an iteration that has converged.
_EPSILON = 1e-4  # A smaller constant guards against zero, and is meant to be lost elsewhere.
_MASK = -1e4  # At or below it, a number is there to swallow.
_PASSING = {"convert_element_type", "select_n", "sharding_constraint", "reshard", "copy"}


def find(lens: Lens) -> Iterator[Finding]:
    flat, sizes, lost = lens.flat, Counter[object](), Counter[object]()
    found = list(watches.faults_of(lens, _NAME))
    for watch in rule(lens) if found else ():
        sizes[flat.source(watch.equation)] += _elements_in_all(flat, watch.equation) or 0
    for equation, fault in found:
        lost[flat.source(equation)] += fault.total
    for equation, fault in found:
        line = flat.source(equation)
        if (share := min(lost[line] / max(sizes[line], 1), 1)) > _MOST:
            message = (
                f"{fault.example}. That happens in {share:.0%} of the "
                f"{sizes[line]:,} sums on this line."
            )
            yield Finding(frame_of(flat, equation), message, [equation])


def _elements_in_all(flat: Flat, equation: Equation) -> int | None:
    """Over all iterations and shards. None inside a `while`, which may be meant to converge."""
    site = flat.site_of(equation)
    count = product(elements(flat.aval(flat.results_of(equation)[0])), site.shards)
    for around in flat.enclosing(site):
        count = product(count, around.call.trips if around.call else 1)
    return count


def rule(lens: Lens) -> Iterator[Watch]:
    flat = lens.flat
    for equation in walking.equations_of(flat, ["add", "sub"]):
        operands, name = flat.operands_of(equation), walking.primitive(flat, equation)
        if not significant_bits(flat.aval(flat.results_of(equation)[0]).dtype):
            continue
        for large in (0, 1) if name == "add" else (0,):
            state = _state_behind(flat, operands[large])
            bits = None if state is None else significant_bits(flat.aval(state).dtype)
            if state is None or bits is None or not lens.dead.live[equation]:
                continue
            step = walking.number_of(flat, operands[1 - large])
            if bits >= _WIDE if step is None else abs(step) < _EPSILON:
                continue
            if _becomes(flat, equation, state) and _elements_in_all(flat, equation):
                describe = partial(_example, large, str(flat.aval(state).dtype))
                test = partial(_is_swallowed, large, bits)
                yield Watch(equation, [0, 1], test, describe, is_statistical=True)
                break


def _state_behind(flat: Flat, atom: Atom) -> Value | None:
    """The input or the carry that it is, perhaps in another dtype."""
    value = as_value(atom)
    while value is not None:
        value = names.passed_in(flat, value)
        if not names.only_passes_on(flat, value):
            is_state = value in flat.top.inputs or (
                flat.is_binder(value) and flow.role(flat, value) == "carry"
            )
            return value if is_state and flat.aval(value).shape == flat.aval(atom).shape else None
        value = as_value(flat.operands_of(flat.definers[value])[0])
    return None


def _becomes(flat: Flat, equation: Equation, state: Value) -> bool:
    """Whether the sum takes the place of that state."""
    result, wanted = flat.results_of(equation)[0], flat.aval(state)
    values = walking.walked_on(flat, result, lambda it, _: walking.primitive(flat, it) in _PASSING)[
        0
    ]
    alike = [it for it in values if flat.aval(it).text == wanted.text]
    if state in flat.top.inputs:
        return any(walking.is_returned(flat, value) for value in alike)
    return any(state in walking.forms_of(flat, value) for value in alike)


def _is_swallowed(large: int, bits: int, xp: Any, seen: Seen) -> Any:
    """By arithmetic, since the sum may be made in f32 and only then be rounded."""
    state, update = (
        it.astype("float32") if it.dtype.itemsize < 4 else it
        for it in (seen.operands[large], seen.operands[1 - large])
    )
    half_a_step = xp.ldexp(xp.ones_like(state), xp.frexp(state)[1] - bits - 1)
    is_number = xp.isfinite(state) & (state > _MASK) & (state != 0)
    return is_number & (update != 0) & (abs(update) <= half_a_step)


def _example(large: int, dtype: str, xp: Any, seen: Seen, element: tuple[int, ...]) -> str:
    numbers = [number_text(float(it[element])) for it in xp.broadcast_arrays(*seen.operands)]
    return f"An update of {numbers[1 - large]} leaves {numbers[large]} as it is in {dtype}"


CHECK = Check(
    "wrong",
    "A sum swallows its small operand in most elements, as a bf16 weight does its update.",
    "bf16 has 8 significant bits, so an update below about 1/256 of the weight changes nothing. "
    "This looks at sums that replace an input or a scan's carry, and reports a line on which more "
    "than two thirds are lost. In f32 and wider it looks only at constant steps, as of a counter.",
    "Keep the weights or the running total in f32, and cast a copy for the arithmetic.",
    wrong="""
    def f(w, gradient):
        return w - 1e-4 * gradient
    f_args = (jnp.ones(8, jnp.bfloat16), jnp.ones(8, jnp.bfloat16))
    """,
    right="""
    def f(w, gradient):
        return w - 1e-4 * gradient.astype(w.dtype)
    f_args = (jnp.ones(8, jnp.float32), jnp.ones(8, jnp.bfloat16))
    """,
    find=find,
    needs=faults.KIND,
    unsure=partial(watches.unsure, _NAME),
    relies_on=("dead code",),
    rule=rule,
)
