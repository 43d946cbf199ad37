"""The largest magnitude of each carry along a loop, in a bounded number of stretches."""

from __future__ import annotations

from typing import Any

import numpy as np

_MOST_STRETCHES = 128


class CarrySizes:
    """A NaN anywhere in a stretch makes its size NaN."""

    def __init__(self, carries: int) -> None:
        self.iterations, self.stride = 0, 1
        self._sizes = np.zeros((_MOST_STRETCHES, carries))

    def extend(self, sizes: Any) -> None:
        """`sizes` has a row for each further iteration."""
        end = self.iterations + len(sizes)
        while end > self.stride * _MOST_STRETCHES:
            halved = np.maximum(self._sizes[::2], self._sizes[1::2])
            self._sizes = np.concatenate([halved, np.zeros_like(halved)])
            self.stride *= 2
        for stretch in range(self.iterations // self.stride, (end - 1) // self.stride + 1):
            first = max(stretch * self.stride - self.iterations, 0)
            rows = sizes[first : (stretch + 1) * self.stride - self.iterations]
            self._sizes[stretch] = np.maximum(self._sizes[stretch], rows.max(axis=0, initial=0))
        self.iterations = end

    def by_carry(self) -> tuple[tuple[str, ...], ...]:
        stretches = (self.iterations + self.stride - 1) // self.stride
        return tuple(tuple(f"{size:.4g}" for size in row) for row in self._sizes[:stretches].T)
