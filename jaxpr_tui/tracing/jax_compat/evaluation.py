"""Applying one equation to real arrays, alike in every version."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import jax
import numpy as np
from jax.interpreters import ad

from jaxpr_tui.tracing.jax_compat import arrays, jaxprs, private_names, public_names

# Plain calls, whose results are those of their body. A library's primitive may mean anything.
_CALLS = {
    *("jit", "pjit", "remat2", "closed_call", "core_call", "eval_jaxpr", "remat_opt", "composite"),
    *("custom_jvp_call", "custom_vjp_call", "custom_vmap_call", "linear_call", "compute_on"),
    "custom_linear_solve",
}
_INNER = {
    private_names.BATCH_TRACER: "val",
    public_names.JVP_TRACER: "primal",
    private_names.LINEARIZE_TRACER: "primal",
}

Members = dict[Any, int]  # By the trace of each `vmap`, one member of its batch.


def bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    primitive, functions = equation.primitive, ()
    if primitive.name == "empty_ref":  # Only a compile gives it memory.
        return [new_ref(zeros(arrays.held_aval(equation.outvars[0].aval)))]
    params = primitive.get_bind_params(equation.params)
    if isinstance(params, tuple):  # Until 0.10, a call's functions go before its operands.
        functions, params = params
    with equation.ctx.manager:
        results = primitive.bind(*functions, *operands, **params)
    return list(results) if primitive.multiple_results else [results]


def evaluate(jaxpr: Any, inputs: Sequence[Any]) -> list[Any]:
    return list(jax.core.eval_jaxpr(jaxprs.opened(jaxpr), jaxprs.consts_of(jaxpr), *inputs))


def under_its_mesh(equation: Any) -> AbstractContextManager[Any]:
    """`auto_axes` and `explicit_axes` retype the mesh for the equations inside them."""
    mesh = jaxprs.mesh_in_force()
    wanted = None if mesh is None or mesh.empty else jaxprs.context_of(equation).get("mesh")
    if wanted is None or wanted.manual_axes:
        return nullcontext()
    if wanted.shape_tuple != mesh.shape_tuple or wanted.axis_types == mesh.axis_types:
        return nullcontext()
    retyped = jax.sharding.Mesh(mesh.devices, mesh.axis_names, axis_types=wanted.axis_types)
    return jaxprs.under_mesh(retyped)


def is_plain_call(equation: Any) -> bool:
    high_level = type(jaxprs.high_level(equation)).__name__
    return equation.primitive.name in _CALLS or high_level in private_names.HIJAX_CALLS


def is_ref(aval: Any) -> bool:
    return arrays.held_aval(aval) is not aval


def holds_ref(value: Any) -> bool:
    return type(value) is public_names.Ref or type(value).__name__ in private_names.OLD_REFS


def new_ref(array: Any) -> Any:
    """It is given a copy, since some versions of JAX write into the array itself."""
    make: Any = getattr(jax, "new_ref", None) or sys.modules[private_names.CORE].mutable_array
    return make(jax.numpy.array(array, copy=True))


def key_kind(dtype: Any) -> Any:
    """What `jax.random.key` takes as `impl`, to make keys of this dtype."""
    return dtype._impl


def zeros(aval: Any) -> Any:
    if not jax.numpy.issubdtype(getattr(aval, "dtype", bool), jax.dtypes.prng_key):
        return ad.zeros_like_aval(aval)
    keys = jax.lax.broadcast(jax.random.key(0, impl=key_kind(aval.dtype)), aval.shape)
    return jax.device_put(keys, aval.sharding.spec) if any(aval.sharding.spec) else keys


def _peeled(leaf: Any) -> tuple[Any, list[tuple[Any, int]]]:
    """The data behind the tracers of eager transforms, or None, and each `vmap` with its axis.

    The innermost tracer comes first, whose axis is one of the data's own.
    """
    batches: list[tuple[Any, int]] = []
    while isinstance(leaf, jax.core.Tracer):
        kind = type(leaf).__name__
        if kind == private_names.BATCH_TRACER and isinstance(axis := leaf.batch_dim, int):
            batches.insert(0, (leaf._trace, axis))
        inner = _INNER.get(kind)
        leaf = getattr(leaf, inner) if inner else leaf.to_concrete_value()
    return leaf, batches


def whole_batch(leaf: Any) -> Any:
    return _peeled(leaf)[0]


def concrete(leaf: Any, members: Members | None = None) -> Any:
    """The data behind a tracer, or None. Of a batch it is one member, by default the first."""
    data, batches = _peeled(leaf)
    if data is None or not batches:
        return data
    with jax.core.eval_context():
        for trace, axis in batches:
            if not data.shape[axis]:
                return None
            data = data[(*[slice(None)] * axis, (members or {}).get(trace, 0))]
    return data


def members_with_nan(results: Sequence[Any]) -> Members:
    """For each eager `vmap` around them, the member of its batch that has the first NaN."""
    for data, batches in map(_peeled, results):
        if not batches or not jax.numpy.issubdtype(data.dtype, np.inexact):
            continue
        with jax.transfer_guard("allow"):
            is_nan = np.isnan(np.asarray(data))
        if is_nan.any():
            index = list(np.unravel_index(np.argmax(is_nan), is_nan.shape))
            return {trace: int(index.pop(axis)) for trace, axis in batches}
    return {}


def reduced(array: Any) -> Any:
    """An array whose sum over some mesh axes is still to come cannot be read as it is."""
    spec = getattr(getattr(array, "sharding", None), "spec", None)
    if not getattr(spec, "unreduced", None):
        return array
    whole = jax.sharding.NamedSharding(array.sharding.mesh, jax.sharding.PartitionSpec())
    return jax.sharding.reshard(array, whole)


def mapped_mesh(equation: Any) -> tuple[Any, bool] | None:
    """The mesh and the `check_vma` of a `shard_map` that is manual on all axes. Else None."""
    if equation.primitive.name != "shard_map":
        return None
    params = equation.params
    mesh = params["mesh"]
    manual = params.get("newly_manual_axes", params.get("manual_axes", ()))
    specs = [*params["in_specs"], *params["out_specs"]]
    is_plain = not any(spec.unreduced or spec.reduced for spec in specs)
    return (mesh, params["check_vma"]) if is_plain and set(manual) == set(mesh.axis_names) else None


def touches_refs(equation: Any) -> bool:
    return any(is_ref(atom.aval) for atom in [*equation.invars, *equation.outvars])


def is_ref_operation(equation: Any) -> bool:
    """Whether it makes, reads, writes or freezes a Ref itself, and not through a body."""
    return touches_refs(equation) and not jaxprs.bodies_of(equation)


def holds_code(equation: Any) -> bool:
    """Whether a param is a body, a callback or a rule."""
    is_callable = any(callable(value) for value in equation.params.values())
    return is_callable or bool(jaxprs.bodies_of(equation) or jaxprs.high_level(equation))


def outside_effects(holder: Any) -> set[Any]:
    """Those of an equation or a jaxpr that reach the world outside the program."""
    return set(filter(_is_outside, holder.effects))


def _is_outside(effect: Any) -> bool:
    is_on_ref = hasattr(effect, "input_index") or hasattr(effect, "input")
    is_inner = type(effect).__name__ in private_names.INNER_EFFECTS
    return not (is_on_ref or is_inner)


def has_effects(equation: Any) -> bool:
    """Whether it touches a Ref from outside, or the world."""
    return bool(equation.effects and (touches_refs(equation) or outside_effects(equation)))


def parts_of(value: Any, aval: Any) -> list[Any]:
    """The arrays that a value of a hijax type consists of. Any other value is its only part."""
    if not is_high_level(aval):
        return [value]
    return list(aval.lower_val(value))


def is_high_level(aval: Any) -> bool:
    return bool(getattr(aval, "is_high", False)) and not is_ref(aval)
