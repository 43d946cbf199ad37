"""A program as it is being looked at: with or without dead code, whole or narrowed."""

from __future__ import annotations

import copy
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, compress, islice, tee
from operator import mul, sub
from typing import Any, NamedTuple, TypeVar

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import CHUNK, paced
from jaxpr_tui.analysis.dead_code import DeadCode
from jaxpr_tui.analysis.flat import Charge, Flat, Site
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.numbers import Atom, Equation, Item, Output, Slot, Value
from jaxpr_tui.program.lazy import lazy
from jaxpr_tui.program.model import Operation, Program
from jaxpr_tui.program.redaction import Redaction
from jaxpr_tui.program.sharing import Sharing

Index = TypeVar("Index")


class Use(NamedTuple):
    item: Item  # An equation or an output.
    position: int  # Among the equation's operands, or the body's outputs.


class Original(NamedTuple):
    """What a lens for a shared file was made from, and what of that may be passed on."""

    lens: Lens
    redaction: Redaction
    has_numbers: bool


class Lens:
    """`present` masks the items that exist under its DCE, and `shown` those that pass its filter.

    `attachments` holds what else is known of the program, as one record of each kind.
    """

    def __init__(
        self,
        flat: Flat,
        dead: DeadCode,
        dce: bool = False,
        only: Mask | None = None,
        attachments: Mapping[str, Any] | None = None,
    ) -> None:
        self.flat, self.dead = flat, dead
        self.attachments: Mapping[str, Any] = {} if attachments is None else attachments
        self.dce = dce and dead.known
        self.only, self.is_narrowed = only, only is not None
        self.present: Mask = dead.live if self.dce else b"\1" * flat.item_count
        self.shown = self.present if only is None else self._with_holders(only)
        self._indexes: dict[object, Any] = {}
        self.original: Original | None = None

    @classmethod
    def of(
        cls, program: Program, dce: bool = False, attachments: Mapping[str, Any] | None = None
    ) -> Lens:
        flat = Flat(program)
        return cls(flat, DeadCode(flat), dce, attachments=attachments)

    def _with_holders(self, only: Mask) -> Mask:
        flat, shown = self.flat, bytearray(masks.both(only, self.present))
        for site in reversed(flat.sites[1:]):
            binders = flat.equation_count + site.first_value
            outputs = flat.first_output_item + site.first_output
            if (
                shown.find(1, site.start, site.end) >= 0
                or shown.find(1, binders, binders + site.body.binder_count) >= 0
                or shown.find(1, outputs, outputs + len(site.body.outputs)) >= 0
            ):
                shown[site.holder] = 1
        return shown

    def index(self, kind: str, build: Callable[[Flat, Any], Index]) -> Index:
        """An attachment in the numbers of this program, built on first use."""
        if build not in self._indexes:
            self._indexes[build] = build(self.flat, self.attachments[kind])
        index: Index = self._indexes[build]
        return index

    def derived(self, build: Callable[[Lens], Index]) -> Index:
        """Built on first use. It must not hold the lens, which would be a cycle."""
        if build not in self._indexes:
            self._indexes[build] = build(self)
        index: Index = self._indexes[build]
        return index

    def charged_by(self, charge: Charge) -> Lens:
        return self if charge == self.flat.charge else self.with_flat(self.flat.charged_by(charge))

    def with_flat(self, flat: Flat) -> Lens:
        """For a twin of its own, which has the same numbers."""
        twin = copy.copy(self)
        twin.flat = flat
        return twin

    def whole(self) -> Lens:
        """Without its filter."""
        if not self.is_narrowed:
            return self
        whole = Lens(self.flat, self.dead, self.dce, attachments=self.attachments)
        whole.original = self.original
        return whole

    def shareable(self, has_source: bool) -> Lens:
        """For a page or Markdown. It has the same numbers, and finds no file on the disk."""
        sharing = Sharing(self.flat.program._replace(attachments=()), has_source)
        program = sharing.program()
        files = tuple(file._replace(digest="") for file in program.files)
        flat = Flat(program._replace(files=files))
        records = {kind: sharing.record(kind, record) for kind, record in self.attachments.items()}
        shared = Lens(flat, DeadCode(flat), self.dce, self.only, records)
        shared.original = Original(self, sharing.redaction, has_source)
        return shared.charged_by(self.flat.charge)

    def with_dce(self, dce: bool) -> Lens:
        return (
            self
            if dce == self.dce
            else Lens(self.flat, self.dead, dce, self.only, self.attachments)
        )

    def build_sizes(self) -> None:
        """What `result_bytes` would otherwise work out on its first call."""
        _ = self._running_bytes

    def count(self, start: int = 0, end: int | None = None) -> int:
        return self.shown.count(1, start, self.flat.equation_count if end is None else end)

    def equations(self, site: Site | None = None) -> list[Equation]:
        """Those that are shown, of one body alone or of the whole program."""
        if site is None:
            return list(compress(paced(self.flat.all_equations), self.shown))
        return list(compress(site.equations, map(self.shown.__getitem__, paced(site.equations))))

    def operation(self, equation: Equation) -> Operation:
        if self.dce and equation in self.dead.operations:
            return self.flat.program.operations[self.dead.operations[equation]]
        return self.flat.operation(equation)

    def slots(self, equation: Equation) -> Sequence[Slot]:
        slots = self.flat.slots(equation)
        if self.dce and equation in self.dead.operations:
            return [slot for slot in slots if slot not in self.dead.dropped_slots]
        return slots

    def operands(self, equation: Equation) -> Sequence[Atom]:
        if self.dce and equation in self.dead.operations:
            return [self.flat.operands[slot] for slot in self.slots(equation)]
        return self.flat.operands_of(equation)

    def results(self, equation: Equation) -> Sequence[Value]:
        results = self.flat.results_of(equation)
        return self.values(results) if self.dce and equation in self.dead.operations else results

    def values(self, candidates: Sequence[Value]) -> list[Value]:
        return [value for value in candidates if self.present[self.flat.equation_count + value]]

    def outputs(self, site: Site) -> list[Output]:
        return [o for o in site.outputs if self.present[self.flat.first_output_item + o]]

    def reading_slots(self, value: Value) -> list[Slot]:
        slots = self.flat.reading_slots(value)
        if not self.dce:
            return list(slots)
        readers, dropped = self.flat.readers, self.dead.dropped_slots
        return [slot for slot in slots if self.present[readers[slot]] and slot not in dropped]

    def uses(self, value: Value) -> list[Use]:
        flat, uses = self.flat, []
        # Positions count what DCE leaves. They are worked out once for each equation and body.
        slot_positions: dict[Slot, int] = {}
        for slot in self.reading_slots(value):
            equation = flat.readers[slot]
            if self.dce and equation in self.dead.operations:
                if slot not in slot_positions:
                    slot_positions = {kept: i for i, kept in enumerate(self.slots(equation))}
                uses.append(Use(equation, slot_positions[slot]))
            else:
                uses.append(Use(equation, slot - flat.operand_starts[equation]))
        counted_to = position = 0
        for output in flat.returned.get(value, ()):
            item = flat.item_of_output(output)
            if self.present[item]:
                first = flat.item_of_output(flat.site_of_output(output).first_output)
                if counted_to < first:
                    counted_to, position = first, 0
                position += self.present.count(1, counted_to, item)
                counted_to = item
                uses.append(Use(item, position))
        return uses

    def is_used(self, value: Value) -> bool:
        flat = self.flat
        if not self.dce:
            return flat.use_chains[0][value] >= 0 or value in flat.returned
        dropped = self.dead.dropped_slots
        return any(
            self.present[flat.readers[slot]] and slot not in dropped
            for slot in flat.reading_slots(value)
        ) or any(self.present[flat.item_of_output(o)] for o in flat.returned.get(value, ()))

    def result_bytes(self, start: int, end: int) -> tuple[int, bool]:
        """What the equations without bodies compute in a range, and whether that is all known."""
        sizes, unknown = self._running_bytes
        return sizes[end] - sizes[start], not unknown or unknown[end] == unknown[start]

    @lazy
    def _running_bytes(self) -> tuple[Sequence[int], Sequence[int]]:
        """The bytes computed before each equation, and the results of unknown size, if any."""
        flat = self.flat
        copies = list(self.shown[: flat.equation_count])
        if flat.is_sharded:
            for site in flat.sites:
                for equation in site.equations:
                    copies[equation] *= site.shards or 1
        for holder in flat.bodies_of:
            copies[holder] = 0
        avals = flat.program.avals
        sizes = self._running_sum([aval.nbytes or 0 for aval in avals], copies)
        unknown = [1 if aval.nbytes is None else 0 for aval in avals]
        return sizes, self._running_sum(unknown, copies) if any(unknown) else ()

    def _running_sum(self, by_aval: list[int], copies: list[int]) -> Sequence[int]:
        flat = self.flat
        amounts = map(by_aval.__getitem__, map(flat.avals.__getitem__, paced(flat.results)))
        before_result = _compact(accumulate(amounts, initial=0))
        edges = map(before_result.__getitem__, paced(flat.result_starts))
        starts, ends = tee(edges)
        next(ends)
        return _compact(accumulate(map(mul, map(sub, ends, starts), copies), initial=0))


def _compact(numbers: Iterator[int]) -> Sequence[int]:
    """In 64 bits each, unless one needs more."""
    narrow = array("q")
    while chunk := list(islice(numbers, CHUNK)):
        try:
            narrow.extend(array("q", chunk))
        except OverflowError:
            return [*paced(narrow), *chunk, *numbers]
    return narrow
