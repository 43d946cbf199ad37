"""The syntax of `-t`. Options stay source text, which only the tracing process can evaluate."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from jaxpr_tui.program.errors import UserError, suggestion, usage_error

NAMES = (
    *("jit", "vmap", "grad", "value_and_grad", "jvp", "vjp"),
    *("jacfwd", "jacrev", "hessian", "remat", "sum"),
)
_ALIASES = {"checkpoint": "remat"}
_HINT = f"Write them outermost first, as in 'jit,vmap(in_axes=(None,0)),grad': {' '.join(NAMES)}."


class Transform(NamedTuple):
    """One transform of `-t`, with its options as they were typed."""

    name: str
    options: str = ""


def parse(text: str) -> tuple[Transform, ...]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            items = [ast.parse(item, mode="eval").body for item in _split(text)]
        return tuple(transform for item in items for transform in _unnest(item))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _unreadable(text) from None


def _unreadable(text: str) -> UserError:
    return usage_error(f"Cannot read the transforms {text!r}.", _HINT)


def _split(text: str) -> list[str]:
    """At the commas and spaces that lie outside every bracket."""
    items, depth = [""], 0
    for character in re.sub(r"\s+\(", "(", text):
        if character in "([{":
            depth += 1
        elif character in ")]}":
            depth -= 1
        if depth == 0 and (character == "," or character.isspace()):
            items.append("")
        else:
            items[-1] += character
    return [item for item in items if item]


def _name(node: ast.expr) -> str:
    written = ast.unparse(node.func if isinstance(node, ast.Call) else node)
    name = written.lower().removeprefix("jax.").removeprefix("jnp.")
    return _ALIASES.get(name, name)


def _unnest(node: ast.expr) -> Iterator[Transform]:
    name = _name(node)
    if name not in NAMES:
        raise usage_error(f"There is no transform {name!r}.{suggestion(name, NAMES)}", _HINT)
    if not isinstance(node, ast.Call):
        yield Transform(name)
        return
    inner = node.args[0] if node.args else None
    # `grad(f)` names the function, `jit(grad)` the next transform, and `grad(1)` an option.
    is_operand = isinstance(inner, ast.Name | ast.Attribute | ast.Call)
    positional = node.args[1:] if is_operand else node.args
    yield Transform(name, ", ".join(map(ast.unparse, [*positional, *node.keywords])))
    if inner and is_operand and _name(inner) not in ("f", "fn", "fun"):
        yield from _unnest(inner)
