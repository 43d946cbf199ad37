"""Who called a jit, and with what, as the frames between the user's line and JAX tell it."""

from __future__ import annotations

import functools
import inspect
from types import FrameType, FunctionType, MethodType
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks, private_names
from jaxpr_tui.tracing.libraries import adapters
from jaxpr_tui.tracing.python.objects import closure_of
from jaxpr_tui.tracing.recording.jits import (
    JitCall,
    Statics,
    is_jax_jit,
    is_jitted,
    statics_in,
    unbind,
)

_SAME_NAME = "two functions with one name count as retraces of each other"


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_machinery(frame: FrameType) -> bool:
    return _module_of(frame).startswith(("jax.", "jaxpr_tui."))


def is_control_flow(name: str, frame: FrameType | None) -> bool:
    """Whether this is an eager loop or branch that code outside JAX has asked for by name."""
    called = ""
    while frame and _is_machinery(frame):
        if not _module_of(frame).endswith("traceback_util"):
            called = _module_of(frame)
        frame = frame.f_back
    return name in ("scan", "while", "cond") and private_names.CONTROL_FLOW in called


def describe_call(caller: FrameType, fun: Any, info: Any, args: Any, kwargs: Any) -> JitCall:
    """From what JAX was given, unless a library or pmap has repacked the arguments on the way."""
    name = str(getattr(unbind(fun)[0], "__name__", type(fun).__name__))
    place = hooks.read(info, ("fun_sourceinfo",), _SAME_NAME, "")
    identity = (str(getattr(fun, "__qualname__", name)), str(place), *_wrapped_code(fun))
    call = JitCall(fun, args, kwargs, statics_in(info), name, identity)
    frame: FrameType | None = caller
    while frame is not None:
        module = _module_of(frame)
        adapter = adapters.of_module(module)
        if not (_is_machinery(frame) or adapter):
            break
        if module == private_names.PMAP and frame.f_code.co_name in private_names.PMAP_WRAPPERS:
            call = _of_pmap(frame) or call
        names = {} if _is_machinery(frame) else dict(frame.f_locals)
        if is_jitted(names.get("self")) and {"args", "kwargs"} <= names.keys():
            only_arrays = adapter is not None and adapter.traces_only_arrays
            call = call._replace(
                function=inspect.unwrap(names["self"], stop=lambda f: not is_jitted(f)),
                args=tuple(names["args"]),
                kwargs=dict(names["kwargs"]),
                statics=Statics() if only_arrays else call.statics,
                is_repacked=True,
                only_arrays_are_traced=only_arrays,
            )
        frame = frame.f_back
    return call


def _wrapped_code(function: Any, depth: int = 3) -> list[str]:
    """One wrapper around two layers makes two functions, and not one that is traced twice."""
    if isinstance(function, functools.partial):
        parts = [function.func, *function.args, *function.keywords.values()]
    elif type(function) is FunctionType:
        parts = list(closure_of(function).values())
    else:
        return []
    found = []
    for part in filter(callable, parts) if depth else ():
        part = unbind(part)[0] if type(part) is MethodType else part
        if type(part) is FunctionType:
            found.append(f"{part.__code__.co_filename}:{part.__code__.co_firstlineno}")
        elif is_jax_jit(part):
            found.append(part.__qualname__ if hasattr(part, "__qualname__") else "")
        else:
            found.append(type(part).__qualname__)
        found += _wrapped_code(part, depth - 1)
    return found


def _of_pmap(frame: FrameType) -> JitCall | None:
    """From 0.8 on, pmap is a jit of a function of JAX's own around the user's."""
    names = frame.f_locals
    with hooks.relying_on("jit"):
        around = closure_of(names[private_names.PMAP_INFERENCE])
        if private_names.PMAP_WRAPPED in around:
            function = around[private_names.PMAP_WRAPPED].f
        else:
            newer, older = private_names.PMAP_FUNCTIONS
            function = around[newer if newer in around else older]
        name = str(getattr(unbind(function)[0], "__name__", "pmap"))
        code = getattr(function, "__code__", None)
        identity = (name, f"{code.co_filename}:{code.co_firstlineno}" if code else "")
        statics = Statics(tuple(around.get(private_names.PMAP_STATICS, ())))
        return JitCall(function, names["args"], names["kwargs"], statics, name, identity, True)
    return None


def is_rehearsal(frame: FrameType | None) -> bool:
    """Whether a library is tracing a function just to learn the shapes of its results."""
    while frame and _is_machinery(frame):
        frame = frame.f_back
    adapter = frame and adapters.of_module(_module_of(frame))
    return bool(frame and adapter and adapter.is_rehearsal(frame))


def is_wrapper_frame(frame: FrameType) -> bool:
    """Whether this is the plumbing of a library's jit."""
    module = _module_of(frame)
    adapter = adapters.of_module(module)
    return adapter is not None and module.startswith(adapter.plumbing)
