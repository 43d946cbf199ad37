"""jaxtyping: the shapes and dtypes in its annotations."""

from __future__ import annotations

from typing import Any, NamedTuple


class ArrayAnnotation(NamedTuple):
    """A jaxtyping annotation, such as `Float[Array, "batch 3"]`."""

    dtypes: tuple[Any, ...] | None  # None if it allows any.
    dims: list[str]


def array_annotation(annotation: Any) -> ArrayAnnotation | None:
    if not hasattr(annotation, "dim_str"):
        return None
    dtypes = tuple(annotation.dtypes) if isinstance(annotation.dtypes, (tuple, list)) else None
    return ArrayAnnotation(dtypes, annotation.dim_str.split())
