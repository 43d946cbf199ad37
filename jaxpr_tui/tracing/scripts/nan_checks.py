"""Looking for a NaN in what a script computes, in its jitted functions and outside them."""

import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.tracing.jax_compat import arrays, evaluation, open_traces, whole_arrays
from jaxpr_tui.tracing.python import own_work
from jaxpr_tui.tracing.scripts.catching import Catcher, caller_of

_PIECE = 1 << 20
_MOST_PLACES = 3


class _Busy(threading.local):
    is_checking = False


class NanChecks:
    def __init__(self, catcher: Catcher, acts_as_one: Callable[[], bool]) -> None:
        self._acts_as_one = acts_as_one
        self.places: list[str] = []  # The lines at which a NaN came outside the watched calls.
        self._catcher, self._busy = catcher, _Busy()
        self._process, self._is_stopped = os.getpid(), False
        self._on_devices = jax.jit(_holds_nan)

    def stop(self) -> None:
        self._is_stopped = True

    def reasons(self) -> list[str]:
        return [
            f"A NaN came outside the jitted functions, at {place}, and may be harmless."
            for place in self.places[:_MOST_PLACES]
        ]

    def holds_nan(self, values: Sequence[Any], asks_other_ranks: bool = True) -> bool:
        """Under `vmap`, in any member of the batch."""
        self._busy.is_checking = True
        try:
            with self._catcher.looking_away(), jax.transfer_guard("allow"):
                return self._holds_nan(values, asks_other_ranks)
        finally:
            self._busy.is_checking = False

    def _holds_nan(self, values: Sequence[Any], asks_other_ranks: bool) -> bool:
        by_devices, floats = defaultdict(list), list(filter(_is_float, _arrays_in(values)))
        if spanning := list(filter(whole_arrays.spans_processes, floats)):
            floats = [array for array in floats if not whole_arrays.spans_processes(array)]
            if not (asks_other_ranks and self._acts_as_one()):
                floats += [shard.data for array in spanning for shard in array.addressable_shards]
            elif self._on_all_ranks(spanning):
                return True
        for array in floats:
            if not _is_on_host(array):
                by_devices[frozenset(array.sharding.device_set)].append(array)
            elif any(map(_numpy_holds_nan, _shards(array))):
                return True
        if not by_devices:
            return False
        with jax.ensure_compile_time_eval():
            return any(map(self._on_devices, by_devices.values()))

    def _on_all_ranks(self, spanning: list[Any]) -> bool:
        """Each of them gets the same answer, and so stops at the same call."""
        with jax.ensure_compile_time_eval():
            return bool(self._on_devices(spanning).addressable_data(0))

    def note_other(self, results: Sequence[Any]) -> None:
        """For an eager operation, a library's own jit, or a pass of an eager transform.

        The script goes on, since a `where` may yet drop this NaN.
        """
        is_over = self._is_stopped or os.getpid() != self._process or own_work.is_ours()
        if is_over or self._busy.is_checking or len(self.places) >= _MOST_PLACES:
            return
        if self.holds_nan(results, asks_other_ranks=False) and not open_traces.is_staging():
            place = caller_of(sys._getframe(), False)[0] or "a library's line"
            if place not in self.places:
                self.places.append(place)


def _arrays_in(values: Sequence[Any]) -> list[Any]:
    found = []
    for value in map(evaluation.whole_batch, values):
        if arrays.is_device_array(value):
            found.append(value)
        elif evaluation.holds_ref(value):
            found.append(value[...])
        elif value is not None and evaluation.is_high_level(aval := jax.typeof(value)):
            found += _arrays_in(evaluation.parts_of(value, aval))
        elif isinstance(value, (float, np.ndarray)):  # JAX hands an argument back as it came.
            found.append(np.asarray(value))
    return found


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, np.inexact))


def _is_on_host(array: Any) -> bool:
    if isinstance(array, np.ndarray) or arrays.is_in_host_memory(array):
        return True
    return bool(next(iter(array.sharding.device_set)).platform == "cpu")


def _shards(array: Any) -> list[Any]:
    if isinstance(array, np.ndarray) or len(array.sharding.device_set) == 1:
        return [array]
    return [shard.data for shard in array.addressable_shards]


def _numpy_holds_nan(array: Any) -> bool:
    elements = np.asarray(array).reshape(-1)
    pieces = (elements[start : start + _PIECE] for start in range(0, elements.size, _PIECE))
    return any(np.isnan(piece).any() for piece in pieces)


def _holds_nan(floats: list[Any]) -> Any:
    return jnp.any(jnp.stack([jnp.isnan(array).any() for array in floats]))
