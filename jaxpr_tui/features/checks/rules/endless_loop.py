"""A `while` that cannot end. The interpreter notices it, and gives up the run."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.features.checks.analysis import watches
from jaxpr_tui.features.checks.record import faults

_BOTH_BRANCHES = (
    "Give the loop a harmless operand where its branch is not taken, as in where(ok, x, 1)."
)


def find(lens: Lens) -> Iterator[Finding]:
    flat, record = lens.flat, watches.record_of(lens)
    if record.endless is None or record.endless.is_dead:
        return
    if (loop := flat.equations_at(*record.paths)[record.endless.path]) is None:
        return
    when = record.endless.iteration
    message = "The predicate holds, and the carry that it depends on no longer changes"
    message += "." if when is None else f" by iteration {when:,}."
    select = _cond_made_a_select(flat, loop)
    related = related_to(flat, select, "under vmap this runs both branches for every member")
    yield Finding(frame_of(flat, loop), message, [loop], related, _BOTH_BRANCHES if related else "")


def _cond_made_a_select(flat: Flat, loop: Equation) -> Equation | None:
    selects = walking.equations_of(flat, ["select_n"])
    selects = [it for it in selects if walking.function_called(flat, it) in ("cond", "switch")]
    reached = Dependencies(flat).reached_from([loop]) if selects else b""
    # One select of the same `cond` has led the operands in.
    around = {walking.frames_of(flat, it) for it in selects if it < loop}
    return next(
        (it for it in selects if reached[it] and walking.frames_of(flat, it) in around), None
    )


def unsure(lens: Lens) -> str:
    record = watches.record_of(lens)
    is_reported = record.endless is not None and not record.endless.is_dead
    return "" if is_reported else watches.unsure("endless-loop", lens)


CHECK = Check(
    "wrong",
    "A while loop never ends, since its carry no longer changes.",
    "Only the part of the carry that the predicate depends on counts, so a counter beside it hides "
    "nothing. The loop is reported and not waited for, and a script is ended before that call. "
    "A loop that reads a Ref or calls back is not judged.",
    "Make sure that the body moves every input towards the end, or bound the iterations.",
    wrong="""
    def f(x):
        return jax.lax.while_loop(lambda x: x < 100, lambda x: x * 2, x)
    f_args = (jnp.array(0.0),)
    """,
    right="""
    def f(x):
        return jax.lax.while_loop(lambda x: (0 < x) & (x < 100), lambda x: x * 2, x)
    f_args = (jnp.array(0.0),)
    """,
    find=find,
    needs=faults.KIND,
    applies=lambda lens: walking.equations_of(lens.flat, ["while"]),
    unsure=unsure,
)
