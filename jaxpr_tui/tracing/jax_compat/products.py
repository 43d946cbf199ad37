"""The cost of a traced equation, and whether it hides arithmetic that its shapes do not tell."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import Any

from jax.extend import core

from jaxpr_tui.program import primitives, products
from jaxpr_tui.program.model import Operation
from jaxpr_tui.tracing.jax_compat import jaxprs, private_names
from jaxpr_tui.tracing.python import objects


def with_cost(operation: Operation, equation: Any) -> Operation:
    if product := products.with_contraction(operation, equation.params):
        return product
    if operation.primitive in products.RULES:
        shapes = [atom.aval.shape for atom in equation.invars]
        result = equation.outvars[0].aval.shape
        return products.with_flops(operation, equation.params, shapes, result)
    if _hides_arithmetic(operation, equation):
        return operation._replace(arithmetic="uncounted")
    return operation


def depends_on_shapes(equation: Any) -> bool:
    return products.depends_on_shapes(equation.primitive.name, equation.params)


def _hides_arithmetic(operation: Operation, equation: Any) -> bool:
    if operation.calls:
        return any(call.kind == "unlinked" for call in operation.calls) and bool(equation.outvars)
    if (high_level := jaxprs.high_level(equation)) is not None:
        return (
            not objects.is_jax_own(high_level)
            or type(high_level).__name__ == private_names.HIJAX_EINSUM
        )
    name = operation.primitive
    if primitives.is_uncounted(name) or primitives.sounds_like_product(name):
        return True
    return not is_jax_primitive(equation.primitive)


def is_jax_primitive(primitive: Any) -> bool:
    return id(primitive) in _jax_primitives(len(sys.modules))


@lru_cache(maxsize=1)
def _jax_primitives(_module_count: int) -> set[int]:
    """JAX keeps no list of its primitives, but each is a global of one of its modules."""
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("jax.")]
    values = (value for module in filter(None, modules) for value in list(vars(module).values()))
    return {id(value) for value in values if objects.is_a(value, core.Primitive)}
