"""Compiling equations on the other cores, since that is most of what a first run costs."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import jax

from jaxpr_tui.program.model import Program
from jaxpr_tui.tracing.interpreter.spaces import Space
from jaxpr_tui.tracing.jax_compat import jaxprs, ranks
from jaxpr_tui.tracing.python import own_work

_MOST_THREADS = 7


@contextmanager
def compiling_ahead(
    program: Program,
    bodies: Sequence[Any],
    space: Space,
    settings: Callable[[], AbstractContextManager[Any]],
    also: Callable[[Any, list[Any]], None] = lambda equation, types: None,
) -> Iterator[None]:
    """The threads begin at the program's end, so that they meet the run in the middle.

    `also` compiles what an observer will need for an equation with operands of these types.
    """
    pending = _distinct_equations(program, bodies)

    def work() -> None:
        own_work.claim_thread()
        with settings(), suppress(IndexError):
            while equation := pending.pop():
                with suppress(Exception):  # The run will come to it, and say what is wrong.
                    types = [_type_of(atom.aval) for atom in equation.invars]
                    space.function(equation).lower(types).compile()
                    also(equation, types)

    count = min((os.cpu_count() or 1) - 1, _MOST_THREADS)
    threads = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        yield
    finally:
        pending.clear()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def _distinct_equations(program: Program, bodies: Sequence[Any]) -> list[Any]:
    is_placed = any(aval.placement for aval in program.avals) or program.input_placements
    if is_placed or ranks.are_in_step():
        return []  # Where each operand lies is only known once it is there.
    found: dict[tuple[int, ...], Any] = {}
    for body, jaxpr in zip(program.bodies, bodies, strict=True):
        for operation, equation in zip(body.operations, jaxprs.opened(jaxpr).eqns, strict=True):
            if not (program.operations[operation].calls or equation.effects):
                found.setdefault(
                    (operation, *(hash(atom.aval) for atom in equation.invars)), equation
                )
    return list(found.values())


def _type_of(aval: Any) -> Any:
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)
