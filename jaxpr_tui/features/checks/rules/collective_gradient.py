"""A gradient that a collective has multiplied by the number of devices."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation
from jaxpr_tui.analysis.slices import Dependencies

_SUMS = ("psum", "psum_invariant", "psum2")
_ALREADY_SUMMED = (
    "The gradient of a replicated input is summed over the devices already. Take this sum out."
)


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    sums = [
        it for it in walking.equations_of(flat, _SUMS) if lens.dead.live[it] and _over(flat, it)
    ]
    backward = [it for it in sums if flat.is_backward(it)]
    later = [it for it in sums if not flat.is_backward(it)]
    for equation in (it for it in backward if _sums_one_value(flat, it)):
        reached = Dependencies(flat).reached_from([equation])
        after = [it for it in later if reached[it] and _over(flat, it) == _over(flat, equation)]
        is_mean = walking.function_called(flat, equation) == "pmean"
        if not any(_is_a_mean(flat, it) for it in after) and (after or not is_mean):
            message = (
                "In the backward pass this becomes a sum of equal cotangents, so the gradient is "
                f"{_times(flat, equation)} too large"
                + ("." if after else ", and of one device's data.")
            )
            related = related_to(flat, after[0] if after else None, "the gradient is summed here")
            yield Finding(frame_of(flat, equation), message, [equation], related)
    for equation in later:
        sources = walking.sources_of(
            flat, flat.operands_of(equation)[0], {*walking.MOVES, "pbroadcast"}
        )
        first = walking.maker_of(flat, sources[0])
        if first is None or first not in backward or _is_a_mean(flat, equation):
            continue
        if _over(flat, first) == _over(flat, equation):
            times = _times(flat, equation)
            message = f"This sums a gradient a second time, so it is {times} too large."
            yield Finding(frame_of(flat, equation), message, [equation], remedy=_ALREADY_SUMMED)


def _over(flat: Flat, equation: Equation) -> list[str]:
    """Its named axes. There are none if they have only one device."""
    names = re.findall(r"[A-Za-z_]\w*", walking.param(flat, equation, "axes"))
    return [] if flat.site_of(equation).shards == 1 and flat.site_of(equation).call else names


def _times(flat: Flat, equation: Equation) -> str:
    placement = flat.aval(flat.results_of(equation)[0]).placement
    size = flat.site_of(equation).shards
    if placement and placement.mesh:
        size = placement.mesh.size_along(_over(flat, equation))
    return f"{size:,} times" if size and size > 1 else "as many times as there are devices"


def _sums_one_value(flat: Flat, equation: Equation) -> bool:
    """Whether its operand is the same on every device, and comes from a `grad` that runs there."""
    if walking.primitive(flat, equation) != "psum":  # The others know what varies, and are right.
        return False

    def earlier(maker: Equation) -> list[Atom] | None:
        name = walking.primitive(flat, maker)
        if name in _SUMS:
            return []
        is_outside = flat.site_of(maker).shards != flat.site_of(equation).shards
        return None if is_outside or name == "axis_index" else list(flat.operands_of(maker))

    sources = walking.walked_back(flat, flat.operands_of(equation)[0], earlier)
    return all(source < 0 for source in sources) and not _comes_from_outside(flat, equation)


def _comes_from_outside(flat: Flat, equation: Equation) -> bool:
    """A `shard_map` that is differentiated as a whole divides its cotangent itself."""
    holders = (site.holder for site in flat.enclosing(flat.site_of(equation)))
    return any(
        walking.primitive(flat, it) == "shard_map" and flat.is_backward(it) for it in holders
    )


def _is_a_mean(flat: Flat, equation: Equation) -> bool:
    readers = (
        reader for it in flat.results_of(equation) for reader, _ in walking.readers_of(flat, it)
    )
    return any(walking.primitive(flat, reader) == "div" for reader in readers)


CHECK = Check(
    "wrong",
    "A collective inside grad scales the gradient by the number of devices.",
    "Under pmap, or shard_map without check_vma, the transpose of a psum is a psum. So a loss that "
    "is summed over the devices is right, and its gradient is not, unless a pmean of the gradient "
    "follows. With check_vma, the fault is a psum of a gradient that JAX has summed already.",
    "Differentiate each device's own loss, and then apply the psum to the "
    "loss and to the gradient.",
    wrong="""
    def loss(w, x):
        return jax.lax.psum(jnp.sum((x * w) ** 2), "devices")
    f = jax.pmap(jax.grad(loss), "devices")
    f_args = (jnp.ones(2), jnp.ones((2, 3)))
    """,
    right="""
    def loss(w, x):
        return jnp.sum((x * w) ** 2)
    f = jax.pmap(lambda w, x: jax.lax.psum(jax.grad(loss)(w, x), "devices"), "devices")
    f_args = (jnp.ones(2), jnp.ones((2, 3)))
    """,
    find=find,
    relies_on=("scopes", "dead code"),
)
