"""What jaxtyping, Flax, Equinox and IPython record about a user's code, in fields of their own."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any, NamedTuple

import jax


class ArrayAnnotation(NamedTuple):
    """A jaxtyping annotation, such as `Float[Array, "batch 3"]`."""

    dtypes: tuple[Any, ...] | None  # None if it allows any.
    dims: list[str]


def array_annotation(annotation: Any) -> ArrayAnnotation | None:
    if not hasattr(annotation, "dim_str"):
        return None
    dtypes = tuple(annotation.dtypes) if isinstance(annotation.dtypes, (tuple, list)) else None
    return ArrayAnnotation(dtypes, annotation.dim_str.split())


def nnx_variables(tree: Any) -> list[tuple[str, Any]]:
    """The `Variable`s of Flax NNX in an argument, each with its path."""
    if (kind := getattr(sys.modules.get("flax.nnx"), "Variable", None)) is None:
        return []
    found = jax.tree_util.tree_leaves_with_path(tree, lambda node: isinstance(node, kind))
    return [(jax.tree_util.keystr(path), it) for path, it in found if isinstance(it, kind)]


def cell_name(path: str) -> str | None:
    """IPython compiles each cell under the name of a file that does not exist."""
    ipython = sys.modules.get("IPython")
    compiler = getattr(getattr(ipython, "get_ipython", lambda: None)(), "compile", None)
    label = getattr(compiler, "format_code_name", lambda _path: None)(path)
    return f"<{label[1]}>" if label else None


def static_fields(kind: Any) -> list[str]:
    """Of a dataclass that is a pytree. JAX and Equinox mark them in one way, Flax in another."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    return [
        field.name
        for field in fields
        if field.metadata.get("static", not field.metadata.get("pytree_node", True))
    ]
