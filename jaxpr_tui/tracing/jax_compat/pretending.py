"""Giving the GPU's answer to code that asks on which device it runs, and noting who has asked.

JAX itself must still run things on the CPU, so it is told the truth, but for its kernels for GPUs.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

import jax

from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.gpus import GPUS, Gpu
from jaxpr_tui.program.model import Described
from jaxpr_tui.tracing.jax_compat import hooks, private_names
from jaxpr_tui.tracing.python import code_owners

_MOST_PLACES = 50
_CUDNN_VERSION = 92300
_active: list[Gpu] = []
_places: dict[str, None] = {}  # The lines that have asked.


def described() -> Described | None:
    """For a program that has just been traced."""
    if not _active:
        return None
    name = next(name for name, gpu in GPUS.items() if gpu == _active[0])
    return Described(name, _active[0].title, jax.device_count(), tuple(_places))


@contextmanager
def to_be(gpu: Gpu) -> Iterator[None]:
    if _active:
        yield
        return
    device, client = jax.Device, hooks.find("client")
    answers = [
        (device, "platform", "gpu"),
        (device, "device_kind", gpu.kind),
        (device, "compute_capability", "{}.{}".format(*gpu.capability)),
        (device, "core_count", gpu.cores),
    ]
    if client:
        answers += [(client, "platform", "gpu"), (client, "platform_version", "cuda 13000")]
    with ExitStack() as stack:
        for owner, name, answer in answers:
            stack.enter_context(_answering(owner, name, answer))
        stack.enter_context(hooks.wrapped("backend_by_name", _cpu_for_gpu))
        stack.enter_context(hooks.wrapped("cudnn_version", lambda _: lambda: _CUDNN_VERSION))
        _active.append(gpu)
        stack.callback(_active.clear)
        stack.callback(_places.clear)
        yield


@contextmanager
def _answering(owner: type, name: str, answer: object) -> Iterator[None]:
    truth = vars(owner).get(name)

    def get(holder: Any) -> Any:
        if _is_told_of_a_gpu(sys._getframe(1)):
            return answer
        if truth is None:
            raise AttributeError(name)
        return truth.__get__(holder, owner)

    setattr(owner, name, property(get))
    try:
        yield
    finally:
        delattr(owner, name) if truth is None else setattr(owner, name, truth)


def _cpu_for_gpu(get_backend: Any) -> Any:
    def get(platform: Any = None) -> Any:
        if platform not in ("gpu", "cuda"):
            return get_backend(platform)
        _note(sys._getframe(1))
        return get_backend("cpu")

    get.cache_clear = get_backend.cache_clear  # type: ignore[attr-defined]
    return get


def _is_told_of_a_gpu(frame: FrameType) -> bool:
    if frame.f_code.co_name == "default_backend" and frame.f_back:
        frame = frame.f_back
    path = frame.f_code.co_filename
    owner = code_owners.owner(path)
    if owner in ("user", "library"):
        _note(frame)
        return True
    return owner == "jax" and any(part in path for part in private_names.GPU_ONLY_FILES)


def _note(frame: FrameType | None) -> None:
    """The user's line, and the library's if that is who asks."""
    library = ""
    while frame is not None and len(_places) < _MOST_PLACES:
        path = frame.f_code.co_filename
        owner = code_owners.owner(path)
        if owner == "tool":
            return
        if owner == "user":
            place = f"{short_path(path)}:{frame.f_lineno}"
            _places[f"{place} (through {library})" if library else place] = None
            return
        if owner == "library" and not library:
            library = str(frame.f_globals.get("__name__", os.path.basename(path)))
        frame = frame.f_back
