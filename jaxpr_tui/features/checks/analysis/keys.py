"""Following keys through a program, to find two uses of one.

Values that must be equal get one number. A loop is gone through twice, which shows what is the
same in every iteration.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation
from jaxpr_tui.program import cancelling
from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.primitives import is_callback

_USES = ("random_bits", "random_split", "random_gamma")
_SAME = (walking.MOVES - {"transpose", "rev"}) | {"random_wrap", "random_unwrap"}
_SAME |= {"convert_element_type"}
_NEW = ("random_split", "random_clone")
# Diffrax derives the same path from one key at every step, as it must.
_REDRAWS_ON_PURPOSE = "_brownian"
_DEEPEST = 6  # Loops that are gone through twice, each of which doubles the work.
_MOST_EARLIER = 8  # Uses of one key that a later one is compared with.

Branches = frozenset[tuple[Hashable, int]]  # For each `cond` around something, its branch.
Passes = tuple[tuple[Equation, int], ...]  # For each loop around it, the first pass or the second.
_NO_BRANCHES: Branches = frozenset()


class KeyUse(NamedTuple):
    equation: Equation
    branches: Branches
    passes: Passes


def repeated_uses(lens: Lens) -> list[tuple[KeyUse, KeyUse]]:
    """Pairs that can both happen, the earlier first."""
    uses = _uses(lens)
    if not uses:
        return []
    numbering = _Numbering(lens.flat, uses)
    descend(numbering.go_through(lens.flat.top, _NO_BRANCHES, ()))
    return numbering.pairs


def loop_between(earlier: KeyUse, later: KeyUse) -> Equation | None:
    """The loop in two iterations of which they lie."""
    for (loop, first), (other, second) in zip(earlier.passes, later.passes, strict=False):
        if loop == other and first != second:
            return loop
    return None


def _uses(lens: Lens) -> set[Equation]:
    """The backward pass draws again what the forward pass has not kept."""
    flat = lens.flat
    found = walking.equations_of(flat, _USES)
    return {it for it in found if lens.dead.live[it] and not flat.is_backward(it)}


def draws(lens: Lens) -> list[Equation]:
    """The uses that make numbers, and not other keys."""
    return [it for it in _uses(lens) if walking.primitive(lens.flat, it) != "random_split"]


def redraws_on_purpose(flat: Flat, equation: Equation) -> bool:
    files = (flat.program.files[it.file] for it in flat.provenance.frames(flat.stacks[equation]))
    return any(file.library and _REDRAWS_ON_PURPOSE in file.path for file in files)


def hoisted_uses(lens: Lens) -> Iterator[tuple[Equation, Equation]]:
    """Under `grad`, JAX moves out of a scan what is the same in every iteration. With its loop."""
    flat, uses = lens.flat, _uses(lens)

    def root(equation: Equation) -> tuple[int, str] | None:
        """The function that was traced for the body that it was made in."""
        frames = walking.own_frames(flat, equation)
        return flat.program.frames[frames[-1]][:2] if frames else None

    loops: dict[tuple[int, str] | None, Equation] = {}
    for loop in walking.equations_of(flat, ["scan"]) if uses else ():
        site = flat.bodies_of[loop][0]
        is_differentiated = flat.provenance.scopes[
            flat.scopes[loop]
        ].is_forward or flat.is_backward(loop)
        if is_differentiated and site.call and site.call.trips != 1:
            for function in set(map(root, site.equations)) - {root(loop), None}:
                loops.setdefault(function, loop)
    for use in sorted(uses) if loops else ():
        around = [site.holder for site in flat.enclosing(flat.site_of(use))]
        for position, equation in enumerate([use, *around]):
            if (scan := loops.get(root(equation))) is not None:
                place = walking.own_frames(flat, scan)
                if all(walking.own_frames(flat, it) != place for it in around[position:]):
                    yield use, scan
                    break


class _Numbering:
    def __init__(self, flat: Flat, uses: set[Equation]) -> None:
        self.pairs: list[tuple[KeyUse, KeyUse]] = []
        self._flat, self._uses = flat, uses
        self._with_uses = {site.holder for it in uses for site in flat.enclosing(flat.site_of(it))}
        self._numbers = list(range(len(flat.avals)))  # A literal is its own, negative, number.
        self._fresh = count(len(flat.avals))
        self._known: dict[Hashable, int] = {}
        self._wholes: dict[int, int] = {}  # Of each number that is a part of an array.
        # A `cond` under `vmap` has no bodies, so its branches go with the values.
        self._branches: dict[Atom, Branches] = {}
        self._used: dict[int, list[KeyUse]] = {}
        self._partly_used: dict[int, list[KeyUse]] = {}

    def _of(self, atom: Atom) -> int:
        return self._numbers[atom] if atom >= 0 else atom

    def _for(self, key: Hashable) -> int:
        if key not in self._known:
            self._known[key] = next(self._fresh)
        return self._known[key]

    def _part(self, whole: int, which: Hashable) -> int:
        number = self._for(("part", whole, which))
        self._wholes[number] = whole
        return number

    def _pass_on(self, atom: Atom, to: Atom) -> None:
        self._numbers[to] = self._of(atom)
        if atom in self._branches:
            self._branches[to] = self._branches[atom]

    # Bodies

    def go_through(self, site: Site, branches: Branches, passes: Passes) -> Descent:
        for equation in site.equations:
            cancelling.check()
            sites = self._flat.bodies_of.get(equation, [])
            kinds = [it.call.kind for it in sites if it.call]
            if kinds[:1] == ["call"] and "loop" not in kinds:
                yield self._call(equation, sites[0], branches, passes)
            elif equation in self._with_uses and "loop" in kinds:
                yield self._loop(equation, sites[kinds.index("loop")], branches, passes)
            elif equation in self._with_uses and "branch" in kinds:
                cond = next(self._fresh)
                for number, branch in enumerate(sites):
                    yield self._call(equation, branch, branches | {(cond, number)}, passes)
                for result in self._flat.results_of(equation):
                    self._numbers[result] = next(self._fresh)
            else:
                self._apply(equation, branches, passes)

    def _feed(self, holder: Equation, site: Site) -> None:
        operands = self._flat.operands_of(holder)
        for operand, binder in site.call.feeds if site.call else ():
            self._pass_on(operands[operand], site.binders[binder])

    def _yield(self, holder: Equation, site: Site) -> None:
        flat = self._flat
        for output, result in site.call.yields if site.call else ():
            self._pass_on(flat.outputs[site.outputs[output]], flat.results_of(holder)[result])

    def _call(self, holder: Equation, site: Site, branches: Branches, passes: Passes) -> Descent:
        self._feed(holder, site)
        yield self.go_through(site, branches, passes)
        self._yield(holder, site)

    def _loop(self, holder: Equation, site: Site, branches: Branches, passes: Passes) -> Descent:
        flat = self._flat
        assert site.call is not None
        self._feed(holder, site)
        wholes = {it: self._of(it) for it in site.inputs if flow.role(flat, it) == "xs"}
        carried = {
            binder: flat.outputs[site.outputs[output]] for _, output, binder in site.call.carries
        }
        is_once = site.call.trips in (0, 1) or len(passes) >= _DEEPEST
        for number in range(1 if is_once else 2):
            for binder, whole in wholes.items():
                self._numbers[binder] = self._part(whole, ("row", number))
            yield self.go_through(site, branches, (*passes, (holder, number)))
            self._yield(holder, site)
            for position, new in [(k, self._of(output)) for k, output in carried.items()]:
                self._numbers[site.binders[position]] = new
        for stacked in flat.results_of(holder)[len(carried) :]:
            self._numbers[stacked] = next(self._fresh)

    # Equations

    def _apply(self, equation: Equation, branches: Branches, passes: Passes) -> None:
        flat = self._flat
        operands, results = flat.operands_of(equation), flat.results_of(equation)
        inherited = _NO_BRANCHES
        if self._branches:
            inherited = inherited.union(*(self._branches.get(it, ()) for it in operands))
        if equation in self._uses:
            self._use(self._of(operands[0]), KeyUse(equation, branches | inherited, passes))
        given = list(map(self._of, operands))
        if walking.primitive(flat, equation) == "select_n":
            inherited = self._after_select(equation, given, inherited, passes)
        for result, number in zip(results, self._results(equation, given), strict=True):
            self._numbers[result] = number
            if inherited:
                self._branches[result] = inherited
            else:
                self._branches.pop(result, None)

    def _after_select(
        self, equation: Equation, given: Sequence[int], branches: Branches, passes: Passes
    ) -> Branches:
        """Under `vmap`, a select leads each operand into a branch, and one joins the results."""
        flat = self._flat
        if walking.function_called(flat, equation) not in ("cond", "switch"):
            return branches
        cond = walking.frames_of(flat, equation), walking.turn_of(flat, equation), passes
        outer = frozenset(pair for pair in branches if pair[0] != cond)
        return outer | {(cond, given[0])} if len(set(given[1:])) == 1 else outer

    def _results(self, equation: Equation, given: Sequence[int]) -> list[int]:
        flat, operation = self._flat, self._flat.operation(equation)
        name, results = operation.primitive, flat.results_of(equation)
        if name in _SAME and len(given) == len(results) == 1:
            return [given[0]]
        if name == "select_n" and len(set(given[1:])) == 1:
            return [given[1]]
        if name in _NEW or operation.effects or is_callback(name):
            return [next(self._fresh) for _ in results]
        if name == "unstack" and walking.integers(flat, equation, "axis") == [0]:
            shape = walking.shape_of(flat, flat.operands_of(equation)[0])
            return [self._part(given[0], (shape, row, row + 1)) for row in range(len(results))]
        if name == "slice" and (rows := self._rows(equation)):
            return [self._part(given[0], rows)]
        # Two lines that seed a key alike may well mean to.
        place = walking.frames_of(flat, equation) if name == "random_seed" else None
        key = flat.operations[equation], place, *given
        return [self._for((key, position, flat.avals[it])) for position, it in enumerate(results)]

    def _rows(self, equation: Equation) -> Hashable | None:
        """Those that a slice takes, if it takes them whole."""
        flat = self._flat
        shape = walking.shape_of(flat, flat.operands_of(equation)[0])
        taken = walking.shape_of(flat, flat.results_of(equation)[0])
        starts = walking.integers(flat, equation, "start_indices")
        ends = walking.integers(flat, equation, "limit_indices")
        is_plain = starts and ends and taken == (ends[0] - starts[0], *shape[1:])
        return (shape, starts[0], ends[0]) if is_plain else None

    def _use(self, key: int, use: KeyUse) -> None:
        wholes = [key]
        while wholes[-1] in self._wholes:
            wholes.append(self._wholes[wholes[-1]])
        earlier = [it for number in wholes for it in self._used.get(number, ())]
        for other in [*earlier, *self._partly_used.get(key, ())][:_MOST_EARLIER]:
            if not _exclude_each_other(other.branches, use.branches):
                self.pairs.append((other, use))
        for table, number in ((self._used, key), *((self._partly_used, it) for it in wholes[1:])):
            if len(known := table.setdefault(number, [])) < _MOST_EARLIER:
                known.append(use)


def _exclude_each_other(left: Branches, right: Branches) -> bool:
    taken = dict(left)
    return any(taken.get(cond, branch) != branch for cond, branch in right)
