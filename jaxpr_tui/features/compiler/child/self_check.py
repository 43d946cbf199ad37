"""Whether StableHLO and HLO are linked to their equations with this JAX."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

_X = np.ones((8, 8), np.float32)


def _function(x: Any) -> Any:
    return jnp.sin(x @ x)


def links_stablehlo(ask: Callable[..., Any]) -> bool:
    record = ask(_function, _X, kind="stablehlo")
    return "stablehlo.sine" in record.text and len(set(record.owners)) == 2


def links_hlo(ask: Callable[..., Any]) -> bool:
    record = ask(_function, _X, kind="hlo")
    has_memory = record.memory is not None and record.memory.arguments == _X.nbytes
    return has_memory and len(set(record.owners)) == 2
