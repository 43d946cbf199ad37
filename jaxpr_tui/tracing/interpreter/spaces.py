"""Where equations are applied: to whole arrays, or to each shard inside a `shard_map`."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from jaxpr_tui.tracing.interpreter.observers import Function
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.jax_compat import arrays, evaluation, jaxprs

_EAGER = {"device_put", "create_token", "after_all"}  # A jit could not return what they give.
# These hold nothing of the user's, and serve the next trace too.
_common: dict[Hashable, Any] = {}


class Space:
    """The arrays of an ordinary body."""

    is_per_shard = False

    def __init__(self, runnable: Runnable) -> None:
        self.runnable = runnable
        self._compiled: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """A jitted function, which is then compiled only for its first use."""
        if key not in self._compiled:
            self._compiled[key] = make()
        return self._compiled[key]

    def literal(self, atom: Any) -> Any:
        return atom.val

    def function(self, equation: Any) -> Any:
        """Jitted, since some primitives would otherwise run their bodies eagerly, or not at all."""
        if equation.primitive.name in _EAGER or evaluation.is_ref_operation(equation):
            return partial(self.runnable.bind, equation)
        key = _alike(equation)
        if (function := _common.get(key) or self._compiled.get(key)) is not None:
            return function
        is_common = not isinstance(key, int) and not evaluation.holds_code(equation)
        jitted = jax.jit(partial(evaluation.bind if is_common else self.runnable.bind, equation))
        # Another thread may have come first.
        return (_common if is_common else self._compiled).setdefault(key, jitted)


class Shards(Space):
    """Each value is the stack of its different shards, which stay on their devices."""

    is_per_shard = True

    def __init__(self, runnable: Runnable, mesh: Any, is_checked: bool) -> None:
        """`is_checked` tells whether the avals say along which axes each value varies."""
        super().__init__(runnable)
        self._mesh, self._is_checked = mesh, is_checked

    def _axes(self, atom: Any) -> tuple[Any, ...]:
        names: tuple[Any, ...] = self._mesh.axis_names
        if not self._is_checked:
            return names
        return tuple(name for name in names if name in arrays.varying_axes(atom.aval))

    def _specs(self, atoms: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(jax.sharding.PartitionSpec(self._axes(atom) or None) for atom in atoms)

    def _mapped(self, function: Function, in_specs: Sequence[Any], out_specs: Any) -> Function:
        specs: Any = {"in_specs": (list(in_specs),), "out_specs": list(out_specs)}
        mapped = jax.shard_map(function, mesh=self._mesh, check_vma=self._is_checked, **specs)
        jitted = jax.jit(mapped)
        return lambda operands: jitted(list(map(self._as_specified, operands, in_specs)))

    def _as_specified(self, array: Any, spec: Any) -> Any:
        """A mesh with explicit axes refuses an operand that lies otherwise."""
        is_abstract = isinstance(self._mesh, jax.sharding.AbstractMesh)
        place = spec if is_abstract else jax.sharding.NamedSharding(self._mesh, spec)
        return jax.device_put(array, place)

    def literal(self, atom: Any) -> Any:
        value = np.asarray(atom.val, atom.aval.dtype)
        copies = math.prod(self._mesh.shape[name] for name in self._axes(atom))
        return np.broadcast_to(value, (copies, *value.shape))

    def entering(self, equation: Any, body: Any) -> Function:
        return self._moving(_stacked, equation.params["in_specs"], self._specs(body.invars))

    def leaving(self, equation: Any, body: Any) -> Function:
        return self._moving(_unstacked, self._specs(body.outvars), equation.params["out_specs"])

    def _moving(self, function: Function, in_specs: Any, out_specs: Any) -> Function:
        """Kept, or a `shard_map` in a loop would be compiled in every iteration."""
        key = function, tuple(in_specs), tuple(out_specs)
        if key not in self._compiled:
            self._compiled[key] = self._mapped(function, in_specs, out_specs)
        moving: Function = self._compiled[key]
        return moving

    def function(self, equation: Any) -> Any:
        specs = self._specs(equation.invars), self._specs(equation.outvars)
        key = _alike(equation), specs
        if key not in self._compiled:

            def apply(operands: Sequence[Any]) -> list[Any]:
                return _stacked(self.runnable.bind(equation, _unstacked(operands)))

            self._compiled[key] = self._mapped(apply, *specs)
        return self._compiled[key]


def _alike(equation: Any) -> Hashable:
    """Equal for equations that one function can stand for."""
    if evaluation.outside_effects(equation):  # Of two that are alike, one may be left out.
        return id(equation)
    key = equation.primitive, tuple(equation.params.items()), jaxprs.context_key(equation)
    try:
        hash(key)
    except TypeError:
        return id(equation)
    return key


def _stacked(values: Sequence[Any]) -> list[Any]:
    return [jax.lax.expand_dims(array, (0,)) for array in values]


def _unstacked(values: Sequence[Any]) -> list[Any]:
    return [jax.lax.squeeze(array, (0,)) for array in values]
