"""Jitted functions, of JAX or of a library: what they wrap, and what their traces hold."""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any, NamedTuple

import jax

from jaxpr_tui.tracing.jax_compat import arrays, hooks, private_names, settings
from jaxpr_tui.tracing.jax_compat.avals import describe_sharding
from jaxpr_tui.tracing.libraries import adapters
from jaxpr_tui.tracing.python.objects import is_a

_NO_STATICS = "the static arguments of a jit are taken for traced ones"
_NO_SETTINGS = "the donation and shardings of a jit are not shown"
_NO_CONSTS = "the consts of a Traced may show as inputs"


class Statics(NamedTuple):
    """The `static_argnums` and `static_argnames` of a jit."""

    positions: tuple[int, ...] = ()
    names: tuple[str, ...] = ()


class JitCall(NamedTuple):
    """A call as its caller wrote it, before any library repacked the arguments."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    statics: Statics
    name: str
    identity: tuple[str, ...]  # Equal for a function that is defined again at the same place.
    is_repacked: bool = False
    only_arrays_are_traced: bool = False

    def is_static(self, position: int, name: str) -> bool:
        if name in self.statics.names:
            return True
        count, positions = len(self.args), self.statics.positions
        # `static_argnums` may count from the end.
        return position < count and (position in positions or position - count in positions)


class JitTrace(NamedTuple):
    """A jaxpr with all that its jit was told, and the arguments that it was traced on."""

    jaxpr: Any
    name: str
    captured: tuple[Any, ...] = ()  # Consts that JAX passes as leading inputs.
    leaves: tuple[Any, ...] = ()  # Dropped by `without_arrays`.
    placements: tuple[Any, ...] = ()  # The sharding of each leaf that lies on a mesh.
    donated: tuple[bool, ...] = ()
    in_shardings: tuple[Any, ...] = ()
    out_shardings: tuple[Any, ...] = ()
    mesh: Any = None
    compiler_options: tuple[tuple[str, Any], ...] = ()
    keeps_unused: bool = False
    axes: tuple[tuple[Any, int], ...] = ()  # Named axes that are bound outside the jaxpr.
    shards: int = 1
    result_tree: Any = None
    config: tuple[tuple[str, Any], ...] = ()  # JAX's settings when it was traced.
    in_layouts: tuple[Any, ...] = ()
    out_layouts: tuple[Any, ...] = ()
    formats: tuple[Any, ...] = ()  # Of each leaf whose elements do not lie in row-major order.

    def labelled_options(self) -> list[tuple[str, Any]]:
        """What the jit was told beside its shardings, for people and for a diff."""
        options = [(f"compiler option {key}", value) for key, value in self.compiler_options]
        if self.keeps_unused:
            options.append(("keep_unused", True))
        for side, layouts in (("input", self.in_layouts), ("output", self.out_layouts)):
            given = ((number, it) for number, it in enumerate(layouts) if it is not None)
            options += [(f"layout of {side} {number}", it) for number, it in given]
        return options

    def without_arrays(self) -> JitTrace:
        """Keeps only where the arguments lie, so that a program holds none of their memory."""
        return self._replace(
            leaves=(),
            result_tree=None,
            placements=tuple(map(placement_of, self.leaves)),
            formats=tuple(map(format_of, self.leaves)),
            config=settings.in_force(),
        )


def _has_place(leaf: Any) -> bool:
    """A `Traced` keeps a `MetaTy` of each argument."""
    is_type = is_a(leaf, jax.ShapeDtypeStruct) or type(leaf).__name__ == private_names.ARGUMENT_TYPE
    return is_type or arrays.is_on_device(leaf)


def placement_of(leaf: Any) -> Any:
    """The sharding of an argument that lies anywhere but in the first device's usual memory."""
    if not _has_place(leaf):
        return None
    is_elsewhere = (
        isinstance(leaf.sharding, jax.sharding.Sharding)
        and not hasattr(leaf.sharding, "mesh")
        and len(leaf.sharding.device_set) == 1
        and getattr(leaf, "committed", True)
        and leaf.sharding.device_set != {jax.local_devices()[0]}
    )
    return leaf.sharding if is_elsewhere or describe_sharding(leaf.sharding) else None


