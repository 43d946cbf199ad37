"""A carry that is updated in place, and that XLA copies in every iteration all the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Value
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.features.compiler.analysis.compiled import compiled
from jaxpr_tui.features.compiler.record import hlo
from jaxpr_tui.program.text import size_text
from jaxpr_tui.xla import shapes

_LARGE = 64 << 10  # Bytes.
_UPDATES = {
    "dynamic_update_slice",
    *(f"scatter{it}" for it in ("", "-add", "-mul", "-min", "-max")),
}


def _updated_carries(lens: Lens) -> list[tuple[Equation, Value, Equation]]:
    """Each loop, its large carry, and the equation that writes a part of that."""
    flat, found = lens.flat, []
    for loop in walking.equations_of(flat, ["scan", "while"]):
        site = flat.bodies_of[loop][-1]
        for carry in site.inputs if lens.dead.live[loop] and not flat.is_backward(loop) else ():
            if flow.role(flat, carry) == "carry" and (flat.aval(carry).nbytes or 0) >= _LARGE:
                writers = (it for it, position in _readers(flat, carry) if position == 0)
                update = next(
                    (it for it in writers if walking.primitive(flat, it) in _UPDATES), None
                )
                found += [] if update is None else [(loop, carry, update)]
    return found


def _readers(flat: Flat, carry: Value) -> list[tuple[Equation, int]]:
    return sorted(walking.readers_of(flat, carry))


def find(lens: Lens) -> Iterator[Finding]:
    flat, copies = lens.flat, _copies(lens)
    for loop, carry, update in _updated_carries(lens):
        aval = flat.aval(carry)
        if not (count := copies[loop, aval.shape]):
            continue
        before = Dependencies(flat).backward(flat.results_of(update)[0]).items
        others = [it for it, _ in _readers(flat, carry) if it != update and lens.dead.live[it]]
        read = next((it for it in others if not before[it]), next(iter(others), None))
        number = "a copy" if count == 1 else f"{count} copies"
        cost = f"{number} of {aval.text}, {size_text(aval.nbytes)}"
        if read is None:
            yield Finding(
                frame_of(flat, update), f"XLA makes {cost}, in every iteration.", [update]
            )
        else:
            message = (
                "This reads the old carry beside its update, so XLA makes "
                f"{cost}, in every iteration."
            )
            related = related_to(flat, update, "it is updated here")
            yield Finding(frame_of(flat, read), message, [read], related)


def _copies(lens: Lens) -> Counter[tuple[Equation, object]]:
    """By loop and shape, those that stand in its body."""
    found, counts = compiled(lens), Counter[tuple[Equation, object]]()
    for row, parent in enumerate(found.record.parents):
        if parent == hlo.NONE or found.opcode(row) != "copy":
            continue
        arrays = shapes.arrays_in(found.brief(row)[1])
        while parent != hlo.NONE and found.opcode(parent) != "while":
            parent = (
                found.record.parents[parent] if found.opcode(parent) != "conditional" else hlo.NONE
            )
        for loop in found.equations_of(parent)[:1] if parent != hlo.NONE and arrays else ():
            counts[loop, arrays[0].shape] += 1
    return counts


CHECK = Check(
    "slow",
    "A loop updates a part of a carry of 64 KiB or more, and XLA copies all of "
    "it in every iteration.",
    "XLA writes in place only if nothing needs the old carry any more. A read that the update does "
    "not depend on may come after the write, and so forces the copy. The finding is at that read.",
    "Read it from the updated array, or in the iteration before, or let the "
    "update depend on the read.",
    wrong="""
    def take(queue, i):
        updated = queue.at[i].set(0)
        return updated, queue[updated[i + 1].astype(int)]
    f = lambda queue: jax.lax.scan(take, queue, jnp.arange(100))
    f_args = (jnp.arange(100_000.0),)
    """,
    right="""
    def take(queue, i):
        updated = queue.at[i].set(0)
        return updated, updated[updated[i + 1].astype(int)]
    f = lambda queue: jax.lax.scan(take, queue, jnp.arange(100))
    f_args = (jnp.arange(100_000.0),)
    """,
    find=find,
    needs=hlo.KIND,
    applies=_updated_carries,
)
