"""Whether the checks of a run and of a script see what they should, with this JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxpr_tui.features.checks.child.captured_names import users_codes
from jaxpr_tui.tracing.jax_compat.avals import elements_digest


def finds_an_index(ask: Callable[..., Any]) -> bool:
    # Compiled from text, so that it counts as a user's line.
    scope: dict[str, Any] = {"jax": jax}
    code = "f = lambda x: jax.lax.scan(lambda i, _: (i + 1, x[i // 999]), 0, length=2000)[1]"
    exec(compile(code, "<self-check>", "exec"), scope)
    found = ask(scope["f"], jnp.arange(2.0), kind="faults").faults
    return [(it.check, it.total) for it in found] == [("index-range", 2)]


def tells_keys_apart(_ask: Callable[..., Any]) -> bool:
    first, again, other = (elements_digest(jax.random.key(seed)) for seed in (0, 0, 1))
    return first == again != other


def sees_a_global(_ask: Callable[..., Any]) -> bool:
    scope: dict[str, Any] = {}
    exec(compile("f = lambda x: -x", "<self-check>", "exec"), scope)
    return users_codes(jax.make_jaxpr(scope["f"])(1.0)) == [scope["f"].__code__]
