"""Pairing the equations of two bodies by the inputs that they read, and outwards from there.

In a model every layer looks like every other, and only its weights tell which one it is.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from functools import cache

from jaxpr_tui.analysis.diff import alignment
from jaxpr_tui.analysis.diff.sides import Side
from jaxpr_tui.program.source_text import lines_of

_MOST_ALIKE = 4  # A value with more readers of one kind says nothing about which is which.


def by_data_flow(
    sides: tuple[Side, Side],
    equations: tuple[Sequence[int], Sequence[int]],
    known: Iterable[tuple[int, int]],
    strangers: tuple[set[int], set[int]],
) -> alignment.Pairs:
    """Positions in `equations`. `known` are paired values, and `strangers` unpaired inputs."""
    left, right = (_Graph(*parts) for parts in zip(sides, equations, strangers, strict=True))
    partners: dict[int, int] = {}
    taken: set[int] = set()
    seen: set[tuple[int, int]] = set()
    # Nearest first. A pair whose scopes or lines of code differ waits until nothing else is left.
    likely: deque[tuple[int, int]] = deque()
    doubtful: deque[tuple[int, int]] = deque()

    def propose(old_value: int, new_value: int) -> None:
        if old_value < 0 or new_value < 0 or (old_value, new_value) in seen:
            return
        seen.add((old_value, new_value))
        theirs = right.neighbours(new_value)
        for role, olds in left.neighbours(old_value).items():
            news = theirs.get(role, ())
            if len(olds) == len(news) <= _MOST_ALIKE:
                for old, new in zip(olds, news, strict=True):
                    is_likely = left.origin(old) == right.origin(new)
                    (likely if is_likely else doubtful).append((old, new))

    for pair in known:
        propose(*pair)
    while likely or doubtful:
        old, new = (likely or doubtful).popleft()
        if old not in partners and new not in taken:
            partners[old] = new
            taken.add(new)
            for pair in zip(left.atoms(old), right.atoms(new), strict=True):
                propose(*pair)
    positions = [(left.positions[old], right.positions[new]) for old, new in partners.items()]
    return alignment.in_order(sorted(positions))


class _Graph:
    def __init__(self, side: Side, equations: Sequence[int], strangers: set[int]) -> None:
        self._side, self._flat = side, side.flat
        self.positions = {equation: position for position, equation in enumerate(equations)}
        self._mentions: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for equation in equations:
            atoms = self.atoms(equation)
            if strangers.isdisjoint(atoms):
                for position, atom in enumerate(atoms):
                    self._mentions[atom].append((equation, position))
        self.neighbours = cache(self._neighbours)
        self._code = cache(self._code_of)

    def atoms(self, equation: int) -> list[int]:
        return [*self._side.lens.results(equation), *self._side.lens.operands(equation)]

    def _neighbours(self, value: int) -> dict[tuple[int, int], list[int]]:
        """The equations that bind or read a value, by what they are and where it stands in them."""
        found: dict[tuple[int, int], list[int]] = {}
        for equation, position in self._mentions.get(value, ()):
            found.setdefault((self._side.exact(equation), position), []).append(equation)
        return found

    def origin(self, equation: int) -> tuple[str, tuple[str, ...]]:
        flat = self._flat
        scope = flat.provenance.scopes[flat.scopes[equation]]
        return scope.text, self._code(flat.stacks[equation])

    def _code_of(self, stack: int) -> tuple[str, ...]:
        """The text of each line of a call stack, which an edit elsewhere does not change."""
        texts = []
        for frame in self._flat.provenance.frames(stack):
            lines = lines_of(self._flat.program.files[frame.file].text or "")
            texts.append("".join(lines[frame.line - 1 : frame.line]).strip() or frame.function)
        return tuple(texts)
