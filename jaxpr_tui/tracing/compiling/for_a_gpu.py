"""Compiling for a GPU that is only described, once with each choice of kernels for products."""

from __future__ import annotations

import re
from typing import Any

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.gpus import GPUS
from jaxpr_tui.tracing.compiling.executables import Executable, dumping, refusal, total_bytes
from jaxpr_tui.tracing.jax_compat import absent_gpus, cudnn
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

# On a real GPU, XLA times both and takes the faster for each product.
_CHOICES = {"Triton": True, "cuBLAS": False}
_MOCKING = {"xla_gpu_mock_custom_calls": True}
# Beside cuBLAS, the time in which XLA fuses a chain of norms can grow very steeply with its length:
# four layers of demos/transformer.py take 22 s, and six 74 s. With this, all twelve take 4 s.
_WITHOUT_FUSED_NORMS = {"xla_disable_hlo_passes": "triton-softmax-rewriter"}
_MOST_FUSED_NORMS = 24
_UNFUSED = (
    "With cuBLAS it was compiled without Triton's kernels for norms and softmaxes, which XLA can"
    " take very long to fuse in a program of this length."
)
_NO_HANDLER = re.compile(
    r"(?:No FFI handler registered for|No registered implementation for (?:FFI )?custom call to) "
    r"([^\s']+)"
)


def for_described_gpu(kept: KeptTrace, lowered: Any, options: dict[str, Any]) -> Executable:
    """The one that takes more memory."""
    assert kept.program.described is not None
    gpu = GPUS[kept.program.described.name]
    replaced = cudnn.calls_in(kept.program)
    made: dict[str, Executable] = {}

    def build(more: dict[str, Any]) -> Any:
        return absent_gpus.compiled(lowered, gpu, more | (_MOCKING if replaced else {}))

    with kept.as_traced(), absent_gpus.lowering_for(gpu):
        pending = dict(_CHOICES)
        while pending:
            name, uses_triton = next(iter(pending.items()))
            choice: dict[str, Any] = {"xla_gpu_enable_triton_gemm": uses_triton}
            if is_long := any(_fused_norms(it) > _MOST_FUSED_NORMS for it in made.values()):
                choice |= _WITHOUT_FUSED_NORMS
            try:
                made[name] = dumping(build, options | choice, "gpu")
            except UserError:
                raise
            except Exception as error:
                if replaced or not (unknown := _NO_HANDLER.search(str(error))):
                    raise refusal(error, f" for a described {gpu.title}") from None
                replaced = [unknown[1]]
                continue
            del pending[name]
            if not re.search(r" (?:ragged-|scaled-)?dot\(|__cublas", made[name].text):
                break
    if replaced:
        replaced = list(dict.fromkeys([*replaced, *_foreign_calls(kept)]))
    ranked = sorted(made, key=lambda name: -total_bytes(made[name].figures))
    other_total = total_bytes(made[ranked[-1]].figures)
    kernels = ranked[0] if len(made) > 1 else ""
    return made[ranked[0]]._replace(
        on_gpu=(kernels, other_total, tuple(replaced)), remarks=(_UNFUSED,) if is_long else ()
    )


def _fused_norms(executable: Executable) -> int:
    """Products have kinds of their own."""
    return executable.text.count('"kind":"__triton"')


def _foreign_calls(kept: KeptTrace) -> list[str]:
    calls = (it for it in kept.program.operations if it.primitive == "ffi_call")
    return [it.text for call in calls for it in call.params if it.name == "target_name"]
