"""Applying one equation without stepping into it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Call, Failure
from jaxpr_tui.program.paths import Place
from jaxpr_tui.tracing.failures import brief
from jaxpr_tui.tracing.internals import evaluation, jaxprs
from jaxpr_tui.tracing.internals.arrays import is_on_one_device_of_many
from jaxpr_tui.tracing.values import blame
from jaxpr_tui.tracing.values.journal import Journal
from jaxpr_tui.tracing.values.ledger import Cell, Spot, Trips
from jaxpr_tui.tracing.values.measuring import Summary, as_numbers, summarise
from jaxpr_tui.tracing.values.spaces import Function, Space


class StepFailed(UserError):
    """Its message lacks a beginning, since only a compiled run tells who is at fault."""


class Context(NamedTuple):
    """What holds for everything inside an equation."""

    trips: Trips
    space: Space
    is_backward: bool = False
    is_noted: bool = True  # False on the later trips of a long loop.


class Holder(NamedTuple):
    """An equation that is about to be applied, with the bodies that it holds."""

    equation: Any
    calls: tuple[Call, ...]
    place: Place
    context: Context
    known: Sequence[Summary | None]  # Of its results, from an earlier run.

    @property
    def spot(self) -> Spot:
        return Spot(self.place, self.context.trips)


def measured(array: Any, aval: Any, known: Summary | None = None) -> tuple[Cell, Any]:
    """Its cell, still without marks, and its numbers if any of them is not finite."""
    if known and known.is_finite:
        return Cell(array, known), None
    if (numbers := as_numbers(array, aval)) is None:
        return Cell(array), None
    summary = summarise(numbers)
    return Cell(array, summary), None if summary.is_finite else numbers


def guarded(holder: Holder, function: Callable[..., Any], *arguments: Any) -> Any:
    """Anything can go wrong in here: it runs any rule and any callback."""
    try:
        results = jax.block_until_ready(function(*arguments))
    except UserError:
        raise
    except Exception as error:
        raise StepFailed(
            Failure(f"this {holder.equation.primitive.name}: {brief(error)}")
        ) from None
    holder.context.space.runnable.check()
    return jax.tree.map(_usable, results) if _may_call_back(holder) else results


def _may_call_back(holder: Holder) -> bool:
    return jax.device_count() > 1 and evaluation.holds_code(holder.equation)


def _usable(result: Any) -> Any:
    if is_on_one_device_of_many(result):
        return jax.numpy.asarray(np.asarray(result))
    return result


def move(holder: Holder, cells: list[Cell], function: Function, variables: Any) -> list[Cell]:
    """For a function that only moves elements about."""
    arrays = guarded(holder, function, [cell.array for cell in cells])
    made = list(map(measured, arrays, (variable.aval for variable in variables)))
    if any(numbers is not None for _, numbers in made):
        for (cell, numbers), marks in zip(made, blame.moved(cells, function), strict=True):
            cell.marks = None if numbers is None else marks
    cells.clear()
    return [cell for cell, _ in made]


def whole(holder: Holder, operands: list[Cell], journal: Journal) -> list[Cell]:
    equation, context = holder.equation, holder.context
    function = context.space.function(equation)
    has_effects = context.space.runnable.has_effects(equation)
    arrays = journal.effects.get((holder.place, context.trips))
    if arrays is None:
        arrays = guarded(holder, function, [cell.array for cell in operands])
        if has_effects and not evaluation.touches_refs(equation):
            journal.effects[holder.place, context.trips] = arrays
    made = list(map(measured, arrays, (result.aval for result in equation.outvars), holder.known))
    written = jaxprs.effects_of(equation)[1] if has_effects else ()
    made += [measured(operands[ref].array, equation.invars[ref].aval) for ref in written]
    if any(numbers is not None for _, numbers in made):
        atoms = [*equation.invars, *equation.outvars]
        can_probe = not has_effects and not any(evaluation.is_high_level(it.aval) for it in atoms)
        step = blame.Application(
            equation,
            holder.spot,
            operands,
            [numbers for _, numbers in made],
            function if can_probe else None,
            context.is_backward,
            context.space.is_per_shard,
        )
        with np.errstate(all="ignore"):
            for (cell, _), marks in zip(made, blame.marks_of(step, journal.ledger), strict=True):
                cell.marks = marks
    if equation.primitive.name == "select_n" and not context.is_backward:
        blame.note_masking(operands, made[0][0], journal.ledger)
    for ref, (now, _) in zip(written, made[len(arrays) :], strict=True):
        operands[ref].summary, operands[ref].marks = now.summary, now.marks
    operands.clear()
    return [cell for cell, _ in made[: len(arrays)]]
