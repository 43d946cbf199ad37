"""JAX's verdict on dead code, found by walking its pruned jaxpr beside the original."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax.extend import core

from jaxpr_tui.program.model import Body, Call, Edit, Operation, Param, Pruning, column
from jaxpr_tui.program.nesting import Descent, descend
from jaxpr_tui.program.table import Table
from jaxpr_tui.tracing.convert.params import KnownParams, describe_operation
from jaxpr_tui.tracing.jax_compat import hooks, jaxprs
from jaxpr_tui.tracing.jax_compat.avals import aval_text
from jaxpr_tui.tracing.jax_compat.calls import held_bodies
from jaxpr_tui.tracing.user_code.failures import brief

_REWRITTEN = Param("(DCE)", "put another body here; the one that is shown is the original")


class Pruner:
    """Runs JAX's DCE once, and records as a `Pruning` what it did to each body."""

    def __init__(
        self,
        originals: Sequence[Any],
        bodies: Sequence[Body],
        values: Sequence[dict[Any, int]],
        operations: Table[Operation],
        params: KnownParams,
    ) -> None:
        self._params = params
        self.prunings: list[Pruning] = []
        self.notices: list[str] = []
        self._originals = [jaxprs.opened(jaxpr) for jaxpr in originals]
        self._bodies, self._values = bodies, values
        self._operations, self._described = operations, list(operations)
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._done: dict[tuple[int, int, tuple[int, ...]], int | None] = {}

    def prune_top_level(self) -> int | None:
        dce, top = hooks.find("dce"), len(self._originals) - 1
        if dce is None:
            return None
        jaxpr = self._originals[top]
        try:
            with jaxprs.room_to_recurse(len(self._originals)):
                pruned = dce(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)[0]
        except Exception as error:  # This runs the rules of any library's primitives.
            self.notices.append(f"Dead code is not known: JAX's DCE raised {brief(error)}.")
            return None
        descend(self._align(top, pruned, ()))
        pruning = self._done[top, id(pruned), ()]
        if pruning is None:
            self.notices.append("Dead code is not known: JAX's DCE rewrote the program.")
        return pruning

    def _align(self, body: int, pruned: Any, unused_outputs: tuple[int, ...]) -> Descent:
        original, values = self._originals[body], self._values[body]
        self._done[body, id(pruned), unused_outputs] = None
        binders = [*pruned.constvars, *pruned.invars]
        if not all(binder in values for binder in binders):
            return  # A rule traced a new body, which says nothing about this one.
        dead = column()
        edits: list[Edit] = []
        remaining = iter(pruned.eqns)
        kept = next(remaining, None)
        for index, equation in enumerate(original.eqns):
            if kept is not equation:
                if kept is None or not _is_same(equation, kept, values):
                    dead.append(index)
                    continue
                yield self._edit(body, index, kept, edits)
            kept = next(remaining, None)
        if kept is not None:
            return
        if len(original.outvars) - len(unused_outputs) != len(pruned.outvars):
            outputs = _missing(original.outvars, pruned.outvars, values)
        else:
            outputs = unused_outputs
        dropped = _missing([*original.constvars, *original.invars], binders, values)
        key = (body, dead.tobytes(), dropped, outputs, tuple(edits))
        if key not in self._numbers:
            self._numbers[key] = len(self.prunings)
            self.prunings.append(Pruning(body, dead, dropped, outputs, tuple(edits)))
        self._done[body, id(pruned), unused_outputs] = self._numbers[key]

    def _edit(self, body: int, index: int, kept: Any, edits: list[Edit]) -> Descent:
        equation, values = self._originals[body].eqns[index], self._values[body]
        before = self._described[self._bodies[body].operations[index]]
        results = _missing(equation.outvars, kept.outvars, values)
        held = [jaxprs.opened(jaxpr) for jaxpr, _ in held_bodies(kept)]
        prunings: list[int | None] = [None] * len(before.calls)
        if len(held) == len(before.calls):
            for position, (call, inner) in enumerate(zip(before.calls, held, strict=True)):
                if inner is self._originals[call.body]:
                    continue
                unused = tuple(output for output, result in call.yields if result in results)
                if (call.body, id(inner), unused) not in self._done:
                    yield self._align(call.body, inner, unused)
                prunings[position] = self._done[call.body, id(inner), unused]
        # One variable can fill two operands, so the bodies know best which of them went.
        operands = self._unread(before.calls, prunings)
        if len(equation.invars) - len(operands) != len(kept.invars):
            operands = _missing(equation.invars, kept.invars, values)
        after = describe_operation(kept, before.calls, before.context, self._params)
        after = after._replace(writes=before.writes)
        originals = [self._originals[call.body] for call in before.calls]
        kept_bodies = zip(held, originals, prunings, strict=False)
        if len(held) != len(originals) or any(a is not b and p is None for a, b, p in kept_bodies):
            after = after._replace(params=(_REWRITTEN, *after.params))
        edits.append(Edit(index, self._operations[after], operands, results, tuple(prunings)))

    def _unread(self, calls: Sequence[Call], prunings: Sequence[int | None]) -> tuple[int, ...]:
        fed, read = set(), set()
        for call, pruning in zip(calls, prunings, strict=True):
            dropped = set(() if pruning is None else self.prunings[pruning].dropped_binders)
            fed |= {operand for operand, _ in call.feeds}
            read |= {operand for operand, binder in call.feeds if binder not in dropped}
        return tuple(sorted(fed - read))


def _is_same(equation: Any, kept: Any, values: dict[Any, int]) -> bool:
    known = [variable for variable in kept.outvars if variable in values]
    if known:
        return any(variable is known[0] for variable in equation.outvars)
    return kept.source_info is equation.source_info and kept.primitive is equation.primitive


def _stands_for(made: Any, atom: Any, values: dict[Any, int]) -> bool:
    is_new = type(made) is not core.Literal and made not in values
    return is_new and aval_text(made.aval) == aval_text(atom.aval)


def _missing(
    before: Sequence[Any], after: Sequence[Any], values: dict[Any, int]
) -> tuple[int, ...]:
    """The positions that `after` lacks. An atom that DCE made anew is matched by its aval."""
    if len(before) == len(after):
        return ()
    missing, position = [], 0
    for index, atom in enumerate(before):
        other = after[position] if position < len(after) else None
        if other is atom or (other is not None and _stands_for(other, atom, values)):
            position += 1
        else:
            missing.append(index)
    return tuple(missing)
