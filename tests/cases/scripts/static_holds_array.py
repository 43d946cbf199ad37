import dataclasses

import jax
import numpy as np


@dataclasses.dataclass
class Grid:
    points: np.ndarray
    __hash__ = object.__hash__


shift = jax.jit(lambda x, grid: x + grid.points, static_argnums=1)
print(shift(1.0, Grid(np.zeros(2))))
print(shift(1.0, Grid(np.ones(2))))
