"""An update whose result is thrown away, as if the array had changed in place."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.features.checks.analysis import reading_source
from jaxpr_tui.features.checks.analysis.reading_source import Function
from jaxpr_tui.program.model import Frame

_AFTER_AT = {"set", "add", "subtract", "multiply", "mul", "divide", "power", "min", "max", "apply"}
_FUNCTIONS = re.compile(
    r"dynamic_update_\w+|scatter(_\w+)?|put|put_along_axis|place|fill_diagonal|sort"
    r"|with_sharding_constraint"
)


def find(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    for file, function, _ in reading_source.traced_functions(flat.program):
        for statement, call in _discarded(function):
            frame = reading_source.frame_at(file, function, statement)
            made = _equations_at(flat, reading_source.frame_at(file, function, call))
            is_method = isinstance(call.func, ast.Attribute) and _is_at(call.func)
            if any(flat.operation(it).effects for it in made):
                continue  # A Ref does change in place.
            if made or (is_method and _may_have_been_pruned(flat)):
                name = ast.unparse(call.func)
                message = (
                    f"{name}(…) gives a new array and changes nothing, and that is never used."
                )
                yield Finding(frame, message, made[-1:])


def _may_have_been_pruned(flat: Flat) -> bool:
    """JAX removes dead code from a body when it differentiates that."""
    is_differentiated = any(it.is_forward or it.backward for it in flat.program.scopes)
    return is_differentiated and not any(aval.is_ref for aval in flat.program.avals)


def _equations_at(flat: Flat, call: Frame) -> list[Equation]:
    frames = flat.program.frames
    own = {n for n, it in enumerate(frames) if (it.file, *it[4:]) == (call.file, *call[4:])}
    candidates = flat.all_equations if own else ()
    found = (it for it in candidates if not own.isdisjoint(walking.own_frames(flat, it)[:1]))
    return list(found)


def _discarded(function: Function) -> Iterator[tuple[ast.stmt, ast.Call]]:
    for node in reading_source.own_nodes(function):
        call = getattr(node, "value", None)
        if not (isinstance(call, ast.Call) and _is_update(call)):
            continue
        if isinstance(node, ast.Expr) or (
            isinstance(node, ast.Assign) and _is_unread(function, node)
        ):
            yield node, call


def _is_at(method: ast.Attribute) -> bool:
    indexed = method.value.value if isinstance(method.value, ast.Subscript) else None
    return method.attr in _AFTER_AT and isinstance(indexed, ast.Attribute) and indexed.attr == "at"


def _is_update(call: ast.Call) -> bool:
    if isinstance(call.func, ast.Attribute):
        return _is_at(call.func) or bool(_FUNCTIONS.fullmatch(call.func.attr))
    return isinstance(call.func, ast.Name) and bool(_FUNCTIONS.fullmatch(call.func.id))


def _is_unread(function: Function, assignment: ast.Assign) -> bool:
    """Whether it binds a name that nothing can read afterwards."""
    target, *others = assignment.targets
    if others or not isinstance(target, ast.Name) or target.id.startswith("_"):
        return False
    own, end = (
        set(reading_source.own_nodes(function)),
        (assignment.end_lineno, assignment.end_col_offset),
    )
    loops = [
        it for it in own if isinstance(it, (ast.For, ast.While)) and assignment in ast.walk(it)
    ]
    in_loop = {node for loop in loops for node in ast.walk(loop)}
    for node in ast.walk(function):
        if isinstance(node, (ast.Global, ast.Nonlocal)) and target.id in node.names:
            return False
        if isinstance(node, ast.Name) and node is not target and node.id in (target.id, "locals"):
            is_before = node in own and (node.lineno, node.col_offset) < end
            if not is_before or node in in_loop:
                return False
    return True


def unsure(lens: Lens) -> str:
    return "The source is not at hand." if reading_source.lacks_source(lens.flat.program) else ""


CHECK = Check(
    "wrong",
    "The result of .at[].set, or of another update, is thrown away.",
    "An array of JAX's never changes: an update gives a new one. This finds an update that stands "
    "alone as a statement, or whose name is never read again. A Ref does "
    "change, and is left alone.",
    "Use the result, as in x = x.at[i].set(v), and return it.",
    wrong="""
    def f(x):
        x.at[0].set(1.0)
        return x
    f_args = (jnp.zeros(3),)
    """,
    right="""
    def f(x):
        return x.at[0].set(1.0)
    f_args = (jnp.zeros(3),)
    """,
    find=find,
    unsure=unsure,
)
