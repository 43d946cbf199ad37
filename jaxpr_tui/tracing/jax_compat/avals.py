"""JAX's abstract values, shardings and constants as plain data. None of these functions raises."""

from __future__ import annotations

import hashlib
import math
import re
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.model import UNKNOWN, Aval, Mesh, Sharding
from jaxpr_tui.program.primitives import packed_bytes
from jaxpr_tui.program.source_text import digest
from jaxpr_tui.tracing.jax_compat import arrays

_PIECE_BYTES = 16 << 20


def unknown(error: Exception) -> str:
    """What stands in place of a description that failed."""
    return f"{UNKNOWN}: {type(error).__name__}›"


def without_addresses(text: str) -> str:
    """An address differs from run to run. An older pmap names its axis by one."""
    return re.sub(r" (object )?at 0x[0-9a-f]+|(?<=<axis) 0x[0-9a-f]+", "", text)


def aval_text(aval: Any) -> str:
    try:
        try:
            return without_addresses(str(aval.str_short(short_dtypes=True)))
        except (TypeError, AttributeError, NotImplementedError):
            return without_addresses(str(aval))  # A user's type need not follow the protocol.
    except Exception as error:  # This runs the code of a user-defined type.
        return unknown(error)


def describe_aval(aval: Any) -> Aval:
    try:
        return _describe_aval(aval)
    except Exception as error:  # Likewise.
        return Aval(unknown(error))


def _describe_aval(aval: Any) -> Aval:
    array = arrays.held_aval(aval)
    is_ref, text = array is not aval, aval_text(aval)
    if not isinstance(array, jax.core.ShapedArray):
        return Aval(text, is_ref=is_ref)
    shape = tuple(int(n) if isinstance(n, (int, np.integer)) else str(n) for n in array.shape)
    dtype = re.split(r"\[|(?<!key)<", aval_text(array))[0]
    sizes = [n for n in shape if isinstance(n, int)]
    itemsize, nbytes = getattr(array.dtype, "itemsize", None), None
    if len(sizes) == len(shape) and itemsize is not None:
        nbytes = packed_bytes(dtype, math.prod(sizes)) or math.prod(sizes) * int(itemsize)
    spaces = [getattr(holder, "memory_space", None) for holder in (aval, array)]
    on_host = any(getattr(space, "name", "").lower() == "host" for space in spaces)
    described = Aval(
        text, bool(array.weak_type), dtype, shape, nbytes, is_ref=is_ref, on_host=on_host
    )
    return described._replace(placement=describe_sharding(getattr(array, "sharding", None)))


def describe_sharding(sharding: Any) -> Sharding | None:
    """None unless it names a mesh, or a kind of memory other than the device's usual one."""
    if not isinstance(sharding, jax.sharding.Sharding):
        return None
    try:
        memory_kind = _unusual_memory(sharding) or ""
        if isinstance(sharding, jax.sharding.NamedSharding) and not sharding.mesh.empty:
            return _on_mesh(sharding.mesh, sharding.spec)._replace(memory_kind=memory_kind)
        return Sharding(memory_kind=memory_kind) if memory_kind else None
    except Exception as error:  # A user can subclass `Sharding`.
        return Sharding(unknown=unknown(error))


def sharding_text(sharding: Any) -> str:
    described = describe_sharding(sharding)
    return described.text if described else ""


def _on_mesh(mesh: Any, spec: Any) -> Sharding:
    described = Sharding(
        mesh=Mesh(
            tuple((_axis_name(name), int(size)) for name, size in mesh.shape.items()),
            tuple(map(_axis_name, mesh.explicit_axes)),
            tuple(map(_axis_name, mesh.manual_axes)),
        ),
        spec=tuple(map(_partition, arrays.partitions(spec))),
        unreduced=tuple(sorted(map(_axis_name, spec.unreduced))),
        reduced=tuple(sorted(map(_axis_name, spec.reduced))),
        unreduced_kind=getattr(getattr(spec, "unreduced_kind", None), "name", ""),
    )
    if all(type(name) is str for name in mesh.shape) and not described.has_stray_axis:
        return described
    verbatim = without_addresses(repr(spec).replace("PartitionSpec", "P").replace(",)", ")"))
    if described.has_stray_axis:  # A snapshot that held such a spec would be refused.
        described = Sharding(described.mesh)
    return described._replace(verbatim_spec=verbatim)


