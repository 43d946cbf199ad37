"""JAX's arrays and their types, where the public classes do not tell enough."""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxpr_tui.tracing.jax_compat import private_names, public_names


def is_device_array(value: Any) -> bool:
    """`isinstance(value, jax.Array)` would also hold for a tracer, and runs the value's code."""
    return type(value).__name__ == private_names.ARRAY


def is_on_device(value: Any) -> bool:
    """Whether it is a concrete array of JAX's, of numbers or of random keys."""
    return is_device_array(value) or type(value).__name__ == private_names.KEY_ARRAY


def is_in_host_memory(value: Any) -> bool:
    """Whether it is an array of JAX's that has been offloaded."""
    return is_device_array(value) and (value.sharding.memory_kind or "").endswith("_host")


def is_on_one_device_of_many(value: Any) -> bool:
    """So lies a callback's result under a mesh, and no jit takes that as an argument."""
    return is_device_array(value) and "{maximal " in repr(value.sharding)


def is_token_type(aval: Any) -> bool:
    return isinstance(aval, public_names.AbstractToken)


def is_typed_numpy_array(value: Any) -> bool:
    """Whether it is JAX's wrapper around a NumPy array that has become a const."""
    return type(value).__name__ == private_names.NUMPY_CONST


def is_array(value: Any) -> bool:
    """A concrete one, of JAX or NumPy."""
    return is_on_device(value) or is_typed_numpy_array(value) or issubclass(type(value), np.ndarray)


def original(const: Any) -> Any:
    """The user's own array, which JAX wraps if it is NumPy's."""
    if not is_typed_numpy_array(const):
        return const
    return const.base if isinstance(const, np.ndarray) else const.val


def raw_bytes(numbers: Any) -> memoryview:
    """The elements of a NumPy array in row-major order, without a copy where they lie so."""
    flat = np.ascontiguousarray(numbers).reshape(-1)
    return memoryview(flat.view(np.uint8) if flat.nbytes else bytearray())


def key_data(keys: Any) -> Any:
    """`jax.random.key_data` would bind a primitive, in whatever trace is open."""
    return keys._base_array


def held_aval(aval: Any) -> Any:
    """The type of what a Ref holds. Any other aval is returned as it is."""
    return getattr(aval, "inner_aval", aval)


def varying_axes(aval: Any) -> Any:
    """The manual axes of a mesh along which the shards of a value may differ."""
    return aval.mat.varying if hasattr(aval, "mat") else getattr(aval, "vma", ())


def partitions(spec: Any) -> tuple[Any, ...]:
    """A recent `PartitionSpec` refuses to be iterated once it has an unreduced axis."""
    return tuple(getattr(spec, "partitions", spec))
