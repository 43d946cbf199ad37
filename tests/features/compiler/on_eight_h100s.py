"""Prints what XLA says of the user's own jit on eight H100s, with none of jaxpr-tui's code.

Its arguments are the name of a case, and a folder for XLA's dump.
"""

import json
import sys
from unittest import mock

import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir, pxla
from jax._src.lib import xla_client
from jax.experimental import topologies

H100 = """
platform_name: "CUDA"  device_description_str: "NVIDIA H100 80GB HBM3"
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  device_memory_size: 84942979072  memory_bandwidth: 3352320000000  l2_cache_size: 52428800
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98  threads_per_warp: 32
  threads_per_block_limit: 1024  threads_per_core_limit: 2048  registers_per_block_limit: 65536
  registers_per_core_limit: 65536  shared_memory_per_block: 49152  shared_memory_per_core: 233472
  shared_memory_per_block_optin: 232448  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535
  block_dim_limit_z: 65535
}"""


def total(traced, devices, options):
    client = devices[0].client
    with mock.patch.object(mlir.ModuleContext, "get_backend", lambda *_, **__: client):
        lowered = traced.lower(lowering_platforms=("cuda",))
    known = lowered._lowering.compile_args
    settings = compiler.get_compile_options(
        1, 8, np.arange(8)[None], env_options_overrides=options, backend=client
    )
    inputs, outputs = pxla.get_prop_to_input_output(
        known["in_shardings"], known["out_shardings"], 0
    )
    building = settings.executable_build_options
    building.allow_spmd_sharding_propagation_to_parameters = list(inputs)
    building.allow_spmd_sharding_propagation_to_output = list(outputs)
    figures = client.compile(
        lowered.compiler_ir(),
        executable_devices=xla_client.DeviceList(tuple(devices)),
        compile_options=settings,
    ).get_compiled_memory_stats()
    sizes = [getattr(figures, f"{it}_size_in_bytes") for it in ("argument", "output", "temp")]
    return sum(sizes) - figures.alias_size_in_bytes


if __name__ == "__main__":
    from tests.cases.gpu import steps  # It asks for eight devices as it is imported.

    _, case, folder = sys.argv
    function, args = getattr(steps, case)()
    cards = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x8")
    totals = {}
    for name, uses_triton in (("triton", True), ("cublas", False)):
        chosen = {"xla_gpu_enable_triton_gemm": uses_triton, "xla_dump_to": f"{folder}/{name}"}
        chosen["xla_dump_hlo_as_text"] = True
        totals[name] = total(function.trace(*args), cards.devices, chosen)
    print(json.dumps(totals))
