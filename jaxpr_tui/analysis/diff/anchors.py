"""Pairing the equations of two bodies by the inputs that they read, and outwards from there.

In a model every layer looks like every other, and only its weights tell which one it is.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence

from jaxpr_tui.analysis.chunks import release
from jaxpr_tui.analysis.diff import alignment
from jaxpr_tui.analysis.diff.sides import Side
from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.numbers import Atom, Equation, Value, numbered
from jaxpr_tui.program import cancelling
from jaxpr_tui.program.model import Frame

_MOST_ALIKE = 4  # A value with more readers of one kind says nothing about which is which.
_WORTH_KEEPING = 16  # The neighbours of a value with more mentions are worked out only once.
_Neighbours = dict[tuple[int, int], list[int]]


def by_data_flow(
    sides: tuple[Side, Side],
    sites: tuple[Site, Site],
    equations: tuple[Sequence[Equation], Sequence[Equation]],
    known: Iterable[tuple[Atom, Atom]],
    strangers: tuple[set[Value], set[Value]],
) -> alignment.Pairs:
    """Positions in `equations`. `known` are paired values, and `strangers` unpaired inputs."""
    left, right = (_Graph(*parts) for parts in zip(sides, sites, equations, strangers, strict=True))
    partners = numbered([-1]) * len(equations[0])
    taken = bytearray(len(equations[1]))
    # The pairs of values that were proposed. Few old values are in more than one.
    first_proposed, first_old = numbered([-1]) * len(sites[0].body.avals), sites[0].first_value
    also_proposed: set[tuple[Atom, Atom]] = set()
    # Nearest first. A pair whose scopes or lines of code differ waits until nothing else is left.
    likely: deque[tuple[int, int]] = deque()
    doubtful: deque[tuple[int, int]] = deque()

    def propose(old_value: Atom, new_value: Atom) -> None:
        if old_value < 0 or new_value < 0:
            return
        first = first_proposed[old_value - first_old]
        if first < 0:
            first_proposed[old_value - first_old] = new_value
        elif first == new_value or (old_value, new_value) in also_proposed:
            return
        else:
            also_proposed.add((old_value, new_value))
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
        cancelling.check()
        old, new = (likely or doubtful).popleft()
        if partners[old] < 0 and not taken[new]:
            partners[old] = new
            taken[new] = 1
            for pair in zip(left.atoms(old), right.atoms(new), strict=True):
                propose(*pair)
    pairs = [(old, new) for old, new in enumerate(partners) if new >= 0]
    ordered = alignment.in_order(pairs)
    release(pairs)
    return ordered


class _Graph:
    """Which equations of one body mention which values. An equation is its position in the body."""

    def __init__(
        self, side: Side, site: Site, equations: Sequence[Equation], strangers: set[Value]
    ) -> None:
        self._side, self._flat, self._equations = side, side.flat, equations
        self._first_value = site.first_value
        # The mentions of each value form a chain through three columns, from the last one back.
        self._last = numbered([-1]) * len(site.body.avals)
        self._earlier, self._mentioner, self._place = numbered(), numbered(), numbered()
        for position in range(len(equations)):
            atoms = self.atoms(position)
            if not strangers.isdisjoint(atoms):
                continue
            for place, atom in enumerate(atoms):
                if atom >= 0:
                    self._earlier.append(self._last[atom - site.first_value])
                    self._last[atom - site.first_value] = len(self._place)
                    self._mentioner.append(position)
                    self._place.append(place)
        self._popular: dict[Atom, _Neighbours] = {}
        self._code: dict[int, tuple[str, ...]] = {}  # By stack.

    def atoms(self, position: int) -> list[Atom]:
        lens, equation = self._side.lens, self._equations[position]
        return [*lens.results(equation), *lens.operands(equation)]

    def neighbours(self, value: Atom) -> _Neighbours:
        """The equations that bind or read a value, by what they are and where it stands in them."""
        if value in self._popular:
            return self._popular[value]
        mentions, mention = [], self._last[value - self._first_value]
        while mention >= 0:
            mentions.append(mention)
            mention = self._earlier[mention]
        found: _Neighbours = {}
        for mention in reversed(mentions):
            position = self._mentioner[mention]
            role = self._side.exact(self._equations[position]), self._place[mention]
            found.setdefault(role, []).append(position)
        if len(mentions) > _WORTH_KEEPING:
            self._popular[value] = found
        return found

    def origin(self, position: int) -> tuple[str, tuple[str, ...]]:
        """Its scope and the text of its call stack, which an edit elsewhere does not change."""
        flat, equation = self._flat, self._equations[position]
        stack = flat.stacks[equation]
        if stack not in self._code:
            self._code[stack] = tuple(map(self._line, flat.provenance.frames(stack)))
        return flat.provenance.scopes[flat.scopes[equation]].text, self._code[stack]

    def _line(self, frame: Frame) -> str:
        lines = self._side.lines(frame.file)
        return "".join(lines[frame.line - 1 : frame.line]).strip() or frame.function
