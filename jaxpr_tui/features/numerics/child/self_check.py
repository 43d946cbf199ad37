"""Whether each comparison sees what it should, with this JAX."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

# Compiled from text, so that it counts as a user's code.
_WRONG_RULE = """
f = jax.custom_vjp(lambda x: jax.lax.sin(x))
f.defvjp(lambda x: (jax.lax.sin(x), x), lambda x, g: (g * x,))
"""


def finds_a_cancellation(ask: Callable[..., Any]) -> bool:
    record = ask(lambda x: (x + 1e8) - 1e8, np.ones(2, np.float32), kind="precision")
    return [round(output.error) for output in record.outputs] == [1] and bool(record.causes)


def finds_a_wrong_rule(ask: Callable[..., Any]) -> bool:
    scope: dict[str, Any] = {"jax": jax}
    exec(compile(_WRONG_RULE, "<self-check>", "exec"), scope)
    functions = scope["f"], jax.grad(scope["f"])
    return all(ask(it, np.float32(2), kind="derivatives").mismatches for it in functions)


def sees_compiled_values(ask: Callable[..., Any]) -> bool:
    record = ask(lambda x: x + 1, np.ones(2, np.float32), kind="jit")
    return [output.error for output in record.outputs] == [0]
