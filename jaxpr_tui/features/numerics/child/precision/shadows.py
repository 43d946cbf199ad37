"""The observer that keeps, beside each value, what it would be in 64 bits."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from jaxpr_tui.features.numerics.child import errors, wide
from jaxpr_tui.features.numerics.child.precision.flow import Flow, Link, weights_of
from jaxpr_tui.features.numerics.child.precision.loops import ShadowLoop
from jaxpr_tui.features.numerics.child.precision.notes import (
    NOTE,
    Shadow,
    gap_of,
    shadow_of,
    wide_of,
)
from jaxpr_tui.program.paths import Address
from jaxpr_tui.tracing.interpreter.observers import (
    Application,
    Function,
    LiveValue,
    LoopObserver,
    Observer,
    RunningLoop,
    Visit,
)
from jaxpr_tui.tracing.jax_compat import evaluation
from jaxpr_tui.tracing.jax_compat.whole_arrays import fetched

_MOST_TRIED = 3  # Operands of an equation whose parts are worked out, by one application each.
_WIDE_UNIT = 2.0**-53


class WideFunctions:
    """Each equation's in 64 bits. They serve all the runs of one program."""

    def __init__(self) -> None:
        self.unwidened: dict[int, Any] = {}  # The equations with floats that stay narrow.
        self.compiled_loops: dict[int, Any] = {}  # By the id of a loop's equation.
        self._copies: dict[int, Any] = {}

    def copy_of(self, equation: Any) -> Any:
        if id(equation) not in self._copies:
            with wide.in_x64():
                self._copies[id(equation)] = wide.widened(equation)
        return self._copies[id(equation)]

    def apply(self, application: Application, operands: list[Any]) -> list[Any]:
        equation = application.equation
        if (copy := self.copy_of(equation)) is not None:
            try:
                with wide.in_x64():
                    return application.function_for(copy)(operands)
            except Exception:  # Any rule may refuse 64 bits, and so may a device.
                self._copies[id(equation)] = None
        if wide.rounds(equation):
            self.unwidened[id(equation)] = equation
        assert application.again is not None
        with wide.in_x64():
            return wide.through_narrow(application.again, equation, operands)


