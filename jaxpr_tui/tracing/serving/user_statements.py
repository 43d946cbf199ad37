"""Whether code of the user's has run that could change another module, by a call or a store."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from types import FrameType

from jaxpr_tui.program.source_text import parsed
from jaxpr_tui.tracing.python import code_owners

# What stands above the imports of many programs. A spare compares the variables, the path and the
# directory by itself, and the rest changes nothing that a library reads.
_HARMLESS = re.compile(
    r"(os\.environ|os\.path|sys\.path)(\.\w+)?|os\.(getenv|getcwd|chdir)|logging\.getLogger"
    r"|str|int|float|bool|len|dict|list|tuple|print|(pathlib\.)?Path|(typing\.)?(TypeVar|NamedTuple)"
    r"|(dataclasses\.)?(dataclass|field)"
)
_NEVER = sys.maxsize
_HARMLESS_METHODS = ("resolve", "absolute", "format", "join", "split", "strip", "lower")


def may_have_acted() -> bool:
    """A function of the user's that is running may have done anything, and so may an ARG."""
    reached: dict[str, int] = {}
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        path = os.path.abspath(frame.f_code.co_filename)
        if frame.f_code.co_filename == code_owners.EXPRESSION_FILE:
            return True
        if frame.f_code.co_name == "<module>":
            reached[path] = frame.f_lineno
        elif path in code_owners.loaded_text:
            return True
        frame = frame.f_back
    return any(
        _first_act(text) <= reached.get(path, _NEVER - 1)
        for path, text in code_owners.loaded_text.items()
    )


@cache
def _first_act(text: str) -> int:
    if (tree := parsed(text)) is None:  # Python has refused it too, so none of it has run.
        return _NEVER
    return next((it.lineno for it in tree.body if any(map(_can_act, _run_at_once(it)))), _NEVER)


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    later = node.body if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) else []
    for child in ast.iter_child_nodes(node):
        if child not in later:
            yield from _run_at_once(child)


def _can_act(node: ast.AST) -> bool:
    return not all(map(_is_harmless, _called_or_changed(node)))


def _called_or_changed(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return [node.func]
    if isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return [node.value if isinstance(node, ast.Subscript) else node]
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return [node.target]  # It may be a library's list.
    decorators = [it for it in getattr(node, "decorator_list", ()) if not isinstance(it, ast.Call)]
    if isinstance(node, ast.ClassDef):  # A base class may register it.
        return [*decorators, *node.bases, *(it.value for it in node.keywords)]
    return decorators


def _is_harmless(node: ast.expr) -> bool:
    if isinstance(node, ast.Attribute) and isinstance(node.value, (ast.Call, ast.Constant)):
        return node.attr in _HARMLESS_METHODS  # The call before it is judged on its own.
    return bool(_HARMLESS.fullmatch(ast.unparse(node)))
