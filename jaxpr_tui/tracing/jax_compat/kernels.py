"""The grid and the blocks of a Pallas call, in a few words."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from jaxpr_tui.tracing.jax_compat import private_names


def summary(mapping: Any) -> str:
    shapes = " ".join(_sizes(block.block_shape) for block in mapping.block_mappings)
    return f"grid={_sizes(mapping.grid)} blocks={shapes}"


def blocks(mapping: Any) -> str:
    shapes = (f"{it.origin} in {_sizes(it.block_shape)}" for it in mapping.block_mappings)
    return f"grid {_sizes(mapping.grid)}; blocks of {', '.join(shapes)}"


def _sizes(dimensions: Iterable[Any]) -> str:
    return f"({','.join(map(_size, dimensions))})"


def _size(dimension: Any) -> str:
    """As in a `BlockSpec`, where None squeezes an axis. A `?` is known only when it runs."""
    size = getattr(dimension, "block_size", dimension)
    if isinstance(size, int):
        return str(size)
    return "None" if size is None or type(size).__name__ in private_names.SQUEEZED_BLOCKS else "?"
