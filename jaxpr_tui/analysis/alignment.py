"""Pairing the equal elements of two sequences, in time that grows with their difference."""

from __future__ import annotations

from collections.abc import Sequence

Pairs = list[tuple[int, int]]
_EXACT_EDITS = 1500
_HURRIED_EDITS = 24


def within(old: Sequence[object], new: Sequence[object], edits: int) -> Pairs | None:
    """A longest common subsequence, if at most `edits` insertions and removals separate the two."""
    pairs, reached = _furthest(old, new, 0, 0, edits)
    return pairs if reached == (len(old), len(new)) else None


def align(old: Sequence[object], new: Sequence[object]) -> Pairs:
    """The best pairing of similar sequences, and a good one of very different ones."""
    pairs: Pairs = []
    reached, edits = (0, 0), _EXACT_EDITS
    while reached[0] < len(old) and reached[1] < len(new):
        found, reached = _furthest(old, new, *reached, edits)
        pairs += found
        edits = max(edits // 2, _HURRIED_EDITS)
    return pairs


def _furthest(
    old: Sequence[object], new: Sequence[object], left: int, right: int, edits: int
) -> tuple[Pairs, tuple[int, int]]:
    """Myers's search from `(left, right)`. Entry `k` of a round has made `k` removals."""
    old_end, new_end = len(old), len(new)
    rounds: list[list[int]] = []
    previous = [-1, left]
    for made in range(edits + 1):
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
        x, removals, offset = start - (not is_insertion), removals - (not is_insertion), offset - 1
    return pairs[::-1], reached
