"""Whether a run finds a NaN, and blames the right equation, with this JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp


def finds_a_nan(ask: Callable[..., Any]) -> bool:
    def function(x: Any) -> Any:
        return jax.lax.scan(lambda c, _: (jax.jit(jnp.sqrt)(c - 2), None), x, length=3)[0]

    origins = ask(function, jnp.float32(3), kind="values").origins
    harmful = [(it.why, it.trips) for it in origins if it.reaches_output]
    return harmful == [("sqrt of −1", (1,))]
