"""Pairing the equal elements of two sequences, in time that grows with their difference."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TypeVar

from jaxpr_tui.analysis.chunks import paced, release
from jaxpr_tui.program import cancelling

Element = TypeVar("Element")
Pairs = list[tuple[int, int]]
_EXACT_EDITS = 1500
_HURRIED_EDITS = 24


def within(old: Sequence[object], new: Sequence[object], edits: int) -> Pairs | None:
    """A longest common subsequence, if at most `edits` insertions and removals separate the two."""
    pairs, reached = _furthest(old, new, 0, 0, edits)
    if reached == (len(old), len(new)):
        return pairs
    release(pairs)
    return None


def align(old: Sequence[object], new: Sequence[object]) -> Pairs:
    return attempt(old, new)[0]


def attempt(old: Sequence[object], new: Sequence[object]) -> tuple[Pairs, bool]:
    """A common subsequence, and whether it is known to be a longest one."""
    if not old or not new:
        return [], True
    # An element that the other side lacks can pair with nothing, and would only use up edits.
    shared = set(paced(old)) & set(paced(new))
    lefts = [i for i, element in enumerate(old) if element in shared]
    rights = [j for j, element in enumerate(new) if element in shared]
    pairs, is_exact = _search([old[i] for i in lefts], [new[j] for j in rights])
    for position, (i, j) in enumerate(pairs):
        pairs[position] = lefts[i], rights[j]
    return pairs, is_exact


def embedding(old: Sequence[object], new: Sequence[object]) -> Pairs | None:
    """All of the shorter one, if the longer one only has more between its elements."""
    if len(old) > len(new):
        mirrored = embedding(new, old)
        if mirrored is not None:
            for position, (j, i) in enumerate(mirrored):
                mirrored[position] = i, j
        return mirrored
    pairs: Pairs = []
    for j, element in enumerate(new):
        if len(pairs) < len(old) and old[len(pairs)] == element:
            pairs.append((len(pairs), j))
    if len(pairs) == len(old):
        return pairs
    release(pairs)
    return None


def _search(old: Sequence[object], new: Sequence[object]) -> tuple[Pairs, bool]:
    if abs(len(old) - len(new)) > _EXACT_EDITS and (found := embedding(old, new)) is not None:
        return found, True
    pairs, reached = _furthest(old, new, 0, 0, _EXACT_EDITS)
    is_exact, edits = reached == (len(old), len(new)), _EXACT_EDITS
    while reached[0] < len(old) and reached[1] < len(new):
        edits = max(edits // 2, _HURRIED_EDITS)
        found, reached = _furthest(old, new, *reached, edits)
        pairs += found
    return pairs, is_exact or len(pairs) == min(len(old), len(new))


def in_order(pairs: Pairs) -> Pairs:
    """The most of these that cross no other. They are sorted by their first members."""
    ends: list[int] = []  # The least second member that ends a chain of each length,
    lasts: list[int] = []  # and the position of its pair.
    before: list[int] = []
    for position, (_, right) in enumerate(pairs):
        length = bisect_left(ends, right)
        before.append(lasts[length - 1] if length else -1)
        ends[length : length + 1], lasts[length : length + 1] = [right], [position]
    chain, position = [], lasts[-1] if lasts else -1
    while position >= 0:
        chain.append(pairs[position])
        position = before[position]
    chain.reverse()
    return chain


def gaps(
    olds: Sequence[Element], news: Sequence[Element], pairs: Pairs
) -> Iterator[tuple[Sequence[Element], Sequence[Element], list[tuple[Element, Element]]]]:
    """What lies unpaired before each pair, with that pair, and at last what lies after them all."""
    left = right = 0
    for i, j in pairs:
        yield olds[left:i], news[right:j], [(olds[i], news[j])]
        left, right = i + 1, j + 1
    yield olds[left:], news[right:], []


def _furthest(
    old: Sequence[object], new: Sequence[object], left: int, right: int, edits: int
) -> tuple[Pairs, tuple[int, int]]:
    """Myers's search from `(left, right)`. Entry `k` of a round has made `k` removals."""
    old_end, new_end = len(old), len(new)
    rounds: list[list[int]] = []
    previous = [-1, left]
    for made in range(edits + 1):
        cancelling.check()
        current, offset = [-1], right - left + made
        for k in range(made + 1):
            x = previous[k + 1] if previous[k + 1] > previous[k] else previous[k] + 1
            y = x + offset - 2 * k
            while x < old_end and y < new_end and old[x] == new[y]:
                x += 1
                y += 1
            current.append(x)
        rounds.append(previous)
        previous = [*current, -1]
        removals, odd = divmod(offset + old_end - new_end, 2)
        if not odd and 0 <= removals <= made and previous[removals + 1] >= old_end:
            break
    else:
        progress = [
            min(x, old_end) + min(x + offset - 2 * k, new_end) for k, x in enumerate(previous[1:-1])
        ]
        removals = progress.index(max(progress))
    x = previous[removals + 1]
    reached = min(x, old_end), min(x + offset - 2 * removals, new_end)
    pairs: Pairs = []
    for before in reversed(rounds):
        shift, is_insertion = offset - 2 * removals, before[removals + 1] > before[removals]
        start = before[removals + 1] if is_insertion else before[removals] + 1
        pairs += [(i, i + shift) for i in range(x - 1, start - 1, -1)]
        x, offset = start, offset - 1
        if not is_insertion:
            x, removals = x - 1, removals - 1
    pairs.reverse()
    return pairs, reached
