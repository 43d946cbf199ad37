"""The names outside a traced function that it has read, as its source spells them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from jaxpr_tui.features.checks.analysis import reading_source
from jaxpr_tui.features.checks.analysis.reading_source import Function
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.tracing.jax_compat import jaxprs, tracebacks
from jaxpr_tui.tracing.python import code_owners

_ONLY_TELLING = ("print", "debug", "info", "warning", "warn", "error", "log")


class Read(NamedTuple):
    code: CodeType  # Of the function that reads it.
    name: str
    # What follows the name: whether each step is an attribute, and its name or its key.
    steps: tuple[tuple[bool, Any], ...]
    frame: Frame

    def text(self, steps: int) -> str:
        parts = (f".{key}" if is_field else f"[{key!r}]" for is_field, key in self.steps[:steps])
        return self.name + "".join(parts)


def users_codes(jaxpr: Any) -> list[CodeType]:
    stacks = {equation.source_info.traceback for equation in jaxprs.all_equations(jaxpr)}
    codes = {id(code): code for stack in stacks for code, _ in tracebacks.raw_frames(stack, False)}
    return [code for code in codes.values() if code_owners.owner(code.co_filename) == "user"]


def reads(program: Program, jaxpr: Any) -> Iterator[Read]:
    codes = users_codes(jaxpr)
    for file, function, traced in reading_source.traced_functions(program):
        first = min(node.lineno for node in (function, *getattr(function, "decorator_list", ())))
        name, path = getattr(function, "name", "<lambda>"), program.files[file].path
        for code in codes:
            is_at = (code.co_name, code.co_firstlineno) == (name, first)
            if is_at and path.endswith(code.co_filename.rpartition("/")[2]):
                yield from _reads_of(code, file, function, traced)


def _reads_of(code: CodeType, file: int, function: Function, traced: set[int]) -> Iterator[Read]:
    nodes = reading_source.own_nodes(function)
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    # What it writes itself, such as a count of its traces, is no capture.
    written = {ast.unparse(it) for it in nodes if isinstance(getattr(it, "ctx", None), ast.Store)}
    for node in nodes:
        if isinstance(node, ast.Name) and _has_a_say(node, parents, traced):
            steps, whole = _steps_after(node, parents)
            if not written & {
                ast.unparse(it) for it in ast.walk(whole) if isinstance(it, ast.expr)
            }:
                yield Read(code, node.id, steps, reading_source.frame_at(file, function, whole))


def _steps_after(
    node: ast.expr, parents: dict[ast.AST, ast.AST]
) -> tuple[tuple[tuple[bool, Any], ...], ast.expr]:
    steps: list[tuple[bool, Any]] = []
    while getattr(parent := parents.get(node), "value", None) is node:
        if isinstance(parent, ast.Attribute):
            steps.append((True, parent.attr))
        elif isinstance(parent, ast.Subscript) and isinstance(parent.slice, ast.Constant):
            steps.append((False, parent.slice.value))
        else:
            break
        node = parent
    return tuple(steps), node


def _has_a_say(node: ast.AST, parents: dict[ast.AST, ast.AST], traced: set[int]) -> bool:
    """Not in a message, nor in a branch that has made no equation."""
    while (parent := parents.get(node)) is not None:
        if isinstance(parent, (ast.Assert, ast.Raise, ast.JoinedStr, ast.ExceptHandler)):
            return False
        is_statement = isinstance(parent, ast.Expr) and isinstance(parent.value, ast.Call)
        if is_statement and ast.unparse(node).partition("(")[0].endswith(_ONLY_TELLING):
            return False
        if isinstance(parent, ast.If) and node is not parent.test:
            branch = parent.body if node in parent.body else parent.orelse
            lines = range(branch[0].lineno, (branch[-1].end_lineno or 0) + 1)
            if traced.isdisjoint(lines):
                return False
        elif isinstance(parent, ast.If) and all(map(_only_tells, parent.body + parent.orelse)):
            return False
        node = parent
    return True


def _only_tells(statement: ast.stmt) -> bool:
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or isinstance(statement, (ast.Raise, ast.Assert, ast.Pass))
