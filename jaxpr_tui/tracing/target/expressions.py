"""Evaluating a TARGET's expression and the ARGs in the namespace of the user's module."""

from __future__ import annotations

import gc
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxpr_tui.program.errors import UserError, suggestion, usage_error
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.kept.recipes import Recipe, Recipes
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.target import placements
from jaxpr_tui.tracing.target.statics import Static
from jaxpr_tui.tracing.target.type_syntax import PLACEHOLDER, Types
from jaxpr_tui.tracing.user_code.failures import failure_of

_EXAMPLES = "An ARG is a Python expression in which a type stands for an array: 'f32[8,128]', n=3."
_SEARCH_LIMIT = 200_000


class Evaluator:
    """Evaluates what was typed, with types standing for arrays, and explains its errors."""

    def __init__(self, module: ModuleType) -> None:
        self.names = {"jax": jax, "jnp": jnp, "np": np, "static": Static, **vars(module)}
        self.types = Types(vars(module))
        self.recipes = Recipes()

    def _compile(self, text: str) -> tuple[CodeType, list[Any]]:
        source, arrays = self.types.extract(text.strip())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                code = compile(source, code_owners.EXPRESSION_FILE, "eval", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = getattr(error, "msg", "it is not an expression")
            raise usage_error(f"Cannot read {text!r}: {reason}.", _EXAMPLES) from None
        return code, arrays

    def _run(self, code: CodeType, arrays: list[Any]) -> Any:
        return eval(code, {**self.names, PLACEHOLDER: arrays})

    def value(self, text: str, is_argument: bool = True) -> Any:
        code, arrays = self._compile(text)
        with self._explained(text, is_argument):
            return self._run(code, arrays)

    def argument(self, text: str) -> tuple[str | None, Any]:
        """The name that an ARG gives, if any, and its value."""
        name, expression = None, text
        if match := re.fullmatch(r"\s*([^\W\d]\w*)\s*=(?!=)(.*)", text, re.DOTALL):
            name, expression = match.groups()
        code, arrays = self._compile(expression)
        with self._explained(text, is_argument=True):
            # Inside a trace, `jnp.ones` and its kin drop their `device` without a word.
            if not arrays and re.search(r"\bdevice\s*=", expression):
                return name, self._run(code, arrays)
            return name, abstractly(lambda given: self._run(code, given), arrays, self.recipes)

    @contextmanager
    def _explained(self, text: str, is_argument: bool) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except BaseException as error:
            failure = failure_of(error, f"Evaluating {text!r}")
            if failure.frames or isinstance(error, ImportError):
                raise UserError(failure) from None
            missing = getattr(error, "name", None)
            if missing and isinstance(error, (NameError, AttributeError)):
                known = self.names if isinstance(error, NameError) else dir(error.obj)
                near = suggestion(missing, (name for name in known if not name.startswith("__")))
                failure = failure._replace(message=f"{failure.message}.{near}")
            hint = _EXAMPLES if is_argument else "After the colon comes a name from the module."
            raise UserError(failure._replace(usage=is_argument, hint=hint)) from None


def abstractly(compute: Any, arrays: list[Any], recipes: Recipes) -> Any:
    """`compute(arrays)` with nothing allocated, or for real where that cannot work."""
    kept: list[Any] = []

    def traced_leaves(tracers: list[Any]) -> list[Any]:
        given = {id(tracer): array for tracer, array in zip(tracers, arrays, strict=True)}
        leaves, structure = jax.tree.flatten(compute(tracers))
        made = [
            leaf for leaf in leaves if isinstance(leaf, jax.core.Tracer) and id(leaf) not in given
        ]
        holes = set(map(id, made))
        kept.extend([structure, [None if id(x) in holes else given.get(id(x), x) for x in leaves]])
        return made

    try:
        jaxpr, shapes = jax.make_jaxpr(traced_leaves, return_shape=True)(arrays)
    except Exception as error:
        try:
            return compute(arrays)
        except Exception:
            # With a type in the expression, the first error is the one about the user's code.
            if arrays:
                raise error from None
            raise
    shardings = placements.of_outputs(jaxpr, arrays)
    # An array that is made for real may lie elsewhere than the result of a jit would.
    if _holds_tracer(kept) or (shardings is None and not arrays):
        return compute(arrays)
    if shardings is None:
        shardings = placements.chosen_by_xla(jaxpr, arrays)
    stand_ins = list(map(_placed, shapes, shardings))
    for position, stand_in in enumerate(stand_ins):
        recipes.add(stand_in, Recipe(jaxpr, arrays, position, jaxprs.mesh_in_force()))
    made = iter(stand_ins)
    return kept[0].unflatten([next(made) if leaf is None else leaf for leaf in kept[1]])


def _placed(shape: Any, sharding: Any) -> Any:
    if sharding is None:
        return shape
    weak_type = shape.weak_type
    return jax.ShapeDtypeStruct(shape.shape, shape.dtype, sharding=sharding, weak_type=weak_type)


def _holds_tracer(root: Any) -> bool:
    """Whether a closure, or an object that is no pytree, keeps an array of the finished trace."""
    pending = [root]
    seen: set[int] = set()
    while pending and len(seen) < _SEARCH_LIMIT:
        item = pending.pop()
        if id(item) in seen or isinstance(item, (type, ModuleType, str, int, float)):
            continue
        seen.add(id(item))
        if isinstance(item, jax.core.Tracer):
            return True
        if isinstance(item, FunctionType):
            pending += [item.__closure__, item.__defaults__]
        elif _may_hold_users_objects(item):
            pending += gc.get_referents(item)
    return False


def _may_hold_users_objects(item: Any) -> bool:
    if isinstance(item, (jax.tree_util.PyTreeDef, jax.tree_util.Partial)):
        return True
    return not type(item).__module__.startswith(("jax.", "jaxlib"))
