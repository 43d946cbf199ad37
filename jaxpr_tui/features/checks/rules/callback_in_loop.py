"""A loop that calls Python in every iteration."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.primitives import is_callback


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    names = {it.primitive for it in flat.program.operations if is_callback(it.primitive)}
    for equation in walking.equations_of(flat, names):
        sites = flat.enclosing(flat.site_of(equation))
        site = next((it for it in sites if it.call and it.call.kind != "call"), None)
        if (
            site
            and site.call
            and site.call.kind in ("loop", "predicate")
            and lens.dead.live[equation]
        ):
            trips = site.call.trips
            each = f"each of the {trips:,} iterations" if trips else "every iteration"
            message = f"{walking.primitive(flat, equation)} calls Python in {each}."
            related = related_to(flat, site.holder, "the loop is here")
            yield Finding(frame_of(flat, equation), message, [equation], related)


CHECK = Check(
    "slow",
    "A loop calls Python in every iteration.",
    "The device waits for the host each time. A callback behind a cond may "
    "well be rare, and passes.",
    "Return the values from the loop, or call back only now and then, behind a cond.",
    wrong="""
    def body(x, _):
        jax.debug.print("{}", x)
        return x + 1, None
    f, f_args = lambda x: jax.lax.scan(body, x, length=100)[0], (1.0,)
    """,
    right="""
    def body(x, _):
        return x + 1, x
    f, f_args = lambda x: jax.lax.scan(body, x, length=100), (1.0,)
    """,
    find=find,
    is_for_text=True,
    title="callback in a loop",
)
