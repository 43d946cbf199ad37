"""Recursion without Python's stack, since bodies nest deeper than its limit allows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from jaxpr_tui.program import cancelling

Descent: TypeAlias = Iterator["Descent"]


def descend(walk: Descent) -> None:
    """Run a generator that yields a generator wherever it would call itself."""
    stack = [walk]
    while stack:
        cancelling.check()
        inner = next(stack[-1], None)
        if inner is None:
            stack.pop()
        else:
            stack.append(inner)
