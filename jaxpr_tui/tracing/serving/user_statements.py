"""Which statements of the user's have run that could change a library, by a call or a store."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator
from functools import cache
from types import FrameType

from jaxpr_tui.tracing.python import code_owners

Place = tuple[str, int]


def acting(with_current_line: bool) -> set[Place]:
    """A function of the user's that is running counts as one, since it may have done anything."""
    found: set[Place] = set()
    reached: dict[str, int] = {}
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        path = os.path.abspath(frame.f_code.co_filename)
        if frame.f_code.co_name == "<module>":
            reached[path] = frame.f_lineno
        elif with_current_line and path in code_owners.loaded_text:
            found.add((path, frame.f_lineno))
        frame = frame.f_back
    for path, text in code_owners.loaded_text.items():
        line = reached.get(path, sys.maxsize)
        for first, last in _acting_statements(text):
            if last < line or (with_current_line and first <= line):
                found.add((path, first))
    return found


@cache
def _acting_statements(text: str) -> list[tuple[int, int]]:
    try:
        statements = ast.parse(text).body
    except (SyntaxError, ValueError):  # Python has refused it too, so none of it has run.
        return []
    acts = (it for it in statements if any(map(_can_act, _run_at_once(it))))
    return [(it.lineno, it.end_lineno or it.lineno) for it in acts]


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    later = node.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else []
    for child in ast.iter_child_nodes(node):
        if child not in later:
            yield from _run_at_once(child)


def _can_act(node: ast.AST) -> bool:
    if isinstance(node, (ast.Attribute, ast.Subscript)):
        return not isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.ClassDef) and (node.bases or node.keywords):
        return True  # A base class may register it.
    return isinstance(node, (ast.Call, ast.AugAssign)) or bool(getattr(node, "decorator_list", ()))
