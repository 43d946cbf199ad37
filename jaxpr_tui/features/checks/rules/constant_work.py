"""Heavy work that depends on no input, which XLA may do while it compiles."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of
from jaxpr_tui.analysis.constants import constant_equations
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.parameters import elements
from jaxpr_tui.analysis.reports import flops
from jaxpr_tui.program.primitives import is_decomposition

_MANY_FLOPS = 10**7
_HEAVY = re.compile(r"reduce_window.*|select_and_scatter.*|sort|top_k|cum\w+|scatter.*")
_HEAVY_ELEMENTS, _LIGHT_ELEMENTS = 10**5, 3 * 10**7


def find(lens: Lens) -> Iterator[Finding]:
    flat, costs = lens.flat, flops.costs(lens)
    largest = max((elements(aval) or 0 for aval in flat.program.avals), default=0)
    if largest < _HEAVY_ELEMENTS and max(filter(None, costs.values()), default=0) < _MANY_FLOPS:
        return
    for number in masks.members(constant_equations(flat, on_every_trip=True)):
        equation = flat.all_equations[number]
        # The backward pass begins with a constant, the gradient of the loss.
        if equation in flat.bodies_of or not lens.dead.live[equation] or flat.is_backward(equation):
            continue
        if _is_large(flat, equation, costs):
            name, aval = walking.primitive(flat, equation), flat.aval(flat.results_of(equation)[0])
            message = f"This {name} makes {aval.text} from no input, and can slow the compile."
            yield Finding(frame_of(flat, equation), message, [equation])


def _is_large(flat: Flat, equation: Equation, costs: Mapping[Equation, int | None]) -> bool:
    name = walking.primitive(flat, equation)
    size = max((elements(flat.aval(it)) or 0 for it in flat.results_of(equation)), default=0)
    if _HEAVY.fullmatch(name) or is_decomposition(name):
        return size >= _HEAVY_ELEMENTS
    if size >= _LIGHT_ELEMENTS and name not in {*walking.MOVES, "convert_element_type"}:
        # XLA fuses what comes from an iota or a broadcast, such as a mask, into its reader.
        sources = (
            it for atom in flat.operands_of(equation) for it in walking.origins_of(flat, atom)
        )
        consts = [it for it in sources if it >= 0 and walking.maker_of(flat, it) is None]
        if any((elements(flat.aval(it)) or 0) >= _LIGHT_ELEMENTS for it in consts):
            return True
    return (costs.get(equation) or 0) >= _MANY_FLOPS


CHECK = Check(
    "slow",
    "Heavy work depends on no input and on no carry.",
    "XLA may work it out while it compiles, slowly and on one core. It counts from 10 MFLOP on, "
    "from 100,000 elements for a sort, a window, a cumulative sum, a scatter or a decomposition, "
    "and from 30 million for other work on a captured array. XLA fuses a mask, so that passes.",
    "Compute it once outside the function, and pass it as an argument.",
    wrong="""
    def f(x):
        return x + jnp.sort(jnp.sin(jnp.arange(200_000.0)))[0]
    f_args = (1.0,)
    """,
    right="""
    def f(x, least):
        return x + least
    f_args = (1.0, np.sin(np.arange(200_000.0)).min())
    """,
    find=find,
)
