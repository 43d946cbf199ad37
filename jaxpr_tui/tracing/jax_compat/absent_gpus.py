"""Lowering and compiling for a GPU that is not there.

The program keeps its own mesh, of fake CPU devices. It is lowered for CUDA, and only its StableHLO
goes to a client that XLA has made from a description of the card.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.gpus import Gpu
from jaxpr_tui.tracing.jax_compat import cuda_plugin, cudnn, hooks, pretending

_IN_A_HOST = 8
_HOOKS = ("lowering_backend", "compile_options", "propagation", "device_list")


def _description(gpu: Gpu) -> str:
    major, minor = gpu.capability
    features = "ACCELERATED_FEATURES" if major >= 9 else "NONE"
    return f"""
    platform_name: "CUDA"
    device_description_str: "{gpu.kind}"
    gpu_device_info {{
      cuda_compute_capability {{ major: {major} minor: {minor} feature_extension: {features} }}
      device_memory_size: {gpu.memory}
      memory_bandwidth: {gpu.bandwidth * 10**9}
      l2_cache_size: {gpu.cache << 10}
      core_count: {gpu.cores}
      fpus_per_core: {gpu.lanes}
      clock_rate_ghz: {gpu.clock}
      shared_memory_per_core: {gpu.shared << 10}
      shared_memory_per_block_optin: {gpu.shared - 1 << 10}
      shared_memory_per_block: {48 << 10}
      threads_per_warp: 32
      threads_per_block_limit: 1024
      threads_per_core_limit: 2048
      registers_per_block_limit: 65536
      registers_per_core_limit: 65536
      block_dim_limit_x: 2147483647
      block_dim_limit_y: 65535
      block_dim_limit_z: 65535
    }}"""


@cache
def _devices(gpu: Gpu, count: int) -> tuple[Any, ...]:
    in_a_host = _IN_A_HOST if count % _IN_A_HOST == 0 else count
    layout = f"1x{count // in_a_host}x{in_a_host}"
    topology = cuda_plugin.topology_maker()("", target_config=_description(gpu), topology=layout)
    return tuple(topology._make_compile_only_devices())


@contextmanager
def lowering_for(gpu: Gpu) -> Iterator[None]:
    """Also for a compile, during which a custom partitioning lowers its parts."""
    if any(hooks.find(name) is None for name in _HOOKS):
        raise user_error(
            " ".join(hooks.notices()), "Use a JAX that docs/limits.md lists as tested."
        )
    client, thread = _devices(gpu, 1)[0].client, threading.get_ident()

    def wrap(get_backend: Any) -> Any:
        def for_callbacks(context: Any, *args: Any, **options: Any) -> Any:
            is_ours = threading.get_ident() == thread or tuple(context.platforms) == ("cuda",)
            return client if is_ours else get_backend(context, *args, **options)

        return for_callbacks

    with hooks.wrapped("lowering_backend", wrap), pretending.to_be(gpu), cudnn.replaced():
        yield


class Compiled(NamedTuple):
    executable: Any

    def as_text(self) -> str:
        return str(self.executable.hlo_modules()[0].to_string())

    def memory_analysis(self) -> Any:
        return self.executable.get_compiled_memory_stats()


def compiled(lowered: Any, gpu: Gpu, options: dict[str, Any]) -> Compiled:
    """As `lowered.compile` would, had it been lowered for real devices."""
    known = lowered._lowering.compile_args
    count = known["num_devices"]
    devices = _devices(gpu, count)
    if tools := cuda_plugin.tools_folder():
        options = {"xla_gpu_cuda_data_dir": tools} | options
    settings = hooks.find("compile_options")(
        1, count, np.arange(count)[None], env_options_overrides=options, backend=devices[0].client
    )
    inputs, outputs = hooks.find("propagation")(
        known["in_shardings"], known["out_shardings"], len(known["ordered_effects"])
    )
    building = settings.executable_build_options
    building.allow_spmd_sharding_propagation_to_parameters = list(inputs)
    building.allow_spmd_sharding_propagation_to_output = list(outputs)
    try:
        executable = devices[0].client.compile(
            lowered.compiler_ir(),
            executable_devices=hooks.find("device_list")(devices),
            compile_options=settings,
        )
    except Exception as error:
        cuda_plugin.check_tools(error)
        raise
    return Compiled(executable)
