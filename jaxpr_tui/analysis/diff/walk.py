"""One pass over two programs in reading order, which pairs their equations and compares them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import Literal, TypeVar

from jaxpr_tui.analysis import flow, masks
from jaxpr_tui.analysis.chunks import paced, release
from jaxpr_tui.analysis.diff import alignment, anchors
from jaxpr_tui.analysis.diff.entries import ADDED, REMOVED, SAME, Aspect, Entries, Verdict
from jaxpr_tui.analysis.diff.interface import Change, binder_text, const_contents, output_path
from jaxpr_tui.analysis.diff.sides import Side, are_identical
from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.numbers import Atom, Equation, Output, Value, numbered
from jaxpr_tui.program.nesting import Descent, descend

_Step = tuple[Equation | None, Equation | None]
_Paired = TypeVar("_Paired", bound=int)
_Behind = list[frozenset[Atom] | None]
_LOOK_THROUGH = 16


class Walk:
    """Pairs equations by their order alone, or first by the values they read if `follows_data`."""

    def __init__(self, old: Side, new: Side, follows_data: bool) -> None:
        self._old, self._new, self._follows_data = old, new, follows_data
        self.entries = Entries()
        self.partners = numbered([-1]) * len(old.flat.avals)  # The new value for each old one.
        self.outputs: dict[Output, Output] = {}
        self.top_changes: list[Change] = []
        self.unread_consts: list[Value] = []
        self.gave_up = False
        # For the result of a removed or an added equation, the paired values behind it.
        self._behind_old: _Behind = [None] * len(old.flat.avals)
        self._behind_new: _Behind = [None] * len(new.flat.avals)
        if are_identical(old, new):
            self._pair_with_itself()
        else:
            descend(self._compare(old.flat.top, new.flat.top, self.top_changes))
        release(self._behind_old)
        release(self._behind_new)

    def _pair_with_itself(self) -> None:
        lens, flat = self._new.lens, self._new.flat
        self.entries = Entries.all_same(compress(paced(flat.all_equations), lens.present))
        self.partners = numbered(paced(flat.all_values))
        is_absent = masks.inverse(lens.present[flat.equation_count : flat.first_output_item])
        for value in masks.members(is_absent):
            self.partners[value] = -1
        for site in flat.sites:
            self.outputs.update((output, output) for output in lens.outputs(site))
            for const in lens.values(site.consts):
                self._binder_change(const, const, is_const=True)  # Notes one that is unread.

    def _compare(self, before: Site, after: Site, changes: list[Change]) -> Descent:
        old_lens, new_lens = self._old.lens, self._new.lens
        changes += self._pair_binders(before, after)
        outputs = self._pair_outputs(before, after)
        for old, new in self._steps(before, after, outputs):
            if old is not None and new is not None:
                position, aspects = len(self.entries), self._aspects(old, new)
                self.entries.add(SAME, old, new)
                inner: list[str] = []
                if old in old_lens.flat.bodies_of or new in new_lens.flat.bodies_of:
                    yield self._compare_bodies(old, new, aspects, inner)
                for result, partner in self._paired_results(old, new):
                    self.partners[result] = partner
                if aspects:
                    distinct = tuple(dict.fromkeys(aspects))
                    self.entries.revise(position, Verdict("changed", distinct, tuple(inner)))
            elif old is not None:
                _pass_over(self._old, old, self._behind_old)
                self._list(range(old, old_lens.flat.end(old)), ())
            elif new is not None:
                _pass_over(self._new, new, self._behind_new)
                self._list((), range(new, new_lens.flat.end(new)))
        changes += self._output_changes(before, after, outputs)

    def _list(self, removed: Sequence[int], added: Sequence[int]) -> None:
        for equation in removed:
            if self._old.lens.shown[equation]:
                self.entries.add(REMOVED, equation, -1)
        for equation in added:
            if self._new.lens.shown[equation]:
                self.entries.add(ADDED, -1, equation)

    def _compare_bodies(
        self, old: Equation, new: Equation, aspects: list[Aspect], texts: list[str]
    ) -> Descent:
        before, after = self._old.bodies(old), self._new.bodies(new)
        for left, right in zip(before, after, strict=False):
            changes: list[Change] = []
            yield self._compare(left, right, changes)
            # A change to a body's inputs or to the number of its outputs shows on its holder.
            for change in filter(lambda it: it.part in ("const", "wiring"), changes):
                aspects.append("params" if change.part == "const" else "wiring")
                texts.append(change.text)
        for site in before[len(after) :]:
            self._list(range(site.start, site.end), ())
        for site in after[len(before) :]:
            self._list((), range(site.start, site.end))

    # Alignment. It is lazy, since whether two equations are wired alike depends on earlier pairs.

    def _steps(
        self, before: Site, after: Site, outputs: list[tuple[Output, Output]]
    ) -> Iterator[_Step]:
        olds, news = self._old.lens.equations(before), self._new.lens.equations(after)
        pairs: alignment.Pairs = []
        if self._follows_data:
            known: list[tuple[Atom, Atom]] = [
                (old, self.partners[old]) for old in before.binders if self.partners[old] >= 0
            ]
            strangers = (
                set(before.binders) - {old for old, _ in known},
                set(after.binders) - {new for _, new in known},
            )
            known += [(self._old.flat.outputs[a], self._new.flat.outputs[b]) for a, b in outputs]
            pairs = anchors.by_data_flow(
                (self._old, self._new), (before, after), (olds, news), known, strangers
            )
        for old_gap, new_gap, pair in alignment.gaps(olds, news, pairs):
            if old_gap or new_gap:
                yield from self._by_sequence(old_gap, new_gap)
            yield from pair
        release(pairs)

    def _by_sequence(self, olds: Sequence[Equation], news: Sequence[Equation]) -> Iterator[_Step]:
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
        left, right = left[start:old_end], right[start:new_end]
        edits = min(200, 4 + len(left) // 10)
        pairs = alignment.within(left, right, edits) or alignment.embedding(left, right) or []
        for old_gap, new_gap, pair in alignment.gaps(
            olds[start:old_end], news[start:new_end], pairs
        ):
            yield from self._by_primitive(old_gap, new_gap)
            yield from pair
        release(pairs)
        yield from zip(olds[old_end:], news[new_end:], strict=True)

    def _by_primitive(self, olds: Sequence[Equation], news: Sequence[Equation]) -> Iterator[_Step]:
        pairs, is_exact = alignment.attempt(
            [*map(self._old.primitive, olds)], [*map(self._new.primitive, news)]
        )
        self.gave_up = self.gave_up or not is_exact
        for old_gap, new_gap, pair in alignment.gaps(olds, news, pairs):
            replaced = 0
            for old, new in zip(old_gap, new_gap, strict=False):
                if not self._replaces(old, new):
                    break
                replaced += 1
                yield old, new
            yield from ((old, None) for old in old_gap[replaced:])
            yield from ((None, new) for new in new_gap[replaced:])
            yield from pair
        release(pairs)

    def _replaces(self, old: Equation, new: Equation) -> bool:
        """Another primitive in the same place, on one of the same values."""
        before, after = self._old.lens, self._new.lens
        if len(before.results(old)) != len(after.results(new)):
            return False
        operands = {self.partners[atom] for atom in before.operands(old) if atom >= 0} - {-1}
        return not operands.isdisjoint(after.operands(new))

    # Comparison

    def _aspects(self, old: Equation, new: Equation) -> list[Aspect]:
        before, after = self._old, self._new
        aspects: list[Aspect] = []
        if before.exact(old) != after.exact(new):
            was = before.operation_tokens(before.lens.operation(old))
            now = after.operation_tokens(after.lens.operation(new))
            if was[0] != now[0]:
                is_same_primitive = before.primitive(old) == after.primitive(new)
                aspects.append("params" if is_same_primitive else "primitive")
            if was[1] != now[1]:
                aspects.append("context")
            avals = before.aval_tokens(before.lens.results(old))
            if avals != after.aval_tokens(after.lens.results(new)):
                aspects.append("avals")
        return aspects if self._wired(old, new) else [*aspects, "wiring"]

    def _wired(self, old: Equation, new: Equation) -> bool:
        before, after = self._old.lens.operands(old), self._new.lens.operands(new)
        return len(before) == len(after) and all(map(self._same_atom, before, after))

    def _same_atom(self, old: Atom, new: Atom) -> bool:
        if old < 0 or new < 0:
            return old < 0 and new < 0 and self._old.literals[~old] == self._new.literals[~new]
        if self.partners[old] == new:
            return True
        # Reading through an inserted or a removed equation is no second change.
        behind, through = self._behind_old[old], self._behind_new[new]
        if behind is None:
            behind = frozenset([old])
        if through is None:
            through = frozenset([new])
        return not through.isdisjoint(map(self.partners.__getitem__, behind))

    # The edges of a body

    def _paired_results(self, old: Equation, new: Equation) -> list[tuple[Value, Value]]:
        olds, news = self._old.lens.results(old), self._new.lens.results(new)
        if len(olds) != len(news):  # The outputs of their bodies have paths, and are paired by now.
            outputs = [flow.yielding_outputs(self._old.flat, value)[:1] for value in olds]
            partners = {o: v for v in news for o in flow.yielding_outputs(self._new.flat, v)}
            if all(outputs) and partners:
                found = [
                    partners.get(self.outputs.get(output, Output(-1))) for (output,) in outputs
                ]
                return [(a, b) for a, b in zip(olds, found, strict=True) if b is not None]
        return self._paired(olds, news, lambda side, value: side.flat.aval(value).text)

    def _paired(
        self, olds: Sequence[_Paired], news: Sequence[_Paired], key: Callable[[Side, _Paired], str]
    ) -> list[tuple[_Paired, _Paired]]:
        """By position if there are as many, and else by `key`."""
        if len(olds) == len(news):
            return list(zip(olds, news, strict=True))
        found = alignment.align(
            [key(self._old, v) for v in olds], [key(self._new, v) for v in news]
        )
        pairs: list[tuple[_Paired, _Paired]] = []
        for old_gap, new_gap, pair in alignment.gaps(olds, news, found):
            pairs += [*zip(old_gap, new_gap, strict=False), *pair]
        return pairs

    def _pair_binders(self, before: Site, after: Site) -> Iterator[Change]:
        old_flat, new_flat = self._old.flat, self._new.flat
        parts: list[tuple[Literal["const", "input"], Sequence[Value], Sequence[Value]]] = [
            ("const", before.consts, after.consts),
            ("input", before.inputs, after.inputs),
        ]
        for part, old_range, new_range in parts:
            olds, news = self._old.lens.values(old_range), self._new.lens.values(new_range)
            pairs = self._paired(olds, news, lambda s, v: s.flat.path(v) or s.flat.aval(v).text)
            for old, new in pairs:
                self.partners[old] = new
            paired = {new for _, new in pairs}
            for new in news:
                if new not in paired:
                    yield Change(part, f"{part} {binder_text(new_flat, new)} is added")
            for old in olds:
                if self.partners[old] < 0:
                    yield Change(part, f"{part} {binder_text(old_flat, old)} is removed")
                elif how := self._binder_change(old, self.partners[old], part == "const"):
                    yield Change(part, f"{part} {how}")

    def _binder_change(self, old: Value, new: Value, is_const: bool) -> str:
        old_flat, new_flat = self._old.flat, self._new.flat
        before, after = old_flat.aval(old), new_flat.aval(new)
        if self._old.terms.type_of(before) != self._new.terms.type_of(after):
            return f"{binder_text(old_flat, old)} → {after.marked}"
        if not is_const or flow.feeding_slots(new_flat, new):  # An operand, in a const's place.
            return ""
        was, old_text = const_contents(self._old, old)
        now, new_text = const_contents(self._new, new)
        if was is None or now is None:
            self.unread_consts.append(new)
            return ""
        if was == now:
            return ""
        if old_text is None or new_text is None:
            return f"{binder_text(new_flat, new)} has other elements"
        return f"{old_flat.name(old)} {old_text} → {new_text}"

    def _pair_outputs(self, before: Site, after: Site) -> list[tuple[Output, Output]]:
        olds, news = self._old.lens.outputs(before), self._new.lens.outputs(after)
        pairs = self._paired(olds, news, lambda side, output: output_path(side.flat, output))
        self.outputs.update(pairs)
        return pairs

    def _output_changes(
        self, before: Site, after: Site, pairs: list[tuple[Output, Output]]
    ) -> Iterator[Change]:
        counts = len(self._old.lens.outputs(before)), len(self._new.lens.outputs(after))
        if counts[0] != counts[1]:
            yield Change("output", "outputs go from {} to {}".format(*counts))
            return
        for position, (old, new) in enumerate(pairs):
            if not self._same_atom(self._old.flat.outputs[old], self._new.flat.outputs[new]):
                yield Change("wiring", f"output {position} returns another value")


def _pass_over(side: Side, equation: Equation, behind: _Behind) -> None:
    sources: set[Atom] = set()
    for atom in side.lens.operands(equation):
        if atom >= 0 and len(sources) < _LOOK_THROUGH:
            earlier = behind[atom]
            sources |= {atom} if earlier is None else earlier
    frozen = frozenset(sources)
    for result in side.lens.results(equation):
        behind[result] = frozen
