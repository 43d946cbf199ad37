"""What is usually a mistake in a large program. Each threshold lets a healthy model pass."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.constants import constant_equations
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.parameters import elements
from jaxpr_tui.analysis.reports import casts, consts, flops, gradients
from jaxpr_tui.analysis.reports.table import ReportRow, grouped, row_of
from jaxpr_tui.program import primitives
from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.text import counted, size_text

_MOST_OF_A_KIND = 3
_LARGE_CONST = 1 << 20  # Bytes.
_MANY_TRIPS = 40  # More than most models have layers.
_MANY_FLOPS = 10**7
_HEAVY = re.compile(r"reduce_window.*|select_and_scatter.*|sort|top_k|cum\w+|scatter.*")
_FREE = {"broadcast_in_dim", "iota", "reshape", "squeeze", "convert_element_type", "transpose"}
_HEAVY_ELEMENTS, _LIGHT_ELEMENTS = 10**5, 3 * 10**7


def findings(lens: Lens) -> Iterator[ReportRow]:
    for label, find in {
        "no gradient": _cut_gradients,
        "promotion": _promotions,
        "callback in a loop": _callbacks_in_loops,
        "large const": _large_consts,
        "constant work": _constant_work,
        "unrolled loop": _unrolled_loops,
    }.items():
        rows = find(lens)
        if len(rows) > _MOST_OF_A_KIND:
            more = counted(len(rows) - _MOST_OF_A_KIND, "other place")
            rows[_MOST_OF_A_KIND - 1].advice = f"The same is found in {more}."
        for row in rows[:_MOST_OF_A_KIND]:
            row.label, row.fields = label, {"finding": label, "why": row.note}
            yield row


def _cut_gradients(lens: Lens) -> list[ReportRow]:
    groups = grouped(
        gradients.gradients(lens).rows, lambda r: (r.source, str(r.fields["primitive"]))
    )
    for first, *others in groups.values():
        first.items = [*first.items, *(row.items[0] for row in others)]
        first.note += f", like {counted(len(others), 'other input')}" if others else ""
    return [group[0] for group in groups.values()]


def _promotions(lens: Lens) -> list[ReportRow]:
    """A mask or an index that becomes a float is no news, and neither is a scalar."""
    flat = lens.flat

    def has_array(row: ReportRow) -> bool:
        operands = (atom for item in row.items for atom in flat.operands_of(Equation(item)))
        return any(flat.aval(atom).shape for atom in operands)

    return [
        row
        for row in casts.casts(lens).rows
        if casts.is_own_promotion(row) and "f" in str(row.fields["from"]) and has_array(row)
    ]


def _by_line(lens: Lens, equations: Sequence[Equation], note: str) -> list[ReportRow]:
    rows = [row_of(lens, group, None) for group in grouped(equations, lens.flat.source).values()]
    for row in rows:
        row.note = f"{lens.flat.operation(Equation(row.items[0])).primitive} {note}"
    return rows


def _callbacks_in_loops(lens: Lens) -> list[ReportRow]:
    flat = lens.flat
    is_callback = bytes(primitives.is_callback(it.primitive) for it in flat.program.operations)
    found = masks.both(
        masks.looked_up(is_callback, flat.operations), lens.shown[: flat.equation_count]
    )

    def is_in_loop(equation: Equation) -> bool:
        """One that a branch guards may well be rare."""
        kinds = (site.call.kind for site in flat.enclosing(flat.site_of(equation)) if site.call)
        return next((kind for kind in kinds if kind != "call"), "") in ("loop", "predicate")

    callbacks = (flat.all_equations[number] for number in masks.members(found))
    return _by_line(lens, list(filter(is_in_loop, callbacks)), "calls Python on every trip")


def _large_consts(lens: Lens) -> list[ReportRow]:
    rows = [row for row in consts.consts(lens).rows if (row.weight or 0) >= _LARGE_CONST]
    for row in rows:
        row.note += f", {size_text(row.weight)}, is captured and not an argument"
    return rows


def _constant_work(lens: Lens) -> list[ReportRow]:
    flat, costs = lens.flat, flops.costs(lens)
    largest = max((elements(aval) or 0 for aval in flat.program.avals), default=0)
    if largest < _HEAVY_ELEMENTS and max(filter(None, costs.values()), default=0) < _MANY_FLOPS:
        return []

    def is_large(equation: Equation) -> bool:
        name = flat.operation(equation).primitive
        if name in _FREE or equation in flat.bodies_of or not lens.dead.live[equation]:
            return False
        size = max((elements(flat.aval(it)) or 0 for it in flat.results_of(equation)), default=0)
        is_heavy = _HEAVY.fullmatch(name) or primitives.is_decomposition(name)
        limit = _HEAVY_ELEMENTS if is_heavy else _LIGHT_ELEMENTS
        return size >= limit or (costs.get(equation) or 0) >= _MANY_FLOPS

    found = masks.both(
        constant_equations(flat, on_every_trip=True), lens.shown[: flat.equation_count]
    )
    constants = (flat.all_equations[number] for number in masks.members(found))
    # The backward pass begins with a constant, the gradient of the loss.
    large = [it for it in constants if not flat.is_backward(it) and is_large(it)]
    return _by_line(lens, large, "depends on no input, and can slow the compile")


def _unrolled_loops(lens: Lens) -> list[ReportRow]:
    flat, program = lens.flat, lens.flat.program
    parents, lines = program.turn_parents, program.turn_lines
    trips = Counter(pair for pair in zip(paced(parents), lines, strict=True) if pair[1])
    # For each turn, the outermost long loop around it, as its caller's turn and its line.
    loops: list[tuple[int, int] | None] = []
    for pair in zip(parents, lines, strict=True):
        around = loops[pair[0]] if loops else None
        loops.append(around or (pair if trips.get(pair, 0) > _MANY_TRIPS else None))
    members: dict[tuple[int, int], list[Equation]] = {}
    for site in flat.sites if any(loops) else ():
        for equation, turn in zip(site.equations, site.body.turns, strict=False):
            if (loop := loops[turn]) and lens.shown[equation]:
                members.setdefault(loop, []).append(equation)
    rows: dict[str | None, ReportRow] = {}
    for (turn, line), equations in sorted(members.items(), key=lambda pair: -len(pair[1])):
        row = row_of(lens, equations, None)
        row.count = 1
        row.note = f"{trips[turn, line]:,} trips make {counted(len(equations), 'equation')}"
        row.note += "; a scan traces one trip"
        if frame := _frame_of_turn(lens, equations[0], turn):
            row.frame = frame._replace(line=line, end_line=line)
            row.source = f"{short_path(program.files[frame.file].path)}:{line}"
        rows.setdefault(row.source, row)
    return list(rows.values())


def _frame_of_turn(lens: Lens, equation: Equation, turn: int) -> Frame | None:
    flat, program, calls = lens.flat, lens.flat.program, 0
    while turn:
        if not program.turn_lines[turn]:
            calls += 1
        turn = program.turn_parents[turn]
    stack = program.stacks[flat.site_of(equation).body.stacks[flat.local(equation)]]
    own = list(filter(flat.provenance.is_users, (program.frames[it] for it in stack.frames)))
    return own[-calls] if 0 < calls <= len(own) else None
