"""A long loop in Python, each iteration of which adds its equations to the program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.text import counted

_MANY = 40  # Iterations. Most models have fewer layers.
_FIRST = 6  # Equations of an iteration, by whose shapes it is told from another.
_OVER_AN_ARRAY = "Use JAX's own function on the whole array, such as jnp.sum for Python's sum."
_Loop = tuple[int, int]  # The turn of its caller, and its line.


def find(lens: Lens) -> Iterator[Finding]:
    written = list(_written_loops(lens.flat))
    yield from written
    inside = {item for finding in written for item in finding.items}
    yield from (it for it in _loops_over_arrays(lens.flat) if inside.isdisjoint(it.items))


def _written_loops(flat: Flat) -> Iterator[Finding]:
    parents, lines = flat.program.turn_parents, flat.program.turn_lines
    counts = Counter(pair for pair in zip(paced(parents), lines, strict=True) if pair[1])
    # For each turn, the iteration of the outermost long loop around it.
    iterations: list[int] = []
    for turn, pair in enumerate(zip(parents, lines, strict=True)):
        around = iterations[pair[0]] if iterations else 0
        iterations.append(around or (turn if counts.get(pair, 0) > _MANY else 0))
    members: dict[_Loop, dict[int, list[Equation]]] = {}
    for site in flat.sites if any(iterations) else ():
        for equation, turn in zip(paced(site.equations), site.body.turns, strict=False):
            if iteration := iterations[turn]:
                loop = members.setdefault((parents[iteration], lines[iteration]), {})
                loop.setdefault(iteration, []).append(equation)
    for (turn, line), loop in members.items():
        # A loop over a model's weights, each of another shape, could be no scan.
        kinds = Counter(_shapes(flat, equations) for equations in loop.values())
        if max(kinds.values()) > _MANY:
            items = [equation for equations in loop.values() for equation in equations]
            frame = _frame_of_turn(flat, items[0], turn)
            frame = frame._replace(line=line, end_line=line) if frame else frame_of(flat, items[0])
            message = f"{counts[turn, line]:,} iterations make {counted(len(items), 'equation')}."
            yield Finding(frame, message, items)


def _shapes(flat: Flat, equations: list[Equation]) -> tuple[int, ...]:
    return tuple(
        flat.avals[it] for equation in equations[:_FIRST] for it in flat.results_of(equation)
    )


def _frame_of_turn(flat: Flat, equation: Equation, turn: int) -> Frame | None:
    program, calls = flat.program, 0
    while turn:
        if not program.turn_lines[turn]:
            calls += 1
        turn = program.turn_parents[turn]
    frames = (program.frames[it] for it in walking.own_frames(flat, equation))
    own = list(filter(flat.provenance.is_users, frames))
    return own[-calls] if 0 < calls <= len(own) else None


def _loops_over_arrays(flat: Flat) -> Iterator[Finding]:
    """Such as the one inside Python's `sum`, which has no frame to show its iterations."""
    rows: dict[tuple[object, ...], list[Equation]] = {}
    for equation in walking.equations_of(flat, ["unstack", "squeeze"]):
        is_iterated = "iter" in flat.provenance.stacks[flat.stacks[equation]].api
        if is_iterated and walking.is_users(flat, equation) and not flat.is_backward(equation):
            key = (
                flat.site_numbers[equation],
                flat.stacks[equation],
                walking.turn_of(flat, equation),
            )
            rows.setdefault(key, []).append(equation)
    for equations in rows.values():
        taken = [value for equation in equations for value in flat.results_of(equation)]
        readers = dict.fromkeys(
            flat.readers[it] for value in taken for it in flat.reading_slots(value)
        )
        if len(readers) > _MANY:
            message = (
                f"Python goes through an array of {len(taken):,} rows, and "
                "makes an equation for each."
            )
            yield Finding(
                frame_of(flat, equations[0]),
                message,
                [*equations[:1], *readers],
                remedy=_OVER_AN_ARRAY,
            )


CHECK = Check(
    "slow",
    "A loop in Python makes the same equations in more than 40 iterations.",
    "The trace and the compile grow with every iteration. That includes a "
    "loop that you do not see, "
    "as in Python's sum of an array.",
    "Use jax.lax.scan, which traces one iteration.",
    wrong="""
    def f(x):
        return sum(x * x)
    f_args = (jnp.ones(100),)
    """,
    right="""
    def f(x):
        return jnp.sum(x * x)
    f_args = (jnp.ones(100),)
    """,
    find=find,
    relies_on=("names",),
)
