"""Carrying the twins in 64 bits through a loop, stepped or compiled."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax

from jaxpr_tui.features.numerics.child import errors, wide
from jaxpr_tui.features.numerics.child.precision.flow import Flow, Link, weights_of
from jaxpr_tui.features.numerics.child.precision.notes import (
    NOTE,
    Shadow,
    gap_of,
    shadow_of,
    wide_of,
)
from jaxpr_tui.features.numerics.child.wide import Pair, SideBySide
from jaxpr_tui.tracing.interpreter import compiled_iterations
from jaxpr_tui.tracing.interpreter.compiled_iterations import Invariants
from jaxpr_tui.tracing.interpreter.observers import (
    LiveValue,
    LoopObserver,
    LoopParts,
    Position,
    RunningLoop,
)
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs

_rows = jax.jit(compiled_iterations.rows)
_where_going = jax.jit(compiled_iterations.where_going)
_PASSING = {"convert_element_type", *errors.MOVING}


def _pair(value: LiveValue) -> Pair:
    return Pair(wide.as_typed(value.array, value.aval), wide_of(value))


def _unrounded(value: LiveValue) -> Pair:
    return Pair(wide.as_typed(value.array, value.aval), wide.widen(value.array, value.aval))


def _with_rows(ys: list[Pair], rows: list[Pair], row: Any) -> list[Pair]:
    def with_row(y: Any, new: Any) -> Any:
        return compiled_iterations.with_rows([y], [new], row)[0]

    stacked: list[Pair] = jax.tree.map(with_row, ys, rows)
    return stacked


_put_rows = jax.jit(_with_rows, donate_argnums=0)


def _iterations(
    parts: LoopParts,
    both: SideBySide,
    fixed: Invariants,
    carry: Any,
    ys: Any,
    start: Any,
    stop: Any,
) -> Any:
    def iterate(iteration: Any, state: Any) -> Any:
        (carry, ys), row = state, parts.row(iteration)
        rows = jax.tree.map(lambda x: compiled_iterations.rows([x], row)[0], fixed.xs)
        outputs = both.evaluate(parts.body, [*fixed.consts, *carry, *rows])
        if parts.predicate:
            (holds,) = both.evaluate(parts.predicate, [*fixed.predicate_consts, *carry])
            outputs = wide.kept_where_done(holds.narrow, outputs, carry)
        return outputs[: len(carry)], _with_rows(ys, outputs[len(carry) :], row) if ys else ys

    return lax.fori_loop(start, stop, iterate, (carry, ys))


class ShadowLoop(LoopObserver):
    """Where it runs compiled, both twins are computed again in one call, and take the place of the
    interpreter's. Otherwise the two could take different branches inside."""

    def __init__(
        self,
        loop: RunningLoop,
        flow: Flow | None,
        functions: dict[int, Any],
        unwidened: dict[int, Any],
        compiled: list[Any],
    ) -> None:
        self._loop, self._flow, self._functions = loop, flow, functions
        self._unwidened, self._compiled = unwidened, compiled
        self._before: list[LiveValue] = []  # The carry that a compiled call starts from.
        self._stacked_avals = [y.aval for y in loop.equation.outvars[len(loop.carry) :]]
        self._ys: list[Pair] | None = None
        self._rows: list[list[Shadow]] = [[] for _ in self._stacked_avals]  # Without arrays.
        self._has_run_compiled = False

    def _stacked(self) -> list[Pair]:
        if self._ys is None:
            zeros = evaluation.zeros
            self._ys = [Pair(zeros(it), wide.widen(zeros(it), it)) for it in self._stacked_avals]
        return self._ys

    # Stepped

    def took_row(self, whole: LiveValue, row: LiveValue, index: int) -> None:
        if shadow := shadow_of(whole):
            with wide.in_x64():
                _note(row, _rows([shadow.array], np.int32(index))[0], shadow)

    def selected(self, goes_on: Any, new: LiveValue, old: LiveValue, kept: LiveValue) -> None:
        if shadow := shadow_of(new) or shadow_of(old):
            with wide.in_x64():
                _note(kept, _where_going(goes_on, [wide_of(new)], [wide_of(old)])[0], shadow)

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        if not (rows := outputs[len(self._loop.carry) :]):
            return
        row = np.int32(self._loop.parts.row(self._loop.iteration))
        with wide.in_x64():
            self._ys = _put_rows(self._stacked(), list(map(_pair, rows)), row)
        for known, shadow in zip(self._rows, map(shadow_of, rows), strict=True):
            known += [shadow._replace(array=None)] if shadow else []

    # Compiled

    def next_to_step(self, stop: int) -> int | None:
        self._before = list(self._loop.carry)
        return None

    def _function(self) -> Any:
        if id(self._loop.equation) not in self._functions:
            iterations = partial(_iterations, self._loop.parts, SideBySide(self._unwidened))
            self._functions[id(self._loop.equation)] = jax.jit(iterations, donate_argnums=2)
        return self._functions[id(self._loop.equation)]

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        loop, before, self._before = self._loop, self._before, []
        if not count:
            return
        if not self._has_run_compiled:
            self._compiled.append(loop.equation)
        self._has_run_compiled = True
        done, function = range(loop.iteration - count, loop.iteration), self._function()

        def run(pair: Any, ys: list[Pair]) -> Any:
            fixed = Invariants(*(list(map(pair, group)) for group in loop.invariants))
            limits = np.int32(done.start), np.int32(done.stop)
            return function(fixed, list(map(pair, before)), ys, *limits)

        given = [*before, *(value for group in loop.invariants for value in group)]
        sources = [shadow for shadow in map(shadow_of, given) if shadow]
        equations = jaxprs.all_equations(loop.parts.body)
        unit = max([0.0, *map(errors.own_unit, equations), *(it.unit for it in sources)])
        with wide.in_x64():
            if self._flow is not None:  # Its rows are written over by the next call.
                unrounded, self._ys = run(_unrounded, self._stacked())
            carry, self._ys = run(_pair, self._stacked())
        for number, (value, pair) in enumerate(zip(loop.carry, carry, strict=True)):
            value.array = pair.narrow
            if not ((gap := gap_of(value, pair.wide)) and gap.error):
                continue
            shadow = Shadow(pair.wide, gap, unit)
            if self._flow is not None:
                arrays = pair.narrow, unrounded[number].wide, pair.wide
                narrow, base, exact = map(np.asarray, arrays)
                own, _ = weights_of(narrow, exact, [(narrow, base), (base, exact)])
                earlier = shadow_of(before[number])
                link = self._link(number, own, [earlier] if earlier else sources, gap.error, done)
                shadow = shadow._replace(link=self._flow.add(link))
            value.notes[NOTE] = shadow

    def _link(
        self, output: int, own: float, sources: Sequence[Shadow], error: float, done: range
    ) -> Link:
        """Rounding that was not stepped through is charged to the output's own equation."""
        position, equation = self._writer(output)
        squares = [max(source.gap.error, 1e-150) ** 2 for source in sources]
        weights = [(1 - own) * square / sum(squares) for square in squares]
        links = tuple(zip((source.link for source in sources), weights, strict=True))
        return Link(position, equation, own if sources else 1.0, links, error, compiled=done)

    def _writer(self, output: int) -> tuple[Position, Any]:
        loop = self._loop
        body = jaxprs.opened(loop.original_body)
        wanted, call = body.outvars[output], 1 if loop.length is None else 0
        found = loop.position, loop.equation
        for index, equation in reversed(list(enumerate(body.eqns))):
            if any(result is wanted for result in equation.outvars):
                found = (
                    loop.position._replace(address=(*loop.position.address, call, index)),
                    equation,
                )
                if equation.primitive.name not in _PASSING or len(equation.invars) != 1:
                    break
                wanted = equation.invars[0]
        return found

    def ended(self, stacked: Sequence[LiveValue]) -> None:
        carried = [shadow for shadow in map(shadow_of, self._loop.carry) if shadow]
        found = zip(stacked, self._ys or (), self._rows, strict=False)
        for number, (value, pair, rows) in enumerate(found, len(self._loop.carry)):
            value.array = pair.narrow
            if not ((gap := gap_of(value, pair.wide)) and gap.error):
                continue
            are_typical = any(row.gap.error > gap.error / 10 for row in rows)
            sources = rows if are_typical or not carried else carried
            unit = max([errors.unit_of(value.aval.dtype), *(source.unit for source in sources)])
            shadow = Shadow(pair.wide, gap, unit)
            if self._flow is not None:
                link = self._link(number, 0.0, sources, gap.error, range(0))
                shadow = shadow._replace(link=self._flow.add(link))
            value.notes[NOTE] = shadow


def _note(value: LiveValue, twin: Any, like: Shadow) -> None:
    if (gap := gap_of(value, twin)) and gap.error:
        value.notes[NOTE] = like._replace(array=twin, gap=gap)
