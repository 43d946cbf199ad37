"""What the recorder has seen of the Python code, as fields of a body and tables of the program."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any

from jaxpr_tui.program.model import Body, Column, column
from jaxpr_tui.program.table import Table
from jaxpr_tui.tracing.convert.captured import CapturedArrays
from jaxpr_tui.tracing.jax_compat import arrays
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.recording.user_frames import CallOrIteration


class PythonSide:
    def __init__(self, recorder: Recorder, function: Any) -> None:
        self.names: Table[tuple[str, ...]] = Table({(): 0})
        self.turn_parents, self.turn_lines = column([0]), column([0])
        self._recorder, self._function = recorder, function
        self._turn_numbers = {id(None): 0}
        self._captured: CapturedArrays | None = None

    def described(
        self, body: Body, tracebacks: Sequence[Any], variables: Sequence[Any], consts: Sequence[Any]
    ) -> Body:
        names, tangents = self._recorder.frames.names, self._recorder.tangents
        numbers = column(map(self.names.__getitem__, map(names.get, variables, repeat(()))))
        turns = self._turns(tracebacks)
        body = body._replace(
            python_names=numbers if any(numbers) else column(),
            turns=turns if any(turns) else column(),
            const_names=self._const_names(consts),
        )
        if not tangents.has_gradient:
            return body
        verdicts = [tangents.has_gradient.get(variable) for variable in variables]
        numbers_of = {it: n for n, it in enumerate(variables)} if any(verdicts) else {}
        gradients = (
            (n, numbers_of.get(tangents.gradients.get(variables[n])))
            for n, verdict in enumerate(verdicts)
            if verdict
        )
        return body._replace(
            gradients=tuple((n, gradient) for n, gradient in gradients if gradient is not None),
            differentiated=tuple(n for n, verdict in enumerate(verdicts) if verdict is not None),
            without_gradient=tuple(n for n, verdict in enumerate(verdicts) if verdict is False),
            cuts=tuple(n for n, variable in enumerate(variables) if variable in tangents.cuts),
        )

    def _turns(self, tracebacks: Sequence[Any]) -> Column:
        turns, known = self._recorder.frames.turns_of(tracebacks), self._turn_numbers
        return column([known.get(id(turn)) or self._number(turn) for turn in turns])

    def _number(self, turn: CallOrIteration | None) -> int:
        new = []
        while turn is not None and id(turn) not in self._turn_numbers:
            new.append(turn)
            turn = turn.parent
        number = self._turn_numbers[id(turn)]
        for turn in reversed(new):
            self.turn_parents.append(number)
            self.turn_lines.append(turn.loop_line)
            number = self._turn_numbers[id(turn)] = len(self.turn_lines) - 1
        return number

    def _const_names(self, consts: Sequence[Any]) -> tuple[str, ...]:
        if not any(map(arrays.is_array, consts)):
            return ()
        self._captured = self._captured or CapturedArrays(self._function)
        names = tuple(map(self._captured.path_of, consts))
        return names if any(names) else ()
