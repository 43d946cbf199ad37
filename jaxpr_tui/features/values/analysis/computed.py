"""What a run computed, by the numbers of the expanded program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Literal

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.numbers import Atom, Equation, Item, Value
from jaxpr_tui.features.values.record import values
from jaxpr_tui.features.values.record.values import NONE, Loop, Origin, Reading, Values
from jaxpr_tui.program.model import column
from jaxpr_tui.program.paths import TOP

Fate = Literal["ran", "not taken", "no trip", "whole"]


def computed(lens: Lens) -> Computed:
    return lens.index(values.KIND, Computed)


class Computed:
    """Its masks are of items: an equation is in one if any of its results is."""

    def __init__(self, flat: Flat, record: Values) -> None:
        self.flat, self.record = flat, record
        self._equations = flat.equations_at(*record.paths)
        self._readings = column([NONE]) * len(flat.avals)
        self._stepped: set[int] = set()
        start = 0
        for path, call in zip(record.holders, record.calls, strict=True):
            if (site := self._site(path, call)) is None:
                break
            own = record.value_readings[start : start + len(site.body.avals)]
            self._readings[site.first_value : site.first_value + len(own)] = own
            self._stepped.add(site.number)
            start += len(own)
        self.loops: dict[Equation, Loop] = {}
        for loop in record.loops:
            if (holder := self._equations[loop.path]) is not None and holder in flat.bodies_of:
                self.loops[holder] = loop
        # An equation is to blame if it is on any trip, and so on every trip that it is seen on.
        harmful = {_spot(origin) for origin in record.origins if origin.reaches_output}
        self._is_harmful = [_spot(origin) in harmful for origin in record.origins] + [False]
        self._first_trips = {_spot(origin): origin.trips for origin in reversed(record.origins)}
        self._origins_at: dict[Item, list[int]] = {}
        for number, origin in enumerate(record.origins):
            if (item := self.item_of(origin)) is not None:
                self._origins_at.setdefault(item, []).append(number)
        self.nans, self.infs, self.zeros = (
            self._mask(bytes(bool(flags & flag) for flags in record.flags))
            for flag in (values.HAS_NAN, values.HAS_INF, values.ALL_ZERO)
        )
        self.harmful = self._mask(masks.looked_up(self._is_harmful, record.blamed))

    def _site(self, path: int, call: int) -> Site | None:
        if path == TOP:
            return self.flat.top
        holder = self._equations[path]
        sites = [] if holder is None else self.flat.bodies_of.get(holder, [])
        return sites[call] if 0 <= call < len(sites) else None

    def _mask(self, by_reading: Mask) -> Mask:
        flat = self.flat
        if 1 not in by_reading:
            return bytes(flat.item_count)
        of_values = masks.looked_up(bytes(by_reading) + b"\0", self._readings)
        writers = compress(flat.writers, map(of_values.__getitem__, paced(flat.results)))
        outputs = bytes(atom >= 0 and of_values[atom] for atom in flat.outputs)
        return masks.of(writers, flat.equation_count) + of_values + outputs

    def matching(self, holds: Callable[[Reading], bool]) -> Mask:
        readings = map(self.record.reading, range(len(self.record.flags)))
        return self._mask(bytes(map(holds, readings)))

    # Values

    def reading(self, atom: Atom) -> Reading | None:
        """None for a literal, a key, and whatever was not computed."""
        number = self._readings[atom] if atom >= 0 else NONE
        return None if number == NONE else self.record.reading(number)

    def rms(self, value: Value) -> float | None:
        number = self._readings[value]
        return None if number == NONE else self.record.rms_of(number)

    def preview(self, value: Value) -> str:
        number = self._readings[value]
        return "" if number == NONE else self.record.preview(number)

    def blamed(self, value: Value) -> int | None:
        number = self._readings[value]
        origin = NONE if number == NONE else self.record.blamed[number]
        return None if origin == NONE else origin

    # Bodies

    def fate(self, site: Site) -> Fate:
        """What became of a body. One inside another that did not run shares that one's fate."""
        flat = self.flat
        fate: Fate = "ran"
        for around in flat.enclosing(site):
            if around.number in self._stepped:
                break
            siblings = flat.bodies_of[around.holder]
            if around.holder in self.loops:
                fate = "no trip"
            elif flat.operation(around.holder).primitive == "cond" and self.is_stepped(*siblings):
                fate = "not taken"
            else:
                fate = "whole"
        return fate

    def is_stepped(self, *sites: Site) -> bool:
        """Whether any of them was."""
        return any(site.number in self._stepped for site in sites)

    def loops_around(self, item: Item) -> list[Equation]:
        """Outermost first."""
        holders = (site.holder for site in self.flat.enclosing(self.flat.site_of_item(item)))
        loops = [e for e in holders if self.flat.operation(e).primitive in ("scan", "while")]
        return loops[::-1]

    def shown_trips(self, item: Item) -> tuple[int, ...]:
        loops: list[Loop | None] = list(map(self.loops.get, self.loops_around(item)))
        return tuple(loop.shown for loop in loops if loop)

    # Origins

    def item_of(self, origin: Origin) -> Item | None:
        flat = self.flat
        if origin.binder is not None:
            site, position = self._site(origin.path, origin.binder[0]), origin.binder[1]
            if site is None or not 0 <= position < len(site.binders):
                return None
            return flat.item_of_value(site.binders[position])
        if origin.path != TOP:
            return self._equations[origin.path]
        literals = (
            o for o in flat.top.outputs if flat.name(flat.outputs[o]).strip("-") == origin.kind
        )
        output = next(literals, next(iter(flat.top.outputs), None))
        return None if output is None else flat.item_of_output(output)

    def equation_at(self, path: int) -> Equation | None:
        return None if path == NONE else self._equations[path]

    def origins_on_shown_trips(self, item: Item) -> list[int]:
        numbers = self._origins_at.get(item, ())
        trips = self.shown_trips(item) if numbers else ()
        return [number for number in numbers if self.record.origins[number].trips == trips]

    def first_trips(self, origin: Origin) -> tuple[int, ...]:
        """When its equation first made one, which may have been overwritten since."""
        return self._first_trips[_spot(origin)]

    def is_harmful(self, origin: int) -> bool:
        return self._is_harmful[origin]

    def findings(self) -> list[int]:
        """One origin of each kind for an item: those that reach an output first, NaNs leading.

        A harmless infinity is a mask at work, and is left out unless it took part in a NaN.
        """
        origins = self.record.origins
        first: dict[object, int] = {}
        for number in sorted(range(len(origins)), key=lambda n: not origins[n].reaches_output):
            if self.item_of(origins[number]) is not None:
                first.setdefault(_spot(origins[number]), number)
        kept = [n for n in first.values() if origins[n].reaches_output or self._is_notable(n)]
        causes = {_spot(origins[cause]) for number in kept for cause in origins[number].causes}
        kept += [first[spot] for spot in causes if spot in first]
        return sorted(
            set(kept), key=lambda n: (not self.is_harmful(n), origins[n].kind != "nan", n)
        )

    def _is_notable(self, number: int) -> bool:
        """JAX's own functions hold a NaN ready for cases that never come, as `var` does."""
        origin = self.record.origins[number]
        if origin.kind != "nan" or not origin.is_constant:
            return origin.kind == "nan"
        flat, equation = self.flat, None if origin.path == TOP else self._equations[origin.path]
        if equation is None:
            return True
        stack = flat.program.stacks[flat.site_of(equation).body.stacks[flat.local(equation)]]
        innermost = flat.provenance.frames(flat.stacks[equation])[:1]
        return bool(stack.frames) and all(map(flat.provenance.is_users, innermost))

    def trail(self, start: int | None = None) -> list[int]:
        """The origins that `!` visits in turn: each harmful one, and then its infinities."""
        firsts = filter(self.is_harmful, self.findings()) if start is None else [start]
        found: dict[object, int] = {}
        for number in (each for first in firsts for each in self._with_causes(first)):
            found.setdefault(_spot(self.record.origins[number]), number)
        return list(found.values())

    def _with_causes(self, number: int) -> Iterator[int]:
        origins = self.record.origins
        return (
            n for n in (number, *origins[number].causes) if self.item_of(origins[n]) is not None
        )


def _spot(origin: Origin) -> tuple[object, ...]:
    return origin.kind, origin.path, origin.binder
