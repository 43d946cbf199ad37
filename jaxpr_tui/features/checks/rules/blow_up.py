"""A value that is far larger than all that goes into the program and comes out of it."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, Related, frame_of
from jaxpr_tui.analysis.constants import constant_equations
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Value
from jaxpr_tui.program.text import size_text

_LARGE, _FAR = 64 << 20, 16  # Bytes, and times the inputs and outputs.
_UNDER_VMAP = "Map over a part of the batch at a time, with jax.lax.map and its batch_size."
_FOR_GRAD = "Put jax.checkpoint on the body, so that the backward pass computes it again."


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    consts = [it for site in flat.sites for it in site.consts]
    ends = [*consts, *flat.top.inputs, *(flat.outputs[it] for it in flat.top.outputs)]
    passing = max(sum(flat.aval(it).nbytes or 0 for it in ends), 1)
    least = max(_LARGE, _FAR * passing)
    is_large = bytes((aval.nbytes or 0) >= least for aval in flat.program.avals)
    if 1 not in is_large:
        return
    is_constant = constant_equations(flat)  # XLA fuses a mask into its reader.
    for number in masks.members(masks.looked_up(is_large, flat.avals)):
        value = flat.all_values[number]
        maker = walking.maker_of(flat, value)
        if maker is None or is_constant[maker] or not lens.dead.live[flat.item_of_value(value)]:
            continue
        if _makes_it_large(flat, maker, value, least):
            yield _finding(flat, maker, value, passing)


def _makes_it_large(flat: Flat, maker: Equation, value: Value, least: int) -> bool:
    """Whatever is computed from a large value only inherits its size."""
    name = walking.primitive(flat, maker)
    if name in walking.MOVES or (maker in flat.bodies_of and name != "scan"):
        return False
    operands = (
        it
        for atom in flat.operands_of(maker)
        for it in walking.sources_of(flat, atom, walking.MOVES)
    )
    sources = [
        it
        for it in operands
        if (other := walking.maker_of(flat, it)) is None or walking.primitive(flat, other) != "iota"
    ]
    return all((flat.aval(it).nbytes or 0) < least for it in sources)


def _finding(flat: Flat, maker: Equation, value: Value, passing: int) -> Finding:
    aval, site = flat.aval(value), flat.site_of_value(value)
    message = (
        f"{aval.text} takes {size_text(aval.nbytes)}, {(aval.nbytes or 0) // passing:,} times all "
        "the inputs and outputs together."
    )
    frame, scope = frame_of(flat, maker), flat.provenance.scopes[flat.scopes[maker]]
    if walking.primitive(flat, maker) == "scan" and scope.is_forward:
        return Finding(
            frame, f"{message} grad keeps it from every iteration.", [maker], remedy=_FOR_GRAD
        )
    layers = flat.program.tracer_stacks[site.body.tracers[value - site.first_value]]
    mapping = next((it for it in layers if it.detail.startswith("axis")), None)
    if mapping is None and "vmap(" not in scope.text:
        return Finding(frame, message, [maker])
    written = f" Its line makes {layers[0].aval}, and" if mapping else ""
    message += (
        f"{written or ' A'} {mapping.transform if mapping else 'vmap'} makes that for every member."
    )
    callers = list(filter(flat.provenance.is_users, flat.provenance.frames(flat.stacks[maker])))[
        1:2
    ]
    related = [Related(caller, "it is called from here") for caller in callers]
    return Finding(frame, message, [maker], related, _UNDER_VMAP)


CHECK = Check(
    "slow",
    "A value takes 64 MiB or more, and 16 times all the inputs and outputs together.",
    "The finding is at the line that first makes it so large, and names the vmap or the grad if "
    "one of those has done that. XLA may fuse it away, which the buffers report shows.",
    "Write it as a product, or work through it in pieces with jax.lax.map.",
    wrong="""
    def f(x):
        return ((x[:, None] - x) ** 2).sum(-1).min()
    f_args = (jax.ShapeDtypeStruct((1000, 64), jnp.float32),)
    """,
    right="""
    def f(x):
        squares = (x**2).sum(-1)
        return (squares[:, None] + squares - 2 * x @ x.T).min()
    f_args = (jax.ShapeDtypeStruct((1000, 64), jnp.float32),)
    """,
    find=find,
    is_for_text=True,
)
