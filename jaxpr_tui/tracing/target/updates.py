"""The state that a function updates in place, as a step of Flax NNX does.

`nnx.jit` makes results of it. Without that, all the work on it would be dead.
"""

from collections.abc import Iterable
from typing import Any

import jax

from jaxpr_tui.tracing.convert.traced_jaxpr import named_leaves
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.libraries import adapters


class Updates:
    def __init__(self) -> None:
        self._before: list[tuple[str, Any, list[Any]]] = []  # A path, a variable and its leaves.
        self._paths: list[str] = []

    def watch(self, arguments: Iterable[tuple[str, Any]]) -> None:
        self._before = [
            (name + path, variable, jax.tree.leaves(variable))
            for name, argument in arguments
            for adapter in adapters.in_use()
            for path, variable in adapter.mutable_state(argument)
        ]

    def beside(self, result: Any) -> Any:
        """The result, paired with the new values if there are any."""
        updated = [
            (path, leaf)
            for name, variable, before in self._before
            for path, leaf in named_leaves(name, variable)
            if isinstance(leaf, jax.core.Tracer) and not any(leaf is old for old in before)
        ]
        self._before, self._paths = [], [path for path, _ in updated]
        return (result, [leaf for _, leaf in updated]) if updated else result

    def named(self, jaxpr: Any, result: Any) -> tuple[Any, Any]:
        """The jaxpr, in which each new value has the path of its input, and the bare result."""
        if not self._paths:
            return jaxpr, result
        own = jaxprs.output_names(jaxpr)[: -len(self._paths)]
        names = (*(name.replace("[0]", "", 1) for name in own), *self._paths)
        return jaxprs.with_output_names(jaxpr, names), result[0]
