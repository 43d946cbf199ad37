"""Copies of a script's arrays, which take none of a device's memory unless it has room."""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.tracing.jax_compat import arrays, evaluation
from jaxpr_tui.tracing.jax_compat.avals import is_key

_MOST_IN_MEMORY = 8 << 20  # Bytes of one shelf. A CPU's memory is its device's, too.
_MARGIN = 2  # Times the size of the copies that must be free.


class HostCopy(NamedTuple):
    load: Callable[[], Any]


def size_of(values: Iterable[Any]) -> int:
    """In bytes, over all shards."""
    held = (arrays.held_aval(jax.typeof(value)) for value in values if value is not None)
    return sum(getattr(aval, "size", 0) * _item_size(aval) for aval in held)


def _item_size(aval: Any) -> int:
    return int(getattr(getattr(aval, "dtype", None), "itemsize", 0))


def disk_has_room(size: int) -> bool:
    return size <= _MOST_IN_MEMORY or shutil.disk_usage(tempfile.gettempdir()).free > _MARGIN * size


def devices_have_room(values: Sequence[Any]) -> bool:
    """Beside the most that each has held so far. A CPU does not tell, and so has none."""
    if not all(map(arrays.is_on_device, values)):
        return False
    size = size_of(values)
    devices = {device for value in values for device in value.sharding.addressable_devices}
    return all(_room_on(device) > _MARGIN * size / len(devices) for device in devices)


def _room_on(device: Any) -> int:
    figures = device.memory_stats() or {}
    if not {"bytes_limit", "peak_bytes_in_use"} <= figures.keys():
        return 0
    return int(figures["bytes_limit"] - figures["peak_bytes_in_use"])


def on_device(values: Sequence[Any]) -> list[Any]:
    return list(jax.device_put(list(values), may_alias=False))


class Shelf:
    """Copies on the host. Large ones lie in a temporary file without a name, which goes with it."""

    def __init__(self, size: int) -> None:
        never_to_disk = 0
        most = _MOST_IN_MEMORY if disk_has_room(size) else never_to_disk
        self._file = tempfile.SpooledTemporaryFile(most)  # noqa: SIM115
        if most and size > most:
            self._file.rollover()

    def __del__(self) -> None:
        self._file.close()

    def put(self, value: Any) -> Any:
        """A `HostCopy`, or the value itself if it is no array."""
        if isinstance(value, HostCopy) or value is None or isinstance(value, (int, float, complex)):
            return value
        with jax.transfer_guard("allow"):
            return HostCopy(self._loader(value))

    def _loader(self, value: Any) -> Callable[[], Any]:
        if evaluation.holds_ref(value):
            return self._loader(value[...])
        if arrays.is_on_device(value) and is_key(value):
            data, kind = self._loader(arrays.key_data(value)), jax.random.key_impl(value)
            return lambda: jax.random.wrap_key_data(data(), impl=kind)
        if arrays.is_device_array(value) and value.committed:
            return self._placed(value)
        if evaluation.is_high_level(aval := jax.typeof(value)):
            parts = list(map(self._loader, evaluation.parts_of(value, aval)))
            return lambda: aval.raise_val(*(jax.numpy.asarray(part()) for part in parts))
        return self._written(value)

    def _placed(self, array: Any) -> Callable[[], Any]:
        shape, sharding = array.shape, array.sharding
        if len(sharding.device_set) == 1:
            whole = self._written(array)
            return lambda: jax.device_put(whole(), sharding)
        # Replicas are alike, unless a sum over them is still to come.
        are_alike = not getattr(getattr(sharding, "spec", None), "unreduced", None)
        pieces, shards = {}, []
        for shard in array.addressable_shards:
            key = str(shard.index) if are_alike else str(shard.device)
            if key not in pieces:
                pieces[key] = self._written(shard.data)
            shards.append((pieces[key], shard.data.sharding))
        return lambda: jax.make_array_from_single_device_arrays(
            shape, sharding, [jax.device_put(piece(), place) for piece, place in shards]
        )

    def _written(self, array: Any) -> Callable[[], Any]:
        numbers, start = np.asarray(array), self._file.tell()
        self._file.write(arrays.raw_bytes(numbers))
        return partial(self._read, start, numbers.shape, numbers.dtype)

    def _read(self, start: int, shape: tuple[int, ...], dtype: Any) -> Any:
        numbers = np.empty(shape, dtype)
        self._file.seek(start)
        data = arrays.raw_bytes(numbers)
        for offset in range(0, len(data), _MOST_IN_MEMORY):
            piece = data[offset : offset + _MOST_IN_MEMORY]
            piece[:] = self._file.read(len(piece))
        return numbers


def shelved(values: Sequence[Any]) -> list[Any]:
    shelf = Shelf(size_of(value for value in values if not isinstance(value, HostCopy)))
    return list(map(shelf.put, values))
