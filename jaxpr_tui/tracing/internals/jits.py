"""Jitted functions of JAX, Flax NNX and Equinox: what they wrap, and catching their traces."""

from __future__ import annotations

import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

import jax

from jaxpr_tui.tracing.internals import hooks, jaxprs

_TRANSFORMED = {"grad_f", "grad_f_aux", "value_and_grad_f", "vmap_f", "jacfun", "fun_remat"}
_WRAPPER_PACKAGES = ("flax.", "equinox.")


class Statics(NamedTuple):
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


class JitTrace(NamedTuple):
    jaxpr: Any
    name: str
    captured: tuple[Any, ...] = ()  # Consts that JAX passes as leading inputs.
    leaves: tuple[Any, ...] = ()  # Dropped by `without_arrays`.
    placements: tuple[Any, ...] = ()  # The sharding of each leaf that lies on a mesh.
    donated: tuple[bool, ...] = ()
    in_shardings: tuple[Any, ...] = ()
    out_shardings: tuple[Any, ...] = ()
    mesh: Any = None

    def without_arrays(self) -> JitTrace:
        """Keeps only where the arguments lie, so that a program holds none of their memory."""
        found = [
            None if isinstance(leaf, jax.core.Tracer) else getattr(leaf, "sharding", None)
            for leaf in self.leaves
        ]
        named = tuple(s if isinstance(s, jax.sharding.NamedSharding) else None for s in found)
        return self._replace(leaves=(), placements=named)


