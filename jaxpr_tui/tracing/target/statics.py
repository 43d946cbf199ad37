"""Which leaves are traced, and how the rest pass through JAX's transforms untouched."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np


@jax.tree_util.register_static
class Static:
    """A pytree without leaves. It compares by identity, so its value need not be hashable."""

    def __init__(self, value: Any) -> None:
        self.value = value


def is_array(leaf: Any) -> bool:
    if isinstance(leaf, (np.ndarray, np.generic)):
        return leaf.dtype.kind not in "OSUMm"
    arrays = (jax.Array, jax.core.Tracer, jax.ShapeDtypeStruct, jax.core.ShapedArray)
    return isinstance(leaf, (*arrays, getattr(jax, "Ref", jax.Array)))


def hide_static(tree: Any) -> Any:
    def hide(leaf: Any) -> Any:
        return leaf if is_array(leaf) or isinstance(leaf, float) else Static(leaf)

    return jax.tree.map(hide, tree)


def hide_untraceable(tree: Any) -> Any:
    """For outputs, where JAX also accepts Python numbers and user-defined types."""

    def hide(leaf: Any) -> Any:
        try:
            jax.typeof(leaf)
        except TypeError:
            return Static(leaf)
        return leaf

    return jax.tree.map(hide, tree)


def reveal(tree: Any) -> Any:
    """Only an argument that holds a `Static` is rebuilt, so the others keep their identity."""

    def is_static(node: Any) -> bool:
        return isinstance(node, Static)

    if not any(map(is_static, jax.tree.leaves(tree, is_leaf=is_static))):
        return tree
    return jax.tree.map(lambda x: x.value if is_static(x) else x, tree, is_leaf=is_static)
