"""Whether the profiler's events lead to their equations with this JAX."""

from collections.abc import Callable
from typing import Any

import numpy as np


def times_a_product(ask: Callable[..., Any]) -> bool:
    record = ask(lambda x: x @ x, np.ones((64, 64), np.float32), kind="time")
    return any(kernel.paths and not kernel.is_borrowed for kernel in record.kernels)