def unbind(function: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The function behind a method or a partial, and the arguments that it is bound to."""
    if isinstance(function, MethodType):
        return function.__func__, (function.__self__,), {}
    if isinstance(function, functools.partial):
        return function.func, function.args, function.keywords
    return function, (), {}


def is_jax_jit(function: Any) -> bool:
    return type(function).__name__ == "PjitFunction"


def is_jitted(function: Any) -> bool:
    kind = type(function)
    is_wrapper = kind.__name__.endswith(("JitWrapped", "_JitWrapper"))
    return is_jax_jit(function) or (is_wrapper and kind.__module__.startswith(_WRAPPER_PACKAGES))


def statics_of(jitted: Any) -> Statics:
    return _statics(getattr(getattr(jitted, "jitted_fn", jitted), "_jit_info", None))


def _statics(info: Any) -> Statics:
    positions, names = getattr(info, "static_argnums", ()), getattr(info, "static_argnames", ())
    return Statics(tuple(positions), tuple(names))


def of_traced(traced: Any) -> JitTrace | None:
    """For what `.trace()` returns in JAX or NNX. None for anything else."""
    if type(traced).__module__.startswith("flax."):
        traced = getattr(traced, "traced", None)
    if not isinstance(traced, jax.stages.Traced):
        return None
    params = getattr(traced, "_params", None) or getattr(
        getattr(traced, "_lower_callable", None), "keywords", {}
    )
    captured = getattr(traced, "_consts", None) or [None] * getattr(traced, "_num_consts", 0)
    return _of_params({**params, "jaxpr": traced.jaxpr, "name": traced.fun_name}, captured, ())


def _of_params(params: dict[str, Any], captured: Any, leaves: Any) -> JitTrace:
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
    )


# Gets a function that describes the call, and one that traces it. None stands for "not known".
Observer = Callable[[Callable[[], JitCall], Callable[[], JitTrace | None], bool], None]


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Route each jit's trace through `observer`, whose last argument tells JAX's own jits."""

    def wrap_jit(infer: Any) -> Any:
        def observed(fun: Any, *rest: Any, **options: Any) -> Any:
            caller, results = sys._getframe(1), []

            def trace() -> JitTrace | None:
                results.append(infer(fun, *rest, **options))
                with hooks.relying_on("jit"):
                    found, leaves = results[0]
                    return _of_params(found.params, found.consts, leaves[len(found.consts) :])
                return None

            if len(rest) != 3:
                with hooks.relying_on("jit"):
                    raise TypeError("it takes other arguments")
                return infer(fun, *rest, **options)
            observer(lambda: _describe(caller, fun, *rest), trace, _is_jax_own(fun))
            return results[0]

        return observed

    def wrap_pmap(stage: Any) -> Any:
        def observed(info: Any, fun: Any) -> Any:
            results = []

            def trace() -> JitTrace:
                results.append(stage(info, fun))
                return JitTrace(jaxprs.ClosedJaxpr(*results[0][:2]), info.name)

            place = jaxprs.function_of(fun) or (info.name,)
            args = tuple(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in info.avals)
            call = JitCall(None, args, {}, Statics(), info.name, place)
            observer(lambda: call, trace, False)
            return results[0]

        return observed

    with ExitStack() as stack:
        stack.enter_context(hooks.wrapped("jit", wrap_jit))
        # Until 0.8, pmap has a tracing path of its own.
        pxla = sys.modules.get("jax._src.interpreters.pxla")
        if hasattr(pxla, "stage_parallel_callable"):
            stack.enter_context(hooks.replaced(pxla, "stage_parallel_callable", wrap_pmap))
        yield


def _is_jax_own(fun: Any) -> bool:
    fun = fun.func if isinstance(fun, functools.partial) else fun
    if not str(getattr(fun, "__module__", "")).startswith("jax."):
        return False
    # `jax.grad(jnp.sum)` takes the name of JAX's function, but it is the user who made it.
    parts = [fun, *gc.get_referents(*getattr(fun, "__closure__", None) or ())]
    return not any(type(p) is FunctionType and p.__code__.co_name in _TRANSFORMED for p in parts)


def is_control_flow(name: str, frame: FrameType | None) -> bool:
    """Whether this is an eager loop or branch that code outside JAX has asked for by name."""
    called = ""
    while frame and (module := str(frame.f_globals.get("__name__"))).startswith(
        ("jax.", "jaxpr_tui.")
    ):
        called = called if module.endswith("traceback_util") else module
        frame = frame.f_back
    return name in ("scan", "while", "cond") and ".control_flow" in called


def _describe(caller: FrameType, fun: Any, info: Any, args: Any, kwargs: Any) -> JitCall:
    name = str(getattr(unbind(fun)[0], "__name__", type(fun).__name__))
    identity = (str(getattr(fun, "__qualname__", name)), str(getattr(info, "fun_sourceinfo", "")))
    call = JitCall(fun, args, kwargs, _statics(info), name, identity)
    frame: FrameType | None = caller
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if not module.startswith(("jax.", *_WRAPPER_PACKAGES)):
            break
        if (module, frame.f_code.co_name) == ("jax._src.pmap", "wrapped"):
            call = _of_pmap(frame) or call
        names = {} if module.startswith("jax.") else dict(frame.f_locals)
        if is_jitted(names.get("self")) and {"args", "kwargs"} <= names.keys():
            is_equinox = module.startswith("equinox.")
            call = call._replace(
                function=inspect.unwrap(names["self"], stop=lambda f: not is_jitted(f)),
                args=tuple(names["args"]),
                kwargs=dict(names["kwargs"]),
                statics=Statics() if is_equinox else call.statics,
                is_repacked=True,
                only_arrays_are_traced=is_equinox,
            )
        frame = frame.f_back
    return call


def _of_pmap(frame: FrameType) -> JitCall | None:
    """From 0.8 on, pmap is a jit of a function of JAX's own around the user's."""
    names = frame.f_locals
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        function = inspect.getclosurevars(names["infer_params"]).nonlocals["wrapped_fun"].f
        name = str(getattr(unbind(function)[0], "__name__", "pmap"))
        return JitCall(function, names["args"], names["kwargs"], Statics(), name, (name,), True)
    return None


def is_wrapper_frame(frame: FrameType) -> bool:
    """Whether this is the plumbing of `nnx.jit` or `eqx.filter_jit`."""
    module = str(frame.f_globals.get("__name__"))
    return module.startswith(("flax.nnx.transforms.", "equinox._jit", "equinox._module"))
