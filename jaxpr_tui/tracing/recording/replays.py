"""Passing what is known about variables on, when a transform evaluates a body into new ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple

from jaxpr_tui.tracing.jax_compat import private_names
from jaxpr_tui.tracing.recording.rule_calls import RuleCalls
from jaxpr_tui.tracing.recording.tangents import Tangents
from jaxpr_tui.tracing.recording.user_frames import UserFrames


class _PendingEquation(NamedTuple):
    """An equation of a partial evaluation, whose variables do not exist yet."""

    source_info: Any  # The equation will have this very object.
    results: int
    earlier: dict[int, Any]  # The variable that each result stands for.
    read: Sequence[Any] = ()  # Likewise for its operands.


class Replays:
    def __init__(
        self,
        frames: UserFrames,
        tangents: Tangents,
        rule_calls: RuleCalls,
        variable_of: Callable[[Any], Any],
    ) -> None:
        self._rule_calls = rule_calls
        self._frames, self._tangents, self._variable_of = frames, tangents, variable_of
        self._recipes: dict[int, _PendingEquation] = {}

    def clear(self) -> None:
        self._recipes.clear()

    def note(self, caller: FrameType, operands: Sequence[Any], results: Sequence[Any]) -> None:
        """After any bind that JAX makes on behalf of an earlier equation."""
        names, cuts = self._frames.names, self._tangents.cuts
        if not (names or cuts or self._rule_calls.roles) or (equation := _replayed(caller)) is None:
            return
        self.settle([equation])
        if self._rule_calls.roles:
            self._follow_operands(equation, operands, results)
        for earlier, result in zip(equation.outvars, results, strict=False):
            if earlier not in names and earlier not in cuts:
                continue
            if (variable := self._variable_of(result)) is not None:
                self._pass_on(earlier, variable)
            elif type(result).__name__ == private_names.PARTIAL_EVAL_TRACER:
                self._wait_for(earlier, result)

    def _follow_operands(
        self, equation: Any, operands: Sequence[Any], results: Sequence[Any]
    ) -> None:
        """Those of custom rules."""
        own = operands[len(operands) - len(equation.invars) :]  # Functions may stand before them.
        for earlier, later in zip(
            [*equation.invars, *equation.outvars], [*own, *results], strict=False
        ):
            self._rule_calls.pass_on(earlier, later)
        first = next(iter(results), None)
        is_pending = type(first).__name__ == private_names.PARTIAL_EVAL_TRACER
        if is_pending and (info := getattr(first.recipe, "source_info", None)):  # type: ignore[union-attr]
            known = self._recipes.get(id(info)) or _PendingEquation(info, len(results), {})
            self._recipes[id(info)] = known._replace(read=equation.invars)

    def settle(self, equations: Sequence[Any]) -> None:
        """Give the results of these what their recipes had."""
        for equation in equations if self._recipes else ():
            recipe = self._recipes.get(id(equation.source_info))
            if recipe and recipe.results == len(equation.outvars):
                for position, earlier in recipe.earlier.items():
                    self._pass_on(earlier, equation.outvars[position])
            if recipe and len(recipe.read) == len(equation.invars):
                for earlier, later in zip(recipe.read, equation.invars, strict=True):
                    self._rule_calls.pass_on(earlier, later)

    def _pass_on(self, earlier: Any, variable: Any) -> None:
        for name in self._frames.names.get(earlier, ()):
            self._frames.add_name(variable, name)
        if earlier in self._tangents.cuts:
            self._tangents.cuts.add(variable)

    def _wait_for(self, earlier: Any, tracer: Any) -> None:
        references = getattr(tracer.recipe, "out_tracer_refs", ())
        for position, reference in enumerate(references):
            if reference() is tracer:
                info = tracer.recipe.source_info
                recipe = self._recipes.setdefault(
                    id(info), _PendingEquation(info, len(references), {})
                )
                recipe.earlier[position] = earlier


def _replayed(caller: FrameType) -> Any:
    if caller.f_code.co_name == "bind" and caller.f_back:  # Until 0.8, there are two of them.
        caller = caller.f_back
    code = caller.f_code
    is_replay = code.co_name == private_names.EVAL_JAXPR and code.co_filename.endswith(
        private_names.CORE_FILE
    )
    return caller.f_locals.get(private_names.EVALUATED_EQUATION) if is_replay else None
