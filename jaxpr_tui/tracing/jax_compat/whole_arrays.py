"""Computing on an array where it lies, and fetching one of which other processes hold parts."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.jax_compat import arrays, jaxprs, ranks


def spans_processes(value: Any) -> bool:
    return arrays.is_device_array(value) and not value.is_fully_addressable


def is_far(value: Any) -> bool:
    """Whether reading all its elements would be a transfer."""
    if not arrays.is_device_array(value) or arrays.is_in_host_memory(value):
        return False
    return spans_processes(value) or next(iter(value.sharding.device_set)).platform != "cpu"


def computed(function: Callable[[Any], Any], array: Any) -> Any:
    """As NumPy's. On a mesh XLA chooses how, and each process gets all of the results."""
    if len(array.sharding.device_set) == 1:
        return jax.device_get(_jitted(function, None)(array))
    if isinstance(array.sharding, NamedSharding):
        known = array.sharding.mesh
        mesh = Mesh(known.devices, known.axis_names, axis_types=(AxisType.Auto,) * len(known.shape))
        shards = [shard.data for shard in array.addressable_shards]
        place = NamedSharding(mesh, array.sharding.spec, memory_kind=array.sharding.memory_kind)
        array = jax.make_array_from_single_device_arrays(array.shape, place, shards)
    else:
        mesh = Mesh(np.array(array.sharding._device_assignment), ("all",))
    with jaxprs.under_mesh(mesh):
        results = _jitted(function, NamedSharding(mesh, PartitionSpec()))(array)
    return jax.tree.map(lambda result: np.asarray(result.addressable_data(0)), results)


@lru_cache(maxsize=32)
def _jitted(function: Callable[[Any], Any], whole: Any) -> Any:
    return jax.jit(function) if whole is None else jax.jit(function, out_shardings=whole)


def fetched(value: Any, dtype: Any = None) -> Any:
    """`np.asarray`, which would refuse an array that spans processes."""
    if spans_processes(value) and not value.is_fully_replicated:
        if not ranks.are_in_step():
            raise user_error("A part of this array lies in another process.")
        value = computed(_itself, value)
    return np.asarray(value, dtype)


def placed(value: Any, place: Any) -> Any:
    """`jax.device_put`, which would compare the ranks' copies and take a NaN for a difference."""
    is_spanning = isinstance(place, NamedSharding) and not isinstance(place.mesh, AbstractMesh)
    if isinstance(value, np.ndarray) and is_spanning and not place.is_fully_addressable:
        return jax.make_array_from_callback(value.shape, place, lambda index: value[index])
    return jax.device_put(value, place)


def _itself(array: Any) -> Any:
    return array
