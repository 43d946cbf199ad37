"""What the source says, where the jaxpr no longer does."""

from __future__ import annotations

import ast
from functools import lru_cache

from jaxpr_tui.analysis.checks.walking import frames_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.source_text import FUNCTIONS, lines_of, parsed, traced_text

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def call_text(flat: Flat, equation: Equation) -> str:
    """The expression that has called JAX for it. Empty if the source cannot be had."""
    frames = frames_of(flat, equation)
    frame = flat.program.frames[frames[0]] if frames else None
    text = frame and traced_text(flat.program.files[frame.file])[0]
    if not (frame and text):
        return ""
    code = [
        line.encode(errors="replace") for line in lines_of(text)[frame.line - 1 : frame.end_line]
    ]
    if code and frame.end_column:
        code[-1] = code[-1][: frame.end_column]
    return b"\n".join(code)[frame.column :].decode(errors="replace")


def traced_functions(program: Program) -> list[tuple[int, Function, set[int]]]:
    """The user's functions that are on a stack: each one's file, and its lines that are."""
    lines: dict[int, set[int]] = {}
    for frame in program.frames:
        if not program.files[frame.file].library:
            lines.setdefault(frame.file, set()).update(range(frame.line, frame.end_line + 1))
    found = []
    for file, traced in lines.items():
        for function in _functions(traced_text(program.files[file])[0] or ""):
            own = {node.lineno for node in own_nodes(function) if hasattr(node, "lineno")}
            if own & traced:
                found.append((file, function, traced))
    return found


def written_floats(program: Program) -> set[float]:
    """In the user's own files that have a part in it."""
    trees = (parsed(traced_text(file)[0] or "") for file in program.files if not file.library)
    nodes = (node for tree in trees if tree for node in ast.walk(tree))
    return {it.value for it in nodes if isinstance(it, ast.Constant) and type(it.value) is float}


def lacks_source(program: Program) -> bool:
    own = [file for file in program.files if not (file.library or file.path == "<command line>")]
    return any(not _functions(traced_text(file)[0] or "") for file in own)


@lru_cache(maxsize=16)
def _functions(text: str) -> list[Function]:
    """There are none if it does not parse, as the excerpt in a snapshot may not."""
    tree = parsed(text)
    return [it for it in ast.walk(tree) if isinstance(it, FUNCTIONS)] if tree else []


def own_nodes(function: Function) -> list[ast.AST]:
    """Of its body, without those inside the functions that it defines."""
    body = function.body
    nodes: list[ast.AST] = list(body) if isinstance(body, list) else [body]
    for node in nodes:
        if not isinstance(node, FUNCTIONS):
            nodes += ast.iter_child_nodes(node)
    return [node for node in nodes if not isinstance(node, FUNCTIONS)]


def frame_at(file: int, function: Function, node: ast.expr | ast.stmt) -> Frame:
    name, end = getattr(function, "name", "<lambda>"), node.end_lineno or node.lineno
    return Frame(file, name, node.lineno, node.col_offset, end, node.end_col_offset or 0)
