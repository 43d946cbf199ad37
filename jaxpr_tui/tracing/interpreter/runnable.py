"""A jaxpr as we may run it: with no effect that the user has not allowed, and no endless loop."""

from collections.abc import Iterable, Sequence
from typing import Any

from jaxpr_tui.program.errors import NeedsConsent, user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.tracing.convert.sources import line_of
from jaxpr_tui.tracing.interpreter.effects import Effects
from jaxpr_tui.tracing.interpreter.endless_compiled import CompiledWatch
from jaxpr_tui.tracing.interpreter.loop_bound import LoopBound
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs, kernels, rewriting
from jaxpr_tui.tracing.kept.keeping import FreedArray
from jaxpr_tui.tracing.kept.tapes import Replay, Tape

_MOST_NAMED = 3


class Runnable:
    """Gives a copy of any of its bodies or equations. What needs no change is its own copy.

    It raises `NeedsConsent` if an effect is needed that is neither allowed nor on the tape.
    """

    def __init__(
        self,
        jaxpr: Any,
        allows_effects: bool,
        tape: Tape | None = None,
        is_bounded: bool = False,
        is_timed: bool = False,
    ) -> None:
        self._effects = Effects(jaxpr)
        self.unset = self._effects.unset
        self.loop_bound = LoopBound() if is_bounded else None
        self._loop_watch = None if is_timed or is_bounded else CompiledWatch()
        self._interpreted = {} if is_timed else {id(it): it for it in kernels.to_interpret(jaxpr)}
        needed = self._effects.needed
        self._replays: dict[int, Replay] = {}
        if tape is not None:
            fixed = self._effects.irreplaceable
            self._replays = tape.replays(it for number, it in needed.items() if number not in fixed)
        self._real = [it for number, it in needed.items() if number not in self._replays]
        if self._real and not allows_effects:
            needs = "its result is" if len(self._real) == 1 else "their results are"
            message = f"A run would really call {_named(self._real)}, since {needs} needed."
            raise NeedsConsent(Failure(message))
        # By the id of each original, which the entry keeps taken.
        self._bodies: dict[int, tuple[Any, Any]] = {}
        self._equations: dict[int, tuple[Any, list[Any]]] = {}

    @property
    def has_real_effects(self) -> bool:
        return bool(self._real)

    def remarks(self) -> tuple[str, ...]:
        sentences = []
        if left_out := self._effects.left_out.values():
            sentences.append(f"Left out, since no result is read: {_named(left_out)}.")
        if replayed := [self._effects.needed[number] for number in self._replays]:
            sentences.append(f"Not called, but given the script's own results: {_named(replayed)}.")
        if self._real:
            sentences.append(f"Really called: {_named(self._real)}.")
        if self._interpreted:
            sentences.append(
                f"Run in Pallas's interpret mode, since this is a CPU: "
                f"{_named(self._interpreted.values())}. A device may round otherwise."
            )
        return tuple(sentences)

    def rewind(self) -> None:
        """Before each run."""
        for replay in self._replays.values():
            replay.rewind()

    def check(self) -> None:
        """After anything has run: raise if its results cannot be trusted."""
        if self.loop_bound:
            self.loop_bound.check()
        if self._loop_watch:
            self._loop_watch.check()
        for number, replay in self._replays.items():
            if replay.has_run_out:
                raise user_error(
                    f"This run needs more results of {_named([self._effects.needed[number]])} "
                    "than the script's call got, so it has taken another course."
                )

    # Copies

    def body(self, jaxpr: Any) -> Any:
        if id(jaxpr) not in self._bodies:
            self._bodies[id(jaxpr)] = jaxpr, self._copy_of_body(jaxpr)
        return self._bodies[id(jaxpr)][1]

    def _copy_of_body(self, jaxpr: Any) -> Any:
        inner, consts = jaxprs.opened(jaxpr), jaxprs.consts_of(jaxpr)
        equations = [copy for equation in inner.eqns for copy in self.equations(equation)]
        data = [const.data() if isinstance(const, FreedArray) else const for const in consts]
        if _are_same(equations, inner.eqns) and _are_same(data, consts):
            return jaxpr
        effects = _remaining(inner, inner.eqns, equations)
        return jaxprs.rebuilt(jaxpr, equations, data, effects=effects)

    def equations(self, equation: Any) -> list[Any]:
        """What stands for it: the last of them binds its results, if it has any."""
        if id(equation) not in self._equations:
            self._equations[id(equation)] = equation, self._copy_of_equation(equation)
        return self._equations[id(equation)][1]

    def _copy_of_equation(self, equation: Any) -> list[Any]:
        if id(equation) in self._effects.left_out:
            return [rewriting.giving_zeros(equation)] if equation.outvars else []
        if replay := self._replays.get(id(equation)):
            return [equation.replace(params={**equation.params, "callback": replay})]
        copy, originals = equation, jaxprs.replaceable_bodies(equation)
        copies = list(map(self.body, originals))
        if not _are_same(copies, originals):
            params = {key: jaxprs.map_bodies(it, self.body) for key, it in equation.params.items()}
            copy = equation.replace(params=params, effects=_remaining(equation, originals, copies))
        if id(equation) in self._interpreted:
            return [kernels.interpreted(copy)]
        if self.loop_bound and equation.primitive.name == "while":
            return rewriting.counting_while(copy, self.loop_bound.predicate(equation))
        if self._loop_watch and equation.primitive.name == "while":
            return self._loop_watch.watching(equation, copy)
        return [copy]

    def is_left_out(self, equation: Any) -> bool:
        return id(equation) in self._effects.left_out

    def has_effects(self, equation: Any) -> bool:
        return bool(equation.effects) and any(map(evaluation.has_effects, self.equations(equation)))

    def bind(self, equation: Any, operands: Sequence[Any]) -> list[Any]:
        *starts, last = self.equations(equation)
        if self.is_left_out(equation):
            return evaluation.bind(last, [])
        counts = [count for start in starts for count in evaluation.bind(start, [])]
        return evaluation.bind(last, [*operands, *counts])[: len(equation.outvars)]


def _are_same(left: Sequence[Any], right: Sequence[Any]) -> bool:
    return list(map(id, left)) == list(map(id, right))


def _remaining(holder: Any, originals: Iterable[Any], copies: Iterable[Any]) -> set[Any]:
    """Its effects, without those that only the originals of its parts have."""
    before, after = (
        {effect for part in parts for effect in evaluation.outside_effects(part)}
        for parts in (originals, copies)
    )
    return set(holder.effects) - (before - after)


def _named(equations: Iterable[Any]) -> str:
    names = list(dict.fromkeys(f"{it.primitive.name}{line_of(it)}" for it in equations))
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest
