"""Matching ARGs to a function's parameters, and filling in those that are missing."""

from __future__ import annotations

import inspect
import re
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

from jaxpr_tui.program.errors import UserError, usage_error
from jaxpr_tui.tracing.libraries import jaxtyping
from jaxpr_tui.tracing.target.type_syntax import Types

_PREFERRED_DTYPES = ("float32", "int32", "uint32", "bool", "complex64")


class BoundArguments(NamedTuple):
    """The arguments of a call, and the parameters whose shapes had to be assumed."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    assumed: tuple[str, ...] = ()


def bind(
    function: Any,
    name: str,
    given: Sequence[tuple[str | None, Any]],
    types: Types,
    may_assume: bool,
) -> BoundArguments:
    args = tuple(value for key, value in given if key is None)
    kwargs = {key: value for key, value in given if key is not None}
    if len(args) + len(kwargs) < len(given):
        raise usage_error("One name is given to two ARGs.", "Give each parameter once.")
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return BoundArguments(args, kwargs)
    try:
        bound = signature.bind_partial(*args, **kwargs)
    except TypeError as error:
        raise _mismatch(name, signature, str(error)) from None
    missing = []
    for key, parameter in signature.parameters.items():
        is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if key in bound.arguments or is_variadic or parameter.default is not parameter.empty:
            continue
        array = _annotated(function, parameter.annotation, types)
        if array is None:
            missing.append(key)
        bound.arguments[key] = types.array("f32", "3") if array is None else array
    if missing and not may_assume:
        raise _mismatch(name, signature, f"no ARG for {', '.join(missing)}")
    # `args` makes a named argument positional where it can be, which is where `grad` looks.
    return BoundArguments(bound.args, bound.kwargs, tuple(missing))


def _mismatch(name: str, signature: inspect.Signature, fault: str) -> UserError:
    plain = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return usage_error(
        f"The ARGs do not fit {name}{inspect.Signature(plain)}: {fault}.",
        "Give one ARG for each parameter, in quotes: 'f32[8,128]', or by name: n=3.",
    )


def _annotated(function: Any, annotation: Any, types: Types) -> Any:
    """The abstract array that a jaxtyping annotation describes, or None."""
    if isinstance(annotation, str):
        try:
            names = dict(getattr(inspect.unwrap(function), "__globals__", {}))
            annotation = eval(annotation, names)
        except Exception:  # An annotation may name what only a type checker imports.
            return None
    choices = [annotation, *typing.get_args(annotation)]
    array = next(filter(None, map(jaxtyping.array_annotation, choices)), None)
    if array is None:
        return None
    dtypes = array.dtypes or _PREFERRED_DTYPES
    dtype = next((name for name in _PREFERRED_DTYPES if name in dtypes), str(dtypes[0]))
    dims = [
        re.sub(r"^_\w*$", f"dim{position}", dim.rpartition("=")[2].lstrip("#?"))
        for position, dim in enumerate(array.dims)
        if not dim.lstrip("#?").startswith(("*", "..."))  # Any number of axes may be none.
    ]
    return types.array(dtype.removeprefix("prng_"), ",".join(dims))
