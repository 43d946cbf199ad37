"""Equations of our own, to put into a copy of the user's jaxpr."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jax.interpreters import mlir

from jaxpr_tui.tracing.jax_compat import jaxprs

Function = Callable[..., Sequence[Any]]


def _apply(*operands: Any, function: Function, avals: tuple[Any, ...]) -> Sequence[Any]:
    return function(*operands)


# It applies a Python function and has the avals that it is told. So it fits wherever the
# equation beside it does, whatever the mesh and the manual axes there.
_own = core.Primitive("jaxpr_tui")
_own.multiple_results = True
_own.def_impl(_apply)
_own.def_abstract_eval(lambda *_operands, function, avals: avals)
mlir.register_lowering(_own, mlir.lower_fun(_apply, multiple_results=True))


def _equation(beside: Any, function: Function, operands: list[Any], results: list[Any]) -> Any:
    params = {"function": function, "avals": tuple(result.aval for result in results)}
    return beside.replace(
        primitive=_own, params=params, invars=operands, outvars=results, effects=set()
    )


def _zeros(avals: Sequence[Any]) -> Function:
    return lambda: [jnp.zeros(aval.shape, aval.dtype) for aval in avals]


def giving_zeros(equation: Any) -> Any:
    """It binds the same results, and reads and does nothing."""
    results = list(equation.outvars)
    return _equation(equation, _zeros([result.aval for result in results]), [], results)


def _variable(aval: Any) -> Any:
    takes_suffix = "suffix" in inspect.signature(core.Var).parameters  # Until 0.6.2.
    make: Any = core.Var
    return make("", aval) if takes_suffix else make(aval)


def in_place_of(equation: Any, function: Function) -> Any:
    """It has the same operands and results."""
    return _equation(equation, function, list(equation.invars), list(equation.outvars))


def counting_while(equation: Any, goes_on: Callable[[Any, Any], Any]) -> list[Any]:
    """A `while` that also carries a count of its iterations, after the equation that starts that.

    Its predicate is `goes_on` of its own predicate and the count.
    """
    return watched_while(equation, [np.int32], [], lambda own, _: [own[0] + np.int32(1)], goes_on)


def watched_while(
    equation: Any,
    dtypes: Sequence[Any],
    positions: Sequence[int],
    advance: Callable[[Sequence[Any], Sequence[Any]], Sequence[Any]],
    goes_on: Callable[..., Any],
) -> list[Any]:
    """Likewise with one more carry for each dtype, of the predicate's shape, which starts at 0.

    `advance` gives their next values from them and the loop's own new carries at `positions`.
    """
    predicate, body = equation.params["cond_jaxpr"], equation.params["body_jaxpr"]
    (holds,), outputs = jaxprs.opened(predicate).outvars, jaxprs.opened(body).outvars
    extras = [holds.aval.update(dtype=np.dtype(dtype), weak_type=False) for dtype in dtypes]
    start, tested, before, after, end = (list(map(_variable, extras)) for _ in range(5))
    verdict, count = _variable(holds.aval), len(extras)
    test = _equation(equation, lambda *given: [goes_on(*given)], [holds, *tested], [verdict])
    read = [*before, *(outputs[position] for position in positions)]
    step = _equation(equation, lambda *given: advance(given[:count], given[count:]), read, after)
    params = {
        **equation.params,
        "cond_jaxpr": _extended(predicate, tested, test, [verdict]),
        "body_jaxpr": _extended(body, before, step, [*outputs, *after]),
    }
    loop = equation.replace(
        params=params, invars=[*equation.invars, *start], outvars=[*equation.outvars, *end]
    )
    return [_equation(equation, _zeros(extras), [], start), loop]


def _extended(jaxpr: Any, binders: list[Any], equation: Any, outputs: list[Any]) -> Any:
    inner = jaxprs.opened(jaxpr)
    inputs = [*inner.invars, *binders]
    unnamed = {"arg_names": ("",) * len(inputs), "result_paths": ("",) * len(outputs)}
    return jaxprs.rebuilt(
        jaxpr,
        [*inner.eqns, equation],
        list(jaxprs.consts_of(jaxpr)),
        invars=inputs,
        outvars=outputs,
        debug_info=inner.debug_info._replace(**unnamed),
    )
