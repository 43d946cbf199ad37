"""The differentiated inputs whose gradient is zero whatever their values, and why."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis import flow, masks
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.names import python_names
from jaxpr_tui.analysis.numbers import Equation, Slot, Value
from jaxpr_tui.analysis.parameters import differentiated
from jaxpr_tui.analysis.reports.table import Figure, Report, ReportRow
from jaxpr_tui.program.text import counted

CAVEAT = "A gradient can also be zero for its values, or by a custom rule: v shows that."
_NOT_RECORDED = "It has a backward pass, but which inputs that belongs to was not recorded."


def is_recorded(flat: Flat) -> bool:
    """A snapshot may be older than this record, and a jaxpr may come from elsewhere or a cache."""
    return bool(differentiated(flat, also_in_bodies=True)) or not any(
        it.backward for it in flat.program.scopes
    )


def gradients(lens: Lens) -> Report:
    flat = lens.flat
    asked = differentiated(flat, also_in_bodies=True)
    zero = {site.first_value + local for site in flat.sites for local in site.body.without_gradient}
    starts = {given: values[0] for given, values in asked.items() if zero.issuperset(values)}
    walk = _Walk(flat, list(starts.values()))
    rows = [_row(flat, given, walk.cuts.get(it), walk.reader(it)) for given, it in starts.items()]
    rows = [row for row in rows if lens.shown[row.items[0]]]
    is_known = is_recorded(flat)
    remark = f"{counted(len(asked), 'input')} {'is' if len(asked) == 1 else 'are'} differentiated."
    if not asked:
        remark = "No input goes through grad or vjp." if is_known else _NOT_RECORDED
    return Report(
        "Differentiated inputs whose gradient is zero by structure",
        rows,
        len(rows),
        lambda total: f"{counted(total or 0, 'input')} without a gradient",
        is_known,
        {"differentiated": len(asked)},
        remark,
        if_unknown=_NOT_RECORDED,
        doubts=[] if asked else [Doubt(remark, "Open the gradient: the train step, or -t grad.")],
    )


def _row(flat: Flat, given: Value, cut: Equation | None, reader: Equation | None) -> ReportRow:
    path = flat.path(given) or next(iter(python_names(flat, given)), flat.name(given))
    primitive = None if cut is None else flat.operation(cut).primitive
    fields: dict[str, Figure] = {"input": flat.path(given) or None, "primitive": primitive}
    place = reader if cut is None else cut
    if place is None:
        note = f"{path} is never read"
        item = flat.item_of_value(given) if flat.is_binder(given) else flat.definers[given]
        return ReportRow(None, [item], 1, None, fields, note, label="no gradient")
    why = (
        f"is cut by {primitive}" if primitive else "is read, but not for the differentiated result"
    )
    source, stack = flat.source(place), flat.stacks[place]
    return ReportRow(source, [place], 1, None, fields, f"{path} {why}", stack, label="no gradient")


class _Walk:
    """Follows tangents through the forward pass, to the equations that JAX saw drop them."""

    def __init__(self, flat: Flat, starts: list[Value]) -> None:
        self._flat = flat
        self._dropped = {site.first_value + it for site in flat.sites for it in site.body.cuts}
        scopes = flat.provenance.scopes
        # What JAX hoists out of a loop has no scope. An optimiser comes after all that has one.
        is_forward = bytes(scope.is_forward for scope in scopes)
        self._last = masks.looked_up(is_forward, flat.scopes).rfind(1) if starts else -1
        before, ends = self._forwards(starts)
        self.cuts: dict[Value, Equation] = {}  # The most telling one after each value.
        for end in sorted(ends, key=lambda value: self._rank(ends[value])):
            pending = list(before[end])
            while pending:
                if (value := pending.pop()) not in self.cuts:
                    self.cuts[value] = ends[end]
                    pending += before[value]

    def _forwards(
        self, starts: list[Value]
    ) -> tuple[dict[Value, list[Value]], dict[Value, Equation]]:
        """What leads to each value that is reached, and the cuts at which the way ends."""
        before: dict[Value, list[Value]] = {start: [] for start in starts}
        ends, pending = {}, list(starts)
        while pending:
            value = pending.pop()
            for following in self._after(value):
                if following not in before:
                    if (cut := self._cut_at(following)) is None:
                        pending.append(following)
                    else:
                        ends[following] = cut
                before.setdefault(following, []).append(value)
        return before, ends

    def _slots(self, value: Value) -> Iterator[Slot]:
        flat = self._flat
        for slot in flat.reading_slots(value):
            if flat.readers[slot] <= self._last and not flat.is_backward(flat.readers[slot]):
                yield slot

    def _after(self, value: Value) -> Iterator[Value]:
        flat = self._flat
        for slot in self._slots(value):
            yield from flow.fed_binders(flat, slot) or flat.results_of(flat.readers[slot])
        for output in flat.returned.get(value, ()):
            for destinations in flow.destinations(flat, output):
                yield from destinations

    def reader(self, value: Value) -> Equation | None:
        """The first of the forward pass. Passing it into a body is no reading."""
        flat, pending, readers = self._flat, [value], []
        while pending:
            for slot in self._slots(pending.pop()):
                binders = flow.fed_binders(flat, slot)
                pending += binders
                readers += [] if binders else [flat.readers[slot]]
        return min(readers, default=None)

    def _cut_at(self, value: Value) -> Equation | None:
        flat, definer = self._flat, self._flat.definers[value]
        if definer < 0:
            return None
        if value not in self._dropped and flat.operation(definer).primitive != "stop_gradient":
            return None
        inside = (flat.equation_at(origin.item) for origin in flow.origins(flat, value))
        return next((equation for equation in inside if equation is not None), definer)

    def _rank(self, cut: Equation) -> tuple[bool, bool, Equation]:
        """A comparison drops a tangent in healthy code too, and a holder hides the real cut."""
        flat = self._flat
        is_mask = all(flat.aval(result).dtype == "bool" for result in flat.results_of(cut))
        return is_mask, cut in flat.bodies_of, cut