def format_of(leaf: Any) -> Any:
    if not _has_place(leaf) or not getattr(leaf, "committed", True):
        return None
    if arrays.is_on_device(leaf) and (leaf.is_deleted() or not arrays.is_device_array(leaf)):
        return None
    found: Any = getattr(leaf, "format", None)
    if (order := getattr(getattr(found, "layout", None), "major_to_minor", None)) is None:
        return None
    is_plain = list(order) == sorted(order) and not getattr(found.layout, "tiling", None)
    return None if is_plain else found


def unbind(function: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The function behind a method or a partial, and the arguments that it is bound to."""
    if isinstance(function, MethodType):
        return function.__func__, (function.__self__,), {}
    if isinstance(function, functools.partial):
        return function.func, function.args, function.keywords
    return function, (), {}


def is_jax_jit(function: Any) -> bool:
    return type(function).__name__ == private_names.JIT


def is_jitted(function: Any) -> bool:
    adapter = adapters.of_object(function)
    return is_jax_jit(function) or (adapter is not None and adapter.is_jitted(function))


def statics_of(function: Any) -> Statics:
    """The static arguments of a jit. Any other function has none."""
    adapter = adapters.of_object(function)
    if not is_jitted(function) or (adapter and adapter.traces_only_arrays):
        return Statics()
    jitted = adapter.inner_jit(function) if adapter else function
    return statics_in(hooks.read(jitted, ("_jit_info",), _NO_STATICS))


def statics_in(jit_info: Any) -> Statics:
    positions = hooks.read(jit_info, ("static_argnums",), _NO_STATICS, ())
    names = hooks.read(jit_info, ("static_argnames",), _NO_STATICS, ())
    return Statics(tuple(positions), tuple(names))


def of_traced(traced: Any) -> JitTrace | None:
    """For what `.trace()` returns in JAX or a library. None for anything else."""
    if adapter := adapters.of_object(traced):
        traced = adapter.jax_traced(traced)
    if not isinstance(traced, jax.stages.Traced):
        return None
    params = {**_params_of(traced), "jaxpr": traced.jaxpr, "name": traced.fun_name}
    captured = _captured_by(traced)
    leaves = hooks.read(traced, ("_meta_tys_flat", "_args_flat"), _NO_SETTINGS, ())
    return of_params(params, captured, leaves[len(captured) :]).without_arrays()


def _params_of(traced: Any) -> dict[str, Any]:
    params: dict[str, Any]
    if hasattr(traced, "_lower_callable"):  # In 0.6, they are bound to what would lower it.
        params = getattr(traced._lower_callable, "keywords", {})
    else:
        params = hooks.read(traced, ("_params",), _NO_SETTINGS, {})
    return params


def _captured_by(traced: Any) -> Any:
    if hasattr(traced, "_consts"):
        return traced._consts
    # In 0.6, only their number is kept.
    return [None] * hooks.read(traced, ("_num_consts",), _NO_CONSTS, 0)


def of_params(params: dict[str, Any], captured: Any, leaves: Any) -> JitTrace:
    """From the params of the equation that a call of the jit would bind."""
    for key in ("donated_invars", "in_shardings", "out_shardings"):
        if key not in params:
            hooks.lose(_NO_SETTINGS, f"its params have no {key}")

    def specified(key: str) -> tuple[Any, ...]:
        return tuple(
            s if isinstance(s, jax.sharding.Sharding) else None for s in params.get(key, ())
        )

    return JitTrace(
        params["jaxpr"],
        str(params["name"]),
        tuple(captured),
        tuple(leaves),
        (),
        tuple(params.get("donated_invars", ())),
        specified("in_shardings"),
        specified("out_shardings"),
        params.get("ctx_mesh"),
        tuple(params.get("compiler_options_kvs", ())),
        bool(params.get("keep_unused")),
        in_layouts=tuple(params.get("in_layouts", ())),
        out_layouts=tuple(params.get("out_layouts", ())),
    )
