"""cuDNN's attention without cuDNN: an empty call for XLA, and plain arithmetic for the CPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import mlir

from jaxpr_tui.program.model import Program
from jaxpr_tui.tracing.jax_compat import hooks, private_names


def calls_in(program: Program) -> list[str]:
    primitives = (operation.primitive for operation in program.operations)
    has_any = any(it.startswith(private_names.CUDNN_ATTENTION) for it in primitives)
    return ["cuDNN's attention"] if has_any else []


@contextmanager
def replaced() -> Iterator[None]:
    """XLA would ask the driver about a call by its real name."""

    def renamed(targets: dict[Any, str]) -> dict[Any, str]:
        return {key: name.replace("__cudnn$", "replaced_cudnn_") for key, name in targets.items()}

    with hooks.wrapped("cudnn_calls", renamed):
        yield


def provide_on_cpu() -> None:
    """A script may run its model before the step that is to be compiled, and `v` runs that step."""
    for name, function in (("cudnn_forward", _forward), ("cudnn_backward", _backward)):
        if primitive := hooks.find(name):
            mlir.register_lowering(primitive, mlir.lower_fun(function), platform="cpu")


def _forward(*operands: Any, is_training: bool, **params: Any) -> list[Any]:
    output, statistics = _attention(params, operands[4:10], *operands[:4])
    return [output, statistics] if is_training else [output]


def _backward(*operands: Any, **params: Any) -> list[Any]:
    function = partial(_attention, params, operands[4:10])
    _, pull_back, _ = jax.vjp(function, *operands[:4], has_aux=True)
    has_gradient_of_bias = params["variadic_args"][1]
    return list(pull_back(operands[12]))[: 4 if has_gradient_of_bias else 3]


def _attention(
    params: dict[str, Any], rest: tuple[Any, ...], query: Any, key: Any, value: Any, bias: Any
) -> tuple[Any, Any]:
    query_lengths, key_lengths, *packing = rest
    if params["dropout_rate"] or params.get("score_mod_jaxpr") or any(it.size for it in packing):
        raise NotImplementedError(
            "under --gpu it runs on the CPU, where cuDNN's attention can have no dropout, packing, "
            "paging or score_mod"
        )
    heads_first, mask_type = bool(params["layout"]), params["mask_type"].name
    if not heads_first:
        query, key, value = (jnp.swapaxes(it, 1, 2) for it in (query, key, value))
    key, value = (jnp.repeat(it, query.shape[1] // it.shape[1], axis=1) for it in (key, value))
    logits = jnp.einsum("bnth,bnsh->bnts", query, key, preferred_element_type=jnp.float32)
    logits = logits * float(params["scale"]) + (bias if params["variadic_args"][0] else 0)
    rows, columns = jnp.indices(logits.shape[2:], sparse=True)
    is_seen, is_real = jnp.ones(logits.shape[2:], bool), jnp.ones((), bool)
    if "CAUSAL" in mask_type:
        is_seen &= columns <= rows
    if window := params["sliding_window_length"]:
        is_seen &= (columns > rows - window) & (columns <= rows)
    if "PADDING" in mask_type:
        is_seen = is_seen & (columns < key_lengths[:, None, None, None])
        is_real = rows < query_lengths[:, None, None, None]
    logits = jnp.where(is_seen, logits, np.finfo(np.float32).min)
    output = jnp.einsum("bnts,bnsh->bnth", jax.nn.softmax(logits), value.astype(jnp.float32))
    output = jnp.where(is_real, output, 0).astype(query.dtype)
    return output if heads_first else jnp.swapaxes(output, 1, 2), jax.nn.logsumexp(logits, -1)
