"""The results of a diff, in columns, since there is one for every equation and value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Literal, NamedTuple, overload

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.numbers import Equation, Value, numbered, span

Kind = Literal["same", "added", "removed", "changed"]
Aspect = Literal["primitive", "params", "context", "avals", "wiring"]


class DiffEntry(NamedTuple):
    """An equation of either program, with its partner in the other if it has one."""

    kind: Kind
    old: Equation | None
    new: Equation | None
    aspects: tuple[Aspect, ...] = ()
    inner_changes: tuple[str, ...] = ()  # To the consts and the outputs of its bodies.


class Verdict(NamedTuple):
    """An entry without its equations, which many entries share."""

    kind: Kind
    aspects: tuple[Aspect, ...] = ()
    inner_changes: tuple[str, ...] = ()


SAME, ADDED, REMOVED = range(3)  # The numbers of the verdicts that every diff has.


class Entries(Sequence[DiffEntry]):
    """Makes each `DiffEntry` on demand. In `olds` and `news`, -1 stands for no equation."""

    def __init__(self) -> None:
        self.olds, self.news = numbered(), numbered()
        self._codes = numbered()  # Positions in `_verdicts`.
        self._verdicts = [Verdict("same"), Verdict("added"), Verdict("removed")]
        self._code_of: dict[Verdict, int] = {}

    @classmethod
    def all_same(cls, equations: Iterable[Equation]) -> Entries:
        entries = cls()
        entries.olds.extend(equations)
        entries.news.extend(entries.olds)
        entries._codes = numbered([SAME]) * len(entries.olds)
        return entries

    def add(self, code: int, old: int, new: int) -> None:
        self._codes.append(code)
        self.olds.append(old)
        self.news.append(new)

    def revise(self, position: int, verdict: Verdict) -> None:
        if verdict not in self._code_of:
            self._code_of[verdict] = len(self._verdicts)
            self._verdicts.append(verdict)
        self._codes[position] = self._code_of[verdict]

    def where(self, mask: Mask) -> Entries:
        chosen = Entries()
        chosen._verdicts, chosen._code_of = self._verdicts, self._code_of
        if 1 in mask:
            chosen.olds.extend(compress(paced(self.olds), mask))
            chosen.news.extend(compress(paced(self.news), mask))
            chosen._codes.extend(compress(paced(self._codes), mask))
        return chosen

    def changes(self) -> Entries:
        is_change = bytes(verdict.kind != "same" for verdict in self._verdicts)
        return self.where(masks.looked_up(is_change, self._codes))

    def tally(self) -> dict[Verdict, int]:
        return {self._verdicts[code]: count for code, count in Counter(paced(self._codes)).items()}

    def __len__(self) -> int:
        return len(self._codes)

    @overload
    def __getitem__(self, position: int) -> DiffEntry: ...
    @overload
    def __getitem__(self, position: slice) -> list[DiffEntry]: ...
    def __getitem__(self, position: int | slice) -> DiffEntry | list[DiffEntry]:
        if isinstance(position, slice):
            return [self[each] for each in range(len(self))[position]]
        return self._entry(self._codes[position], self.olds[position], self.news[position])

    def __iter__(self) -> Iterator[DiffEntry]:
        return map(self._entry, self._codes, self.olds, self.news)

    def _entry(self, code: int, old: Equation, new: Equation) -> DiffEntry:
        kind, aspects, inner = self._verdicts[code]
        return DiffEntry(kind, old if old >= 0 else None, new if new >= 0 else None, aspects, inner)


class ValuePairs(Mapping[Value, Value]):
    """The new value for each old one that has a partner."""

    def __init__(self, partners: Sequence[Value]) -> None:
        self.partners = partners  # By old value, or -1.

    def __getitem__(self, old: Value) -> Value:
        if not 0 <= old < len(self.partners) or self.partners[old] < 0:
            raise KeyError(old)
        return self.partners[old]

    def __iter__(self) -> Iterator[Value]:
        olds = span(0, len(self.partners))
        return (old for old, new in zip(olds, self.partners, strict=True) if new >= 0)

    def __len__(self) -> int:
        return len(self.partners) - self.partners.count(-1)