def _axis_name(name: Any) -> str:
    return without_addresses(f"{name}")


def _partition(entry: Any) -> tuple[str, ...] | None:
    if entry is jax.sharding.PartitionSpec.UNCONSTRAINED:
        return None
    if entry is None:
        return ()
    return tuple(map(_axis_name, entry if isinstance(entry, tuple) else (entry,)))


def _unusual_memory(sharding: Any) -> str | None:
    kind: str | None = sharding.memory_kind
    if kind in (None, "device"):
        return None
    if isinstance(getattr(sharding, "mesh", None), jax.sharding.AbstractMesh):
        return kind
    # Until 0.7, the usual memory of a CPU is called unpinned_host.
    usual = {device.default_memory().kind for device in sharding.addressable_devices}
    return None if kind in usual else kind


def literal_text(value: Any) -> str:
    try:
        return _number_text(np.asarray(value).reshape(())[()])
    except Exception:  # Anything but a scalar of NumPy's, which may be a user's type.
        return "[...]"


def _number_text(scalar: Any) -> str:
    # The fewest digits that give this float32 back, where Python's float would print 17.
    return str(float(str(scalar)) if scalar.dtype in (np.float32, np.float16) else scalar.item())


def is_key(array: Any) -> bool:
    return bool(jax.numpy.issubdtype(array.dtype, jax.dtypes.prng_key))


def _small_array(const: Any) -> Any:
    """The elements of a small array, or None. A tracer or a donated array has none to read."""
    try:
        if isinstance(const, (bool, int, float, complex)):
            return np.asarray(const)
        if isinstance(const, jax.core.Tracer) or math.prod(const.shape) > MAX_PREVIEW_ELEMENTS:
            return None
        # The script may forbid transfers of its own, and this one is not its own.
        with jax.transfer_guard("allow"):
            array = np.array(arrays.key_data(const) if is_key(const) else const)
        return None if array.dtype == object else array
    except Exception:  # A const can be of a user's type.
        return None


def preview(const: Any) -> str | None:
    """A small array for people to read."""
    if (array := _small_array(const)) is None:
        return None
    return " ".join(np.array2string(array, separator=", ", precision=6).split())


def elements_digest(const: Any) -> str | None:
    """Of an array of any size. None if its elements cannot be read."""
    if (text := contents(const)) is not None:
        return digest(text)
    if not arrays.is_array(const):
        return None
    try:
        with jax.transfer_guard("allow"):
            numbers = np.asarray(arrays.key_data(const) if is_key(const) else const)
    except Exception:  # It may have been donated, or lie on the devices of another process.
        return None
    if numbers.dtype.hasobject:
        return None
    summed = hashlib.sha256()
    _add_elements(summed, numbers)
    return summed.hexdigest()[:16]


def _add_elements(summed: Any, numbers: Any) -> None:
    """A view, such as a transpose, is copied piece by piece."""
    if numbers.flags.c_contiguous or numbers.nbytes <= _PIECE_BYTES:
        summed.update(arrays.raw_bytes(numbers))
    elif len(numbers) == 1:
        _add_elements(summed, numbers[0])
    else:
        for half in np.array_split(numbers, 2):
            _add_elements(summed, half)


def contents(const: Any) -> str | None:
    """A small array with every digit, so that two texts are equal only if the arrays are."""
    if (array := _small_array(const)) is None:
        return None
    text = ", ".join(map(_number_text, array.flat))
    return f"[{text}]" if array.ndim else text
