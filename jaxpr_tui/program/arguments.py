"""ARGs as a shell hands them over."""

from __future__ import annotations

import re
from collections.abc import Iterable


def rejoined(words: Iterable[str]) -> tuple[str, ...]:
    """Put back together an unquoted `f32[2, 3]`, which the shell has split at its space."""
    arguments: list[str] = []
    depth = 0
    for word in words:
        if depth > 0:
            arguments[-1] += f" {word}"
        else:
            arguments.append(word)
        code = re.sub(r""""[^"]*"|'[^']*'""", "", word)
        depth = max(0, depth + sum(map(code.count, "([{")) - sum(map(code.count, ")]}")))
    return tuple(arguments)
