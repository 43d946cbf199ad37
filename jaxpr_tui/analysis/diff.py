"""What changed between two programs, by structure and never by names or line numbers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from jaxpr_tui.analysis import alignment
from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.table import Table

Kind = Literal["same", "added", "removed", "changed"]
_Step = tuple[int | None, int | None]
_LOOK_THROUGH = 16


class Entry(NamedTuple):
    kind: Kind
    old: int | None
    new: int | None
    aspects: tuple[str, ...] = ()  # Of a change: primitive, params, avals, wiring.


class _Side:
    """One program, with tokens that compare across both."""

    def __init__(self, lens: Lens, tokens: Table[object]) -> None:
        self.lens, self.flat, self._tokens = lens, lens.flat, tokens
        program = lens.flat.program
        self.avals = [tokens[aval.marked] for aval in program.avals]
        self.literals = [tokens[item.text, self.avals[item.aval]] for item in program.literals]
        self._params: dict[int, int] = {}
        self.unpaired: dict[int, frozenset[int]] = {}  # A result, with the paired values behind it.

    def params(self, equation: int) -> int:
        operation = self.lens.operation(equation)
        if id(operation) not in self._params:
            texts = sorted(param[:2] for param in operation.params)
            self._params[id(operation)] = self._tokens[operation.primitive, *texts]
        return self._params[id(operation)]

    def aval_tokens(self, values: Sequence[int]) -> list[int]:
        return [self.avals[self.flat.avals[value]] for value in values]

    def exact(self, equation: int) -> int:
        literals = [self.literals[~a] if a < 0 else -1 for a in self.lens.operands(equation)]
        avals = self.aval_tokens(self.lens.results(equation))
        return self._tokens[self.params(equation), len(avals), *avals, *literals]

    def primitive(self, equation: int) -> str:
        return self.flat.operation(equation).primitive


class Diff:
    def __init__(self, old: Lens, new: Lens) -> None:
        """A filter only chooses among the entries, since wiring runs through what it hides."""
        self.old, self.new = (Lens(side.flat, side.dead, side.dce) for side in (old, new))
        self.entries: list[Entry] = []  # In reading order.
        self.values: dict[int, int] = {}  # Old to new.
        self.outputs: dict[int, int] = {}
        self.interface: list[str] = []  # Differences in the top level's consts, inputs and outputs.
        tokens: Table[object] = Table()
        self._old, self._new = _Side(self.old, tokens), _Side(self.new, tokens)
        descend(self._compare(old.flat.top, new.flat.top, self.interface))
        if old.is_narrowed or new.is_narrowed:
            self.entries = [
                entry
                for entry in self.entries
                if any(
                    e is not None and side.shown[e]
                    for side, e in ((old, entry.old), (new, entry.new))
                )
            ]
        self.changes = [entry for entry in self.entries if entry.kind != "same"]

    def source(self, entry: Entry) -> str | None:
        lens, equation = self.side(entry)
        return lens.flat.source(equation)

    def side(self, entry: Entry) -> tuple[Lens, int]:
        """The new equation, or the old one if it was removed."""
        if entry.new is not None:
            return self.new, entry.new
        assert entry.old is not None
        return self.old, entry.old

    def by_source(self) -> dict[str | None, Counter[str]]:
        """In the order of each line's first change, which usually causes the later ones."""
        lines: dict[str | None, Counter[str]] = {}
        for entry in self.changes:
            lines.setdefault(self.source(entry), Counter())[entry.kind] += 1
        return lines

    def _compare(self, before: Site, after: Site, interface: list[str]) -> Descent:
        self._pair_binders(before, after, interface)
        for old, new in self._steps(self.old.equations(before), self.new.equations(after)):
            if old is not None and new is not None:
                position, aspects = len(self.entries), self._aspects(old, new)
                self.entries.append(Entry("same", old, new))
                self._pair_values(self.old.results(old), self.new.results(new))
                if old in self.old.flat.held or new in self.new.flat.held:
                    yield self._compare_bodies(old, new, aspects)
                if aspects:
                    self.entries[position] = Entry(
                        "changed", old, new, tuple(dict.fromkeys(aspects))
                    )
            elif old is not None:
                self._pass_over(self._old, old)
                self._list(range(old, self.old.flat.end(old)), ())
            elif new is not None:
                self._pass_over(self._new, new)
                self._list((), range(new, self.new.flat.end(new)))
        self._pair_outputs(before, after, interface)

    def _list(self, removed: Sequence[int], added: Sequence[int]) -> None:
        self.entries += [Entry("removed", e, None) for e in removed if self.old.shown[e]]
        self.entries += [Entry("added", None, e) for e in added if self.new.shown[e]]

    def _compare_bodies(self, old: int, new: int, aspects: list[str]) -> Descent:
        before, after = self.old.flat.held.get(old, []), self.new.flat.held.get(new, [])
        for left, right in zip(before, after, strict=False):
            interface: list[str] = []
            yield self._compare(left, right, interface)
            if any(note.startswith("const") for note in interface):
                aspects.append("params")
            if any(note.endswith("another value") for note in interface):
                aspects.append("wiring")
        for site in before[len(after) :]:
            self._list(range(site.start, site.end), ())
        for site in after[len(before) :]:
            self._list((), range(site.start, site.end))

    # Alignment

    def _steps(self, olds: list[int], news: list[int]) -> Iterator[_Step]:
        """Lazy, since whether two equations are wired alike depends on the pairs before them."""
        left, right = list(map(self._old.exact, olds)), list(map(self._new.exact, news))
        start, shortest = 0, min(len(olds), len(news))
        # Among repeated steps only the wiring tells where an edit lies, so it guards the prefix.
        while (
            start < shortest
            and left[start] == right[start]
            and self._wired(olds[start], news[start])
        ):
            yield olds[start], news[start]
            start += 1
        tail = 0
        while tail < shortest - start and left[-1 - tail] == right[-1 - tail]:
            tail += 1
        old_end, new_end = len(olds) - tail, len(news) - tail
        edits = min(200, 4 + (old_end - start) // 10)
        anchors = alignment.within(left[start:old_end], right[start:new_end], edits) or []
        for old_gap, new_gap, pair in _gaps(olds[start:old_end], news[start:new_end], anchors):
            yield from self._by_primitive(old_gap, new_gap)
            yield from pair
        yield from zip(olds[old_end:], news[new_end:], strict=True)

    def _by_primitive(self, olds: list[int], news: list[int]) -> Iterator[_Step]:
        pairs = alignment.align(
            [*map(self._old.primitive, olds)], [*map(self._new.primitive, news)]
        )
        for old_gap, new_gap, pair in _gaps(olds, news, pairs):
            replaced = 0
            for old, new in zip(old_gap, new_gap, strict=False):
                if not self._replaces(old, new):
                    break
                replaced += 1
                yield old, new
            yield from ((old, None) for old in old_gap[replaced:])
            yield from ((None, new) for new in new_gap[replaced:])
            yield from pair

    def _replaces(self, old: int, new: int) -> bool:
        """Another primitive in the same place, on one of the same values."""
        if len(self.old.results(old)) != len(self.new.results(new)):
            return False
        operands = {self.values.get(atom) for atom in self.old.operands(old) if atom >= 0}
        return not operands.isdisjoint(self.new.operands(new))

    # Comparison

    def _aspects(self, old: int, new: int) -> list[str]:
        before, after, aspects = self._old, self._new, []
        if before.params(old) != after.params(new):
            aspects.append(
                "params" if before.primitive(old) == after.primitive(new) else "primitive"
            )
        if before.aval_tokens(self.old.results(old)) != after.aval_tokens(self.new.results(new)):
            aspects.append("avals")
        return aspects if self._wired(old, new) else [*aspects, "wiring"]

    def _wired(self, old: int, new: int) -> bool:
        before, after = self.old.operands(old), self.new.operands(new)
        return len(before) == len(after) and all(map(self._same_atom, before, after))

    def _same_atom(self, old: int, new: int) -> bool:
        if old < 0 or new < 0:
            return old < 0 and new < 0 and self._old.literals[~old] == self._new.literals[~new]
        paired = self.values.get(old)
        if paired == new:
            return True
        # Reading through an inserted or a removed equation is no second change.
        behind = self._old.unpaired.get(old, frozenset([old]))
        through = self._new.unpaired.get(new, frozenset([new]))
        return not through.isdisjoint(map(self.values.get, behind))

    def _pass_over(self, side: _Side, equation: int) -> None:
        behind: set[int] = set()
        for atom in side.lens.operands(equation):
            if atom >= 0 and len(behind) < _LOOK_THROUGH:
                behind |= side.unpaired.get(atom, {atom})
        side.unpaired.update(dict.fromkeys(side.lens.results(equation), frozenset(behind)))

    def _pair_values(self, olds: Sequence[int], news: Sequence[int], by_path: bool = False) -> None:
        if len(olds) == len(news):
            self.values.update(zip(olds, news, strict=True))
            return
        keys = [
            [lens.flat.path(value) * by_path or lens.flat.aval(value).text for value in values]
            for lens, values in ((self.old, olds), (self.new, news))
        ]
        for old_gap, new_gap, pair in _gaps(list(olds), list(news), alignment.align(*keys)):
            self.values.update([*zip(old_gap, new_gap, strict=False), *pair])

    def _pair_binders(self, before: Site, after: Site, notes: list[str]) -> None:
        old_flat, new_flat = self.old.flat, self.new.flat
        for noun in ("const", "input"):
            olds, news = (
                lens.values(site.inputs if noun == "input" else site.consts)
                for lens, site in ((self.old, before), (self.new, after))
            )
            self._pair_values(olds, news, by_path=True)
            paired = {self.values.get(value) for value in olds}
            notes += [
                f"{noun} {_binder_text(self.new, v)} is added" for v in news if v not in paired
            ]
            for old in olds:
                if (new := self.values.get(old)) is None:
                    notes.append(f"{noun} {_binder_text(self.old, old)} is removed")
                elif old_flat.aval(old).marked != new_flat.aval(new).marked:
                    notes.append(
                        f"{noun} {_binder_text(self.old, old)} → {new_flat.aval(new).marked}"
                    )
                elif noun == "const":
                    was = before.body.const_previews[old - before.first_value]
                    now = after.body.const_previews[new - after.first_value]
                    notes += [f"const {old_flat.name(old)} {was} → {now}"] * (was != now)

    def _pair_outputs(self, before: Site, after: Site, notes: list[str]) -> None:
        olds, news = self.old.outputs(before), self.new.outputs(after)
        self.outputs.update(zip(olds, news, strict=False))
        if len(olds) != len(news):
            notes.append(f"outputs go from {len(olds)} to {len(news)}")
            return
        for position, (old, new) in enumerate(zip(olds, news, strict=True)):
            if not self._same_atom(self.old.flat.outputs[old], self.new.flat.outputs[new]):
                notes.append(f"output {position} returns another value")


def _binder_text(lens: Lens, value: int) -> str:
    return f"{lens.flat.path(value) or lens.flat.name(value)} {lens.flat.aval(value).marked}"


def _gaps(
    olds: list[int], news: list[int], pairs: alignment.Pairs
) -> Iterator[tuple[list[int], list[int], list[tuple[int, int]]]]:
    """What lies unpaired before each pair, with that pair, and at last what lies after them all."""
    left = right = 0
    for i, j in pairs:
        yield olds[left:i], news[right:j], [(olds[i], news[j])]
        left, right = i + 1, j + 1
    yield olds[left:], news[right:], []
