"""Reading a sharding back from its text, which is all that an older snapshot has of it."""

from __future__ import annotations

import ast
import re
import warnings

from jaxpr_tui.program.limits import MAX_PARAM_TEXT
from jaxpr_tui.program.model import Mesh, Sharding

_ON_MESH = re.compile(r"(?P<spec>P\(.*\)) on mesh\((?P<axes>.*)\)(?: in (?P<memory>\w+))?")
_MESH_AXIS = re.compile(r"(.*?)=([0-9]{1,18})(?:, |$)")


def parse(text: str) -> Sharding | None:
    """None for an empty text. One that cannot be read is unknown, and is still shown as it is."""
    if not text:
        return None
    if memory := re.fullmatch(r"in (\w+)", text):
        return Sharding(memory_kind=memory[1])
    # The patterns backtrack, and a file can hold a text of any length.
    match = _ON_MESH.fullmatch(text) if len(text) <= MAX_PARAM_TEXT else None
    if match is None:
        return Sharding(unknown=text)
    mesh = Mesh(tuple((name, int(size)) for name, size in _MESH_AXIS.findall(match["axes"])))
    if mesh.text != f"mesh({match['axes']})":
        return Sharding(unknown=text)
    sharding = Sharding(mesh, memory_kind=match["memory"] or "")
    try:
        return _with_spec(sharding, match["spec"])
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return sharding._replace(verbatim_spec=match["spec"])


def _with_spec(sharding: Sharding, text: str) -> Sharding:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        call = ast.parse(text, mode="eval").body
    if not isinstance(call, ast.Call):
        raise ValueError("it is no PartitionSpec")
    sharding = sharding._replace(spec=tuple(map(_partition, call.args)))
    for keyword in call.keywords:
        if keyword.arg == "unreduced":
            sharding = sharding._replace(unreduced=tuple(sorted(_axis_names(keyword.value))))
        elif keyword.arg == "reduced":
            sharding = sharding._replace(reduced=tuple(sorted(_axis_names(keyword.value))))
        elif keyword.arg == "unreduced_kind" and isinstance(keyword.value, ast.Name):
            sharding = sharding._replace(unreduced_kind=keyword.value.id)
        else:
            raise ValueError("it has an unknown keyword")
    if sharding.has_stray_axis:
        raise ValueError("it names an axis that its mesh lacks")
    return sharding


def _partition(node: ast.expr) -> tuple[str, ...] | None:
    if isinstance(node, ast.Name) and node.id == "UNCONSTRAINED":
        return None
    if isinstance(node, ast.Constant) and node.value is None:
        return ()
    return _axis_names(node)


def _axis_names(node: ast.expr) -> tuple[str, ...]:
    names = []
    for part in node.elts if isinstance(node, (ast.Tuple, ast.Set)) else [node]:
        if not (isinstance(part, ast.Constant) and isinstance(part.value, str)):
            raise ValueError("an axis is not named by a string")
        names.append(part.value)
    return tuple(names)
