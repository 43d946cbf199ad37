"""The names that `print(jaxpr)` gives, from JAX's own printer, without building its text."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from jax.extend import core

from jaxpr_tui.tracing.jax_compat import hooks, jaxprs


def variable_names(
    bodies: Sequence[Any], holders: set[Any], is_partial: bool
) -> dict[Any, str] | None:
    """`bodies` are open jaxprs, callers first. `holders` are the primitives that hold any.

    A variable that the printer leaves out or shows as dropped has no entry. In a partial program
    nothing counts as dropped, since the code that would read it has yet to run.
    """
    names: dict[Any, str] = {}
    printed: set[int] = set()
    if hooks.find("print") is None or hooks.find("print_equations") is None:
        return None
    with jaxprs.room_to_recurse(len(bodies)):
        for body in bodies:
            # The main pass skips some bodies, which are then named as if printed alone.
            if id(body.eqns) not in printed:
                found = _print(body, holders, printed, is_partial)
                names.update(_new_entries(found, names) if names else found)
    return names


def _new_entries(found: dict[Any, str], known: dict[Any, str]) -> dict[Any, str]:
    return {variable: name for variable, name in found.items() if variable not in known}


def _forget_dropped(equations: Sequence[Any], names: dict[Any, str]) -> None:
    for equation in equations:
        for variable in equation.outvars:
            if names.get(variable) == "_":
                del names[variable]


def _print(jaxpr: Any, holders: set[Any], printed: set[int], is_partial: bool) -> dict[Any, str]:
    contexts: list[Any] = []
    visited: set[int] = set()
    thread = threading.get_ident()

    def wrap(print_equations: Any) -> Any:
        def name_equations(equations: Any, context: Any, settings: Any) -> Any:
            if threading.get_ident() != thread:
                return print_equations(equations, context, settings)
            contexts.append(context)
            # A param's own text may print a jaxpr too, in a context that names nothing here.
            if context is contexts[0] and id(equations) not in visited:
                visited.add(id(equations))
                names = context.var_names
                if is_partial:
                    _forget_dropped(equations, names)
                for equation in equations:
                    if equation.primitive in holders or equation.effects:
                        print_equations([equation], context, settings)
                        continue
                    for variable in equation.outvars:
                        if type(variable) is core.Var:
                            names[variable]  # Looking a variable up is what names it.
            return print_equations([], context, settings)

        return name_equations

    with hooks.wrapped("print_equations", wrap):
        hooks.find("print")(jaxpr)
    printed.update(visited)
    return dict(contexts[0].var_names)
