"""The GPUs that XLA can be told about, by the names that `--gpu` takes.

The figures are those of XLA's own descriptions of these cards.
"""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.program.errors import suggestion, usage_error

DEFAULT_SHARE = 0.75  # Of a card's memory, which JAX takes unless it is told otherwise.
# For the tracing process: the name of the GPU, and where plugins may have been installed.
NAME_VARIABLE, PLUGINS_VARIABLE = "JAXPR_TUI_GPU", "JAXPR_TUI_CUDA"


class Gpu(NamedTuple):
    title: str
    kind: str  # As `device_kind` gives it.
    capability: tuple[int, int]
    memory: int  # Bytes.
    bandwidth: int  # GB a second.
    cache: int  # KiB of L2.
    cores: int
    clock: float  # GHz.
    lanes: int = 128  # For floats, in each core.
    shared: int = 228  # KiB of shared memory in each core.


_A100 = Gpu(
    "A100", "NVIDIA A100-SXM4-80GB", (8, 0), 85_100_068_864, 2039, 40960, 108, 1.41, 64, 164
)
GPUS = {
    "a100": _A100,
    "a100-40gb": _A100._replace(
        title="A100 40GB", kind="NVIDIA A100-SXM4-40GB", memory=42_298_834_944, bandwidth=1555
    ),
    "h100": Gpu("H100", "NVIDIA H100 80GB HBM3", (9, 0), 84_942_979_072, 3352, 51200, 132, 1.98),
    "h200": Gpu("H200", "NVIDIA H200", (9, 0), 151_397_597_184, 4800, 51200, 132, 1.98),
    "b200": Gpu("B200", "NVIDIA B200", (10, 0), 191_502_876_672, 7672, 129536, 148, 1.965),
    "b300": Gpu("B300", "NVIDIA B300 SXM6 AC", (10, 3), 287_416_123_392, 7672, 129536, 148, 2.032),
}


def checked_name(written: str) -> str:
    name = written.strip().lower()
    if name not in GPUS:
        raise usage_error(
            f"There is no description of a GPU {written}.{suggestion(name, GPUS)}",
            f"The GPUs are: {' '.join(GPUS)}.",
        )
    return name
