"""The private names that features rest on. When one moves, only its feature goes."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple


class Hook(NamedTuple):
    """A private name in one of JAX's modules, and what the user loses without it."""

    module: str
    attribute: str
    loss: str
    other_name: str = ""  # What it is called in a version that lacks `attribute`.


_NAMES = "variables are numbered, not named as print(jaxpr) names them"
_PARTIAL = "a failed trace shows no equations"
_NO_LINES = "there are no source lines"
HOOKS = {
    "print": Hook("jax._src.core", "pp_toplevel_jaxpr", _NAMES),
    "print_equations": Hook("jax._src.core", "pp_eqns", _NAMES),
    "bind": Hook("jax._src.core", "Primitive.bind", "tracer stacks are not recorded"),
    "new_trace": Hook("jax._src.core", "Trace.__init__", "tracers name no exact transform"),
    "end_of_trace": Hook(
        "jax._src.interpreters.partial_eval",
        "JaxprStackFrame.to_jaxpr",
        "values have no Python names, and the calls in a loop are one group",
    ),
    "linearize": Hook("jax._src.interpreters.ad", "linearize", "zero gradients are not found"),
    "trace_context": Hook("jax._src.core", "trace_ctx", "run may list inner programs too"),
    "jit": Hook(
        "jax._src.pjit",
        "_infer_params",
        "calls of jitted functions are not caught",
        "_trace_for_jit",
    ),
    "shortcut": Hook("jax._src.pjit", "_get_fastpath_data", "calls and compiles are not counted"),
    "callback": Hook(
        "jax._src.callback", "io_callback_impl", "what an io_callback returned is not kept"
    ),
    "mesh": Hook("jax._src.mesh", "get_concrete_mesh", "a run may lack the mesh that was set"),
    "frames": Hook("jax._src.source_info_util", "Traceback.raw_frames", _NO_LINES),
    # Only for Python 3.10, whose code objects do not tell their positions.
    "position": Hook("jax._src.source_info_util", "raw_frame_to_frame", _NO_LINES),
    "dce": Hook("jax.interpreters.partial_eval", "dce_jaxpr", "dead code is not known"),
    "staging": Hook("jax._src.interpreters.partial_eval", "DynamicJaxprTrace", _PARTIAL),
    "equation": Hook("jax._src.core", "new_jaxpr_eqn", _PARTIAL),
    "filter": Hook(
        "jax._src.traceback_util", "filter_traceback", "a failed trace shows fewer of its bodies"
    ),
    "source_context": Hook(
        "jax._src.source_info_util",
        "_source_info_context",
        "the equations of a custom rule show the line of the forward call",
    ),
    "cache": Hook(
        "jax._src.compilation_cache",
        "is_cache_used",
        "a compile may use the persistent compilation cache",
    ),
    "clean_up": Hook("jax._src.api", "clean_up", "a script that has ended may not be lowered"),
    "settings": Hook(
        "jax._src.config", "config._value_holders", "a program is lowered under JAX's defaults"
    ),
}
_TRACING = os.path.dirname(os.path.dirname(__file__)) + os.sep
_lost: dict[str, str] = {}


def drop_own_frames(error: BaseException) -> None:
    """For a wrapper to call before a bare `raise`, which adds no frame again."""
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename.startswith(_TRACING):
        entry = entry.tb_next
    error.__traceback__ = entry


def notices() -> tuple[str, ...]:
    return tuple(f"With this JAX, {loss} ({cause})." for loss, cause in list(_lost.items()))


@contextmanager
def relying_on(name: str) -> Iterator[None]:
    """Turn a hook that has moved or changed its shape into a notice."""
    try:
        yield
    except (AttributeError, ImportError, LookupError, TypeError) as error:
        hook = HOOKS[name]
        lose(hook.loss, f"{hook.module}.{hook.attribute} has changed: {error}")


def lose(loss: str, cause: str) -> None:
    """Give the notice of a fallback, once."""
    _lost.setdefault(loss, cause)


def read(holder: Any, names: tuple[str, ...], loss: str, default: Any = None) -> Any:
    """A private attribute, under any name that it has had. Else `default`, with a notice."""
    for name in names:
        if hasattr(holder, name):
            return getattr(holder, name)
    kind = holder if isinstance(holder, type) else type(holder)
    lose(loss, f"{kind.__name__} has no {names[0]}")
    return default


def _place(name: str) -> tuple[Any, str]:
    hook = HOOKS[name]
    *owners, attribute = hook.attribute.split(".")
    owner = reduce(getattr, owners, importlib.import_module(hook.module))
    return owner, attribute if hasattr(owner, attribute) else hook.other_name or attribute


def find(name: str) -> Any:
    """The private object, or None."""
    with relying_on(name):
        return getattr(*_place(name))
    return None


@contextmanager
def replaced(owner: Any, attribute: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    original = getattr(owner, attribute)
    try:
        setattr(owner, attribute, wrap(original))
        yield
    finally:
        setattr(owner, attribute, original)


@contextmanager
def wrapped(name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    if find(name) is None:
        yield
        return
    owner, attribute = _place(name)
    # Until 0.8, call primitives override `bind`, and all of them share `_true_bind`.
    if name == "bind" and hasattr(owner, "_true_bind"):
        attribute = "_true_bind"
    with replaced(owner, attribute, wrap):
        yield


def active_traces() -> list[Any]:
    """The transforms and staging traces around the running code, innermost first."""
    traces, trace = [], None
    with relying_on("trace_context"):
        trace = find("trace_context").trace
    while trace is not None:
        traces.append(trace)
        trace = getattr(trace, "parent_trace", None)
    return traces
