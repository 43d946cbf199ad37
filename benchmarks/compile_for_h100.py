"""The peer for --gpu: a process that traces `gpt(2)` and compiles it once for an H100."""

import time
from unittest import mock

import jax
import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import xla_client
from jax.experimental import topologies

from tests.features.compiler.on_eight_h100s import H100
from tests.programs import models

if __name__ == "__main__":
    function, args = models.gpt(2)
    devices = topologies.get_topology_desc(platform="cuda", target_config=H100, topology="1x1x1")
    client = devices.devices[0].client
    with mock.patch.object(mlir.ModuleContext, "get_backend", lambda *_, **__: client):
        lowered = jax.jit(function).trace(*args).lower(lowering_platforms=("cuda",))
    start = time.perf_counter()
    client.compile(
        lowered.compiler_ir(),
        executable_devices=xla_client.DeviceList(tuple(devices.devices)),
        compile_options=compiler.get_compile_options(1, 1, np.zeros((1, 1), int), backend=client),
    )
    print(time.perf_counter() - start)
