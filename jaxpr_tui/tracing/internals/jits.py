"""Jitted functions of JAX, Flax NNX and Equinox: what they wrap, and catching their traces."""

from __future__ import annotations

import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType, FunctionType, MethodType
from typing import Any, NamedTuple, Protocol

import jax

from jaxpr_tui.tracing.convert.avals import describe_sharding
from jaxpr_tui.tracing.internals import hooks, jaxprs, settings
from jaxpr_tui.tracing.objects import closure_of, is_a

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

    def is_static(self, position: int, name: str) -> bool:
        count = len(self.args)
        by_position = position < count and {position, position - count} & {*self.statics.positions}
        return bool(by_position) or name in self.statics.names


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
    options: tuple[tuple[str, Any], ...] = ()  # The rest of what the jit was told, by name.
    axes: tuple[tuple[Any, int], ...] = ()  # Named axes that are bound outside the jaxpr.
    shards: int = 1
    result_tree: Any = None
    config: tuple[tuple[str, Any], ...] = ()  # JAX's settings when it was traced.

    def without_arrays(self) -> JitTrace:
        """Keeps only where the arguments lie, so that a program holds none of their memory."""
        placements = tuple(map(placement_of, self.leaves))
        config = settings.in_force()
        return self._replace(leaves=(), result_tree=None, placements=placements, config=config)


def placement_of(leaf: Any) -> Any:
    """The sharding of an argument that lies on a mesh or outside the device's usual memory."""
    has_one = is_a(leaf, jax.ShapeDtypeStruct) or type(leaf).__name__ == "ArrayImpl"
    return leaf.sharding if has_one and describe_sharding(leaf.sharding) else None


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

    options = [(f"compiler option {key}", v) for key, v in params.get("compiler_options_kvs", ())]
    if params.get("keep_unused"):
        options.append(("keep_unused", True))
    for key, side in (("in_layouts", "input"), ("out_layouts", "output")):
        layouts = enumerate(params.get(key, ()))
        options += [(f"layout of {side} {i}", it) for i, it in layouts if it is not None]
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
        tuple(options),
    )


class Attempt(NamedTuple):
    """A trace that JAX is about to make. Nothing is worked out until an observer asks."""

    is_jax_own: Callable[[], bool]
    describe: Callable[[], JitCall]
    read: Callable[[Any], JitTrace | None]  # From what JAX returns. None stands for "not known".


class Observer(Protocol):
    """JAX's own call is never made by an observer, so no fault of one can change its outcome."""

    def begin(self, attempt: Attempt) -> bool:
        """Whether to be told how it ends."""

    def end(self, attempt: Attempt, result: Any, error: BaseException | None) -> None: ...

    def report(self, fault: Exception) -> None:
        """One of the other two has raised."""


def _observed(original: Any, observer: Observer, attempt_of: Callable[..., Attempt]) -> Any:
    def observed(*args: Any, **options: Any) -> Any:
        attempt = None
        try:
            try:
                candidate = attempt_of(sys._getframe(1), *args)
                attempt = candidate if observer.begin(candidate) else None
            except Exception as fault:
                observer.report(fault)
            result = failure = None
            try:
                result = original(*args, **options)
            except BaseException as error:
                failure = error
                raise
            finally:
                try:
                    if attempt is not None:
                        observer.end(attempt, result, failure)
                except Exception as fault:
                    observer.report(fault)
                del failure  # It would keep its own traceback, and every local in it, in a cycle.
            return result
        except BaseException as error:
            hooks.drop_own_frames(error)
            raise

    return observed


def _jit_attempt(caller: FrameType, fun: Any, *rest: Any) -> Attempt:
    def read(result: Any) -> JitTrace | None:
        with hooks.relying_on("jit"):
            if len(rest) != 3:
                raise TypeError("it takes other arguments")
            found, leaves = result
            trace = _of_params(found.params, found.consts, leaves[len(found.consts) :])
            return trace._replace(result_tree=found.out_tree)
        return None

    return Attempt(lambda: _is_jax_own(fun), lambda: _describe(caller, fun, *rest), read)


def _pmap_attempt(_caller: FrameType, info: Any, fun: Any) -> Attempt:
    def describe() -> JitCall:
        place = jaxprs.function_of(fun) or (info.name,)
        args = tuple(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in info.avals)
        return JitCall(None, args, {}, Statics(), info.name, place)

    def read(result: Any) -> JitTrace:
        jaxpr, size = jaxprs.ClosedJaxpr(*result[:2]), info.global_axis_size
        return JitTrace(jaxpr, info.name, axes=((info.axis_name, size),), shards=size)

    return Attempt(lambda: False, describe, read)


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(hooks.wrapped("jit", lambda f: _observed(f, observer, _jit_attempt)))
        # Until 0.8, pmap has a tracing path of its own.
        pxla = sys.modules.get("jax._src.interpreters.pxla")
        if hasattr(pxla, "stage_parallel_callable"):
            wrap = functools.partial(_observed, observer=observer, attempt_of=_pmap_attempt)
            stack.enter_context(hooks.replaced(pxla, "stage_parallel_callable", wrap))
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
        if module == "jax._src.pmap" and frame.f_code.co_name in ("wrapped", "lower"):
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
    with hooks.relying_on("jit"):
        around = closure_of(names["infer_params"])
        function = around["wrapped_fun"].f if "wrapped_fun" in around else around["f"]
        name = str(getattr(unbind(function)[0], "__name__", "pmap"))
        code = getattr(function, "__code__", None)
        identity = (name, f"{code.co_filename}:{code.co_firstlineno}" if code else "")
        statics = Statics(tuple(around.get("static_broadcasted_tuple", ())))
        return JitCall(function, names["args"], names["kwargs"], statics, name, identity, True)
    return None


def is_rehearsal(frame: FrameType | None) -> bool:
    """Whether `eqx.filter_pmap` is tracing a function just to learn the shapes of its results."""
    while frame and str(frame.f_globals.get("__name__")).startswith(("jax.", "jaxpr_tui.")):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_filter_pmap_cache"


def is_wrapper_frame(frame: FrameType) -> bool:
    """Whether this is the plumbing of `nnx.jit` or `eqx.filter_jit`."""
    module = str(frame.f_globals.get("__name__"))
    return module.startswith(("flax.nnx.transforms.", "equinox._jit", "equinox._module"))