class Shadows(Observer):
    """With a `flow`, it also works out where each value's error came from.

    At the equations of `rounds_at`, the wide run makes the same error as the narrow one.
    """

    def __init__(
        self,
        functions: WideFunctions,
        flow: Flow | None = None,
        rounds_at: Callable[[Address], bool] = lambda _: False,
    ) -> None:
        self.worst: dict[tuple[Address, int], dict[int, float]] = {}  # By body, and by value.
        self.flipped: list[Any] = []  # The equations whose integers or booleans came out otherwise.
        self.compiled: list[Any] = []  # The loops of which a part was not stepped through.
        self._functions, self._flow, self._rounds_at = functions, flow, rounds_at

    def applied(self, application: Application) -> None:
        equation, operands = application.equation, application.operands
        shadows = [it for it in map(shadow_of, operands) if it]
        own_unit = errors.own_unit(equation)
        if not shadows and own_unit <= _WIDE_UNIT:
            return
        if application.again is None:  # It has an effect, which must not happen again.
            if application.results and (shadows or not evaluation.is_ref_operation(equation)):
                self._functions.unwidened[id(equation)] = equation
            return
        with wide.in_x64():
            given = list(map(wide_of, operands))
        arrays = self._functions.apply(application, given)
        if self._rounds_at(application.position.address):
            arrays = self._with_own_rounding(application, arrays)
        unit = max([own_unit, *(shadow.unit for shadow in shadows)])
        for result, array in zip(application.results, arrays, strict=True):
            if (gap := gap_of(result, array)) and gap.error:
                result.notes[NOTE] = Shadow(array, gap, unit)
        differing = [it for it in application.results if shadow_of(it)]
        if _decides(equation) and differing:
            self.flipped.append(equation)
        if self._flow is not None and differing:
            self._link(self._flow, application, given)

    def _from_narrow(self, application: Application) -> list[Any]:
        with wide.in_x64():
            given = [wide.widen(it.array, it.aval) for it in application.operands]
        return self._functions.apply(application, given)

    def _with_own_rounding(self, application: Application, arrays: list[Any]) -> list[Any]:
        found = zip(application.results, arrays, self._from_narrow(application), strict=True)
        with wide.in_x64(), np.errstate(all="ignore"):
            return [
                array + _finite(errors.in_64_bits(it.array) - fetched(exact))
                if errors.is_float(it.aval.dtype)
                else array
                for it, array, exact in found
            ]

    def _link(self, flow: Flow, application: Application, given: list[Any]) -> None:
        """Split each result's error into the equation's own, and what each operand brought."""
        operands, position = application.operands, application.position
        erring = [number for number, it in enumerate(operands) if shadow_of(it)]
        unrounded = self._from_narrow(application) if erring else None
        alone = [unrounded] * len(erring)
        if 1 < len(erring) <= _MOST_TRIED:
            alone = [self._with_one_narrow(application, given, number) for number in erring]
        for number, result in enumerate(application.results):
            if (shadow := shadow_of(result)) is None:
                continue
            narrow, exact = errors.numbers_of(result.array, result.aval), fetched(shadow.array)
            base = fetched(unrounded[number]) if unrounded else exact
            parts = [(narrow, base), *((fetched(it[number]), exact) for it in alone if it)]
            own, *inherited = weights_of(narrow, exact, parts)
            sources = [source for it in erring if (source := shadow_of(operands[it]))]
            if len(erring) > _MOST_TRIED:
                inherited = _by_distance(sources, 1 - own)
                own = 1 - sum(inherited)
            link = Link(
                position,
                application.equation,
                own,
                tuple(zip((source.link for source in sources), inherited, strict=True)),
                shadow.gap.error,
                max((source.gap.error for source in sources), default=0.0),
                errors.gap(base, exact).error,
                _sizes(operands, shadow),
                _decides(application.equation),
                shadow.unit,
            )
            result.notes[NOTE] = shadow._replace(link=flow.add(link))

    def _with_one_narrow(self, application: Application, given: list[Any], number: int) -> Any:
        operand = application.operands[number]
        with wide.in_x64():
            changed = [
                *given[:number],
                wide.widen(operand.array, operand.aval),
                *given[number + 1 :],
            ]
        return self._functions.apply(application, changed)

    def moved(self, old: Sequence[LiveValue], new: Sequence[LiveValue], move: Function) -> None:
        if not any(map(shadow_of, old)):
            return
        with wide.in_x64():
            arrays = move(list(map(wide_of, old)))
        for before, after, array in zip(old, new, arrays, strict=True):
            if shadow := shadow_of(before):
                after.notes[NOTE] = shadow._replace(array=array)

    def bound(self, visit: Visit, number: int, value: LiveValue) -> None:
        if shadow := shadow_of(value):
            error = shadow.gap.error
        elif errors.is_float(getattr(value.aval, "dtype", None)):
            error = 0.0
        else:
            return
        worst = self.worst.setdefault((visit.holder, visit.call), {})
        worst[number] = max(worst.get(number, 0.0), error)

    def follow(self, loop: RunningLoop) -> LoopObserver | None:
        functions = self._functions
        return ShadowLoop(
            loop, self._flow, functions.compiled_loops, functions.unwidened, self.compiled
        )


def _finite(numbers: Any) -> Any:
    return np.where(np.isfinite(numbers), numbers, 0)


def _decides(equation: Any) -> bool:
    """Whether it makes integers or booleans of floats."""

    def has_floats(atoms: Collection[Any]) -> bool:
        return any(errors.is_float(getattr(atom.aval, "dtype", None)) for atom in atoms)

    return has_floats(equation.invars) and not has_floats(equation.outvars)


def _by_distance(sources: Sequence[Shadow], total: float) -> list[float]:
    squares = [source.gap.distance**2 for source in sources]
    return [total * square / (sum(squares) or 1) for square in squares]


def _sizes(operands: Sequence[LiveValue], result: Shadow) -> tuple[float, float]:
    """The RMS of its largest operand that has an error, and that of its result."""

    def rms(shadow: Shadow) -> float:
        return shadow.gap.scale / math.sqrt(max(np.size(shadow.array), 1))

    return max((rms(it) for it in map(shadow_of, operands) if it), default=0.0), rms(result)
