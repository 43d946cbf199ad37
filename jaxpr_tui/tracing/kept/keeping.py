"""A script's jaxprs, kept for lowering in a way that keeps none of its arrays alive."""

from __future__ import annotations

import functools
import gc
import math
import weakref
from collections.abc import Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core, linear_util

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.tracing.convert.fingerprints import is_plain
from jaxpr_tui.tracing.jax_compat import arrays, jaxprs, products
from jaxpr_tui.tracing.jax_compat.avals import is_key
from jaxpr_tui.tracing.kept import copies
from jaxpr_tui.tracing.kept.tapes import FreedFunction, Tape
from jaxpr_tui.tracing.python import objects
from jaxpr_tui.tracing.python.objects import is_a

_SEARCH_LIMIT = 20_000


class RealCall(NamedTuple):
    """One call that a script made of a program."""

    number: int
    # For each binder, its value or a `Copy`. None for a const that the jaxpr has.
    given: tuple[Any, ...] = ()
    tape: Tape | None = None
    gave_nan: bool = False
    why_lost: str = ""  # Set if nothing of it was kept.


class FreedArray:
    """The type of a const. StableHLO is shown without the elements of a large one anyway."""

    def __init__(self, const: Any, will_run: bool) -> None:
        is_large = math.prod(const.shape) > MAX_PREVIEW_ELEMENTS
        self._shelved = copies.shelved([const])[0] if is_large and will_run else None
        self._key_type = None
        if is_key(const):
            self._key_type, const = jax.random.key_impl(const), arrays.key_data(const)
        self._shape, self._dtype = const.shape, const.dtype
        with jax.transfer_guard("allow"):
            self._copy = None if is_large else np.array(const)

    def data(self) -> Any:
        if self._shelved is not None:
            return self._shelved.load()
        if self._copy is None:
            raise user_error(
                "The script has freed an array that this program captured.",
                "--values or --stop-at would keep it.",
            )
        return self.stand_in()

    def stand_in(self) -> Any:
        if self._shelved is not None:
            return self._shelved.load()
        array: Any = self._copy
        if array is None:
            array = np.zeros(self._shape, self._dtype)
            array.flat[0] = 1  # Equal elements would be printed as the value of them all.
        if self._key_type is None:
            return array
        return jax.random.wrap_key_data(array, impl=self._key_type)


class KeptBodies:
    """The originals for as long as JAX keeps them, and else a copy without the script's data."""

    def __init__(self, bodies: Sequence[Any], will_run: bool) -> None:
        self._references = [weakref.ref(body) for body in bodies]
        self._copies = _Copier(will_run).copy(bodies)

    def best(self) -> list[Any] | None:
        originals = [reference() for reference in self._references]
        if any(body is None for body in originals):
            return self._copies
        consts = (const for body in originals for const in jaxprs.consts_of(body))
        return self._copies if any(map(_was_donated, consts)) else originals


def _was_donated(const: Any) -> bool:
    return arrays.is_on_device(const) and bool(const.is_deleted())


class _Copier:
    """Copies bodies with a stand-in for each const, callback and rule."""

    def __init__(self, will_run: bool) -> None:
        self._will_run = will_run
        self._holds_array = False
        self._searched: set[int] = set()

    def copy(self, bodies: Sequence[Any]) -> list[Any] | None:
        """None if an array lies where it cannot be taken out, as in a library's param."""
        copies = jaxprs.rebuild_all(bodies, self._equation, self._const)
        return None if self._holds_array else copies

    def _const(self, const: Any) -> FreedArray | None:
        """None for what has no elements to stand in for, and is lowered as an argument."""
        if arrays.is_on_device(const):
            return None if _was_donated(const) else FreedArray(const, self._will_run)
        is_array = is_a(const, np.ndarray, np.generic) or arrays.is_typed_numpy_array(const)
        return FreedArray(const, self._will_run) if is_array else None

    def _equation(self, equation: Any, *_place: int) -> Any:
        for atom in equation.invars:
            if type(atom) is core.Literal and getattr(atom.aval, "shape", None):
                self._search(atom.val)
        changed = {}
        for name, value in equation.params.items():
            if id(value) in self._searched or is_plain(value) or _is_bodies(value):
                continue
            if _is_function(value) and products.is_jax_primitive(equation.primitive):
                changed[name] = _in_place_of(value)
            else:
                self._search(value)
        return equation.replace(params={**equation.params, **changed}) if changed else equation

    def _search(self, root: Any) -> None:
        pending, budget = [root], _SEARCH_LIMIT
        while pending and not self._holds_array:
            item, budget = pending.pop(), budget - 1
            if id(item) in self._searched or is_a(item, *_WITHOUT_DATA):
                continue
            self._searched.add(id(item))
            if is_a(item, np.ndarray) or arrays.is_device_array(item):
                self._holds_array = item.size > MAX_PREVIEW_ELEMENTS
            elif type(item) is FunctionType:
                pending += [item.__closure__, item.__defaults__, item.__kwdefaults__]
            else:
                pending += gc.get_referents(item)
            if budget < 0:  # What has not been searched may hold one.
                self._holds_array = True


_WITHOUT_DATA: tuple[type, ...] = (
    *objects.ATOMS,
    *(type, ModuleType, CodeType, core.Primitive, jax.core.AbstractValue),
    *(jax.sharding.Sharding, jax.sharding.Mesh),
)


def _is_bodies(value: Any) -> bool:
    parts = value if is_a(value, tuple) else (value,)
    return all(part is None or jaxprs.is_jaxpr(part) for part in parts)


def _is_function(value: Any) -> bool:
    """A callback or a rule, which is stored by a lowering and not called."""
    if is_a(value, jax.sharding.Mesh, type):
        return False
    is_wrapper = objects.is_jax_own(value) and callable(value) and not hasattr(value, "params")
    return is_wrapper or is_a(value, FunctionType, functools.partial, linear_util.WrappedFun)


def _in_place_of(function: Any) -> Any:
    if isinstance(function, linear_util.WrappedFun):
        return linear_util.wrap_init(FreedFunction(function), debug_info=function.debug_info)
    return FreedFunction(function)
