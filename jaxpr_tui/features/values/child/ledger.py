"""The origins of NaNs and infinities, and the sets of them that marks stand for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from jaxpr_tui.features.values.child.marks import distinct
from jaxpr_tui.tracing.interpreter.observers import Position

Kind = Literal["nan", "inf"]
KINDS: dict[Kind, Callable[[Any], Any]] = {
    "nan": np.isnan,
    "inf": lambda numbers: np.isinf(numbers) & ~np.isnan(numbers),  # A complex one can be both.
}
# A set of origins has the bit of each one's number, so that a union of thousands is quick.
OriginSet = int


def members(origins: OriginSet) -> Iterator[int]:
    while origins:
        yield first_of(origins)
        origins &= origins - 1


def first_of(origins: OriginSet) -> int:
    """It is -1 for none."""
    return (origins & -origins).bit_length() - 1


@dataclass
class OriginFacts:
    kind: Kind
    position: Position
    why: str
    is_constant: bool = False
    line: str = ""  # As in " at model.py:12", for one that an equation in a loop made.
    causes: set[int] = field(default_factory=set)
    wrapped_at: Position | None = None  # Where an integer wrapped that has taken part in it.
    wrap: str = ""


class Ledger:
    """Numbers origins as they arise, and sets of them as they meet. A set is of one kind."""

    def __init__(self) -> None:
        self.facts: list[OriginFacts] = []
        self.masked: OriginSet = 0  # A select of the forward pass has dropped all of it.
        self.unmasked: OriginSet = 0  # It was masked, and the backward pass multiplied it by zero.
        self.presumed: OriginSet = 0  # Its blame was kept over iterations that ran compiled.
        self._numbers: dict[tuple[Kind, Position], int] = {}
        self._sets: list[OriginSet] = [0]
        self._marks: dict[OriginSet, int] = {0: 0}
        self._of_equation: dict[object, OriginSet] = {}
        self._repeats: OriginSet = 0  # Those whose equation was an origin before.

    def origin(self, kind: Kind, position: Position, describe: Callable[[], OriginFacts]) -> int:
        """The same position has the same number when the program is run again."""
        if (kind, position) not in self._numbers:
            number, equation = len(self.facts), (kind, position.address, position.binder)
            self.facts.append(describe())
            self._numbers[kind, position] = number
            if equation in self._of_equation:
                self._repeats |= 1 << number
            self._of_equation[equation] = self._of_equation.get(equation, 0) | 1 << number
        return self._numbers[kind, position]

    def note_wrapped(self, position: Position, wrapped_at: Position, why: str) -> None:
        """For the origins at this position, if there are any."""
        for kind in KINDS:
            if (number := self._numbers.get((kind, position))) is not None:
                self.facts[number].wrapped_at, self.facts[number].wrap = wrapped_at, why

    def mark(self, origins: OriginSet) -> int:
        """Of one equation's origins only the first is kept, or a loop's sets would never end."""
        for repeat in members(origins & self._repeats):
            kind, (address, _, binder) = self.facts[repeat].kind, self.facts[repeat].position
            if first_of(origins & self._of_equation[kind, address, binder]) != repeat:
                origins ^= 1 << repeat
        if origins not in self._marks:
            self._sets.append(origins)
            self._marks[origins] = len(self._sets) - 1
        return self._marks[origins]

    def origins(self, marks: Iterable[int]) -> OriginSet:
        found = 0
        for mark in marks:
            found |= self._sets[mark]
        return found

    def kind(self, mark: int) -> Kind:
        return self.facts[first_of(self._sets[mark])].kind

    def of_kind(self, marks: Any, kind: Kind) -> Any:
        """With 0 in place of the marks of the other kind."""
        others = [mark for mark in distinct(marks) if self.kind(mark) != kind]
        return np.where(np.isin(marks, others), 0, marks) if others else marks

    def overall(self, marks: Iterable[Any], kind: Kind) -> int:
        """One mark for all the origins of a kind in these arrays."""
        found = (mark for array in marks for mark in distinct(array) if self.kind(mark) == kind)
        return self.mark(self.origins(found))

    def merged(self, left: Any, right: Any) -> Any:
        """Element by element, the union of two arrays of marks of one kind."""
        left, right = np.broadcast_arrays(left, right)
        merged = np.array(np.maximum(left, right), np.int32)
        clash = (left != right) & (left != 0) & (right != 0)
        if clash.any():
            pairs = left[clash].astype(np.int64) << 32 | right[clash].astype(np.int64)
            if pairs.min() == pairs.max():
                pairs, positions = pairs[:1], np.zeros(1, np.intp)
            else:
                pairs, positions = np.unique(pairs, return_inverse=True)
            unions = [self.mark(self.origins(divmod(pair, 1 << 32))) for pair in pairs.tolist()]
            merged[clash] = np.array(unions)[positions]
        return merged
