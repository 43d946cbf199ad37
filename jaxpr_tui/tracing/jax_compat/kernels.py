"""A Pallas call: its grid and its blocks in a few words, and a copy of it that a CPU can run."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

import jax

from jaxpr_tui.tracing.jax_compat import jaxprs, private_names


def to_interpret(jaxpr: Any) -> list[Any]:
    """The calls that JAX refuses on this machine as they are."""
    if "jax.experimental.pallas" not in sys.modules or jax.default_backend() != "cpu":
        return []
    calls = (it for it in jaxprs.all_equations(jaxpr) if it.primitive.name == "pallas_call")
    return [call for call in calls if not call.params["interpret"]]


def interpreted(call: Any) -> Any:
    return call.replace(params={**call.params, "interpret": True})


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
