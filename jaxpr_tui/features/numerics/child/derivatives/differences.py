"""Testing one rule on one set of operands, against central differences in 64 bits."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.features.numerics.child import errors, wide
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.whole_arrays import fetched

_STEP = 1e-6  # Relative to each element.
_DRAWS, _ELEMENTS = 2, 12
_ALLOWED, _ALLOWED_IN_LOOPS = 2e-3, 5e-2  # A solver stops early, and its rule is of the solution.
_STEPS = {"round", "floor", "ceil", "sign"}


class Wrong(NamedTuple):
    """For one operand, one element of the gradient. Without an element, a random direction."""

    operand: int
    element: int | None
    is_of_the_sum: bool  # Otherwise it is of a random weighting of the results.
    expected: float
    got: float
    is_zero: bool


class Outcome(NamedTuple):
    wrong: list[Wrong]
    is_meant: bool = False
    unsure: Sequence[int] = ()  # The operands in which it is too rough for differences.


class Tester:
    """`function` takes the operands, and `pullback` those and then a cotangent for each result that
    is a float. It gives one for each operand among `floats`."""

    def __init__(self, function: Any, pullback: Any, floats: Sequence[int]) -> None:
        self._floats, self._evaluator = floats, wide.Wide()
        self._avals = list(function.in_avals)
        self._function = jax.jit(lambda given: self._evaluator.evaluate(function, given))
        self._pullback = jax.jit(lambda given: wide.Wide().evaluate(pullback, given))
        equations = list(jaxprs.all_equations(function))
        names = {equation.primitive.name for equation in equations}
        self._has_steps = bool(names & _STEPS)
        self.clips = "clamp" in names or {"min", "max"} <= names
        self._unit = max(map(errors.own_unit, equations), default=0.0)
        # The constants of both were rounded when they were traced.
        self._allowed = max(
            _ALLOWED_IN_LOOPS if "while" in names or "scan" in names else _ALLOWED, 4 * self._unit
        )
        self._random = np.random.default_rng(0)

    def _results(self, operands: list[Any]) -> list[Any]:
        found = self._function(operands)
        return [fetched(it) for it in found if errors.is_float(it.dtype)]

    def test(self, given: Sequence[Any]) -> Outcome:
        with wide.in_x64(), np.errstate(all="ignore"):
            operands = list(map(wide.widen, given, self._avals))
            operands = [fetched(it) if k in self._floats else it for k, it in enumerate(operands)]
            results = self._results(operands)
            if results and all(self._is_an_operand(it, operands) for it in results):
                return Outcome([], is_meant=True)
            wrong, unsure = [], []
            for number in self._floats:
                found = _OneOperand(self, operands, number, results).test()
                if found == "meant" and (self._has_steps or len(self._floats) == 1):
                    return Outcome([], is_meant=True)
                wrong += [found] if isinstance(found, Wrong) else []
                unsure += [number] if found == "unsure" else []
            return Outcome(wrong, unsure=unsure)

    def _is_an_operand(self, result: Any, operands: list[Any]) -> bool:
        """Also nearby, or a relu of positive numbers would pass for the identity."""
        for number in self._floats:
            if np.array_equal(operands[number], result):
                other = 3 * self._random.standard_normal(result.shape).astype(result.dtype)
                changed = [other if k == number else it for k, it in enumerate(operands)]
                if any(np.array_equal(it, other) for it in self._results(changed)):
                    return True
        return False

    @property
    def step(self) -> float:
        """What stays narrow needs a step that its rounding does not drown."""
        return self._unit ** (1 / 3) if self._evaluator.unwidened and self._unit else _STEP

    @property
    def allowed(self) -> float:
        return max(self._allowed, 10 * self.step)

    def changes(self, operands: list[Any], number: int) -> Callable[[Any], list[Any]]:
        return lambda by: self._results(
            [it + by if k == number else it for k, it in enumerate(operands)]
        )

    def gradient(self, operands: list[Any], number: int, cotangents: list[Any]) -> Any:
        return fetched(self._pullback([*operands, *cotangents])[self._floats.index(number)])

    def normal(self, like: Any) -> Any:
        return self._random.standard_normal(np.shape(like)).astype(like.dtype)


class _OneOperand:
    def __init__(
        self, tester: Tester, operands: list[Any], number: int, results: list[Any]
    ) -> None:
        self._tester, self._operands, self._number, self._results = (
            tester,
            operands,
            number,
            results,
        )
        self._point, self._moved = operands[number], tester.changes(operands, number)
        sizes = np.nan_to_num(np.abs(self._point), posinf=0)
        typical = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
        self._scales = np.where(sizes > 0, sizes, typical)
        # A rule for a symmetric matrix need not hold away from those.
        is_square = self._point.ndim > 1 and self._point.shape[-1] == self._point.shape[-2] > 1
        self._is_symmetric = is_square and np.allclose(
            self._point, np.swapaxes(self._point, -1, -2)
        )

    def _slopes(self, direction: Any) -> tuple[list[Any], list[Any]]:
        """Of each element of each result, and whether the function is smooth there."""
        step, slopes, smooth = self._tester.step, [], []
        sides = [self._moved(by * step * direction) for by in (1, -1, 0.25, -0.25)]
        for here, ahead, behind, just_ahead, just_behind in zip(self._results, *sides, strict=True):
            slope, finer = (ahead - behind) / (2 * step), (just_ahead - just_behind) / (step / 2)
            bend = np.abs(ahead - 2 * here + behind) / step
            finite = np.abs(slope[np.isfinite(slope)])
            room = (
                self._tester.allowed
                / 4
                * (np.abs(slope) + (np.median(finite) if finite.size else 0))
            )
            room = room + 1e-15 * np.abs(here) / step
            is_smooth = (np.abs(slope - finer) <= room) & (bend <= 8 * room)
            slopes.append(np.where(is_smooth, slope, 0))
            smooth.append(is_smooth)
        return slopes, smooth

    def _gradient(self, cotangents: list[Any]) -> Any:
        return self._tester.gradient(self._operands, self._number, cotangents)

    def test(self) -> Wrong | str:
        """Otherwise "right", "unsure", or "meant" for a straight-through estimator."""
        verdict = "unsure"
        for _ in range(_DRAWS):
            direction = self._tester.normal(self._point) * self._scales
            if self._is_symmetric:
                direction = (direction + np.swapaxes(direction, -1, -2)) / 2
            slopes, smooth = self._slopes(direction)
            if self._point.size and not any(it.any() for it in smooth):
                continue
            cotangents = [
                self._tester.normal(it) * ok for it, ok in zip(slopes, smooth, strict=True)
            ]
            gradient = self._gradient(cotangents)
            if not all(it.all() for it in smooth):  # Beside a pole, a NaN is no fault of the rule.
                gradient = np.where(np.isfinite(gradient), gradient, 0)
            terms = [it * slope for it, slope in zip(cotangents, slopes, strict=True)]
            expected, got = (
                float(sum(it.sum() for it in terms).real),
                float((gradient * direction).sum().real),
            )
            noise = (
                1e-14 * sum(map(errors.norm, map(np.nan_to_num, self._results))) / self._tester.step
            )
            size = max(math.hypot(*map(errors.norm, terms)), errors.norm(gradient * direction))
            if abs(got - expected) <= self._tester.allowed * size + noise and math.isfinite(got):
                verdict = "right"
            elif self._passes_straight_through(slopes, cotangents, gradient):
                return "meant"
            else:
                whole = Wrong(self._number, None, False, expected, got, not gradient.any())
                return self._at_an_element(whole, cotangents, smooth) or whole
        return verdict

    def _passes_straight_through(
        self, slopes: list[Any], cotangents: list[Any], gradient: Any
    ) -> bool:
        """Through a clip, or through a function that is flat everywhere and not just here."""
        if self._tester.clips and len(slopes) == 1 and np.array_equal(gradient, cotangents[0]):
            return True
        if any(slope.any() for slope in slopes) or not np.isfinite(gradient).all():
            return False
        for size in (0.1, 1.0):
            elsewhere = size * self._tester.normal(self._point) - self._point
            nearby = self._moved(elsewhere), self._moved(elsewhere + _STEP * size)
            if any((np.abs(a - b) > 0).mean() > 0.1 for a, b in zip(*nearby, strict=True)):
                return False
        return True

    def _at_an_element(
        self, whole: Wrong, cotangents: list[Any], smooth: list[Any]
    ) -> Wrong | None:
        """One that the user can work out by hand, and best of all for the sum of the results."""
        if self._is_symmetric:
            return None
        ones = [ok.astype(it.dtype) for it, ok in zip(cotangents, smooth, strict=True)]
        for weights in (ones, cotangents):
            gradient, found = self._gradient(weights).reshape(-1), []
            order = np.argsort(np.nan_to_num(np.abs(gradient), nan=np.inf))
            for element in set(
                order[np.linspace(0, order.size - 1, _ELEMENTS).astype(int)].tolist()
            ):
                direction, scale = np.zeros_like(self._point), self._scales.flat[element]
                direction.flat[element] = scale
                slopes, are_smooth = self._slopes(direction)
                if all((ok | (it == 0)).all() for it, ok in zip(weights, are_smooth, strict=True)):
                    expected = sum(
                        (it * slope).sum() for it, slope in zip(weights, slopes, strict=True)
                    )
                    found.append(
                        (element, float((expected / scale).real), float(gradient[element].real))
                    )
            gaps = [np.nan_to_num(abs(expected - got), nan=np.inf) for _, expected, got in found]
            sizes = [abs(it) for _, *both in found for it in both if math.isfinite(it)]
            if found and max(gaps) > self._tester.allowed * max(sizes) + 1e-8:
                element, expected, got = found[int(np.argmax(gaps))]
                return Wrong(self._number, element, weights is ones, expected, got, whole.is_zero)
        return None
