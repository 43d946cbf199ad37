"""The list of the programs of a run or a snapshot."""

from __future__ import annotations

import re
from collections.abc import Callable

from jaxpr_tui.analysis.program_names import labels
from jaxpr_tui.program.limits import expanded_size
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.spans import Line, Span, paragraphs, spread, wrap
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.pages.base import Hints, Page

NOTHING_CAUGHT = (
    "The script traced no program: it called no jitted function, scan, while_loop or cond.",
    "Put jax.jit on the function, or open it directly: jaxpr-tui FILE.py:FUNCTION ARG ...",
)


def signature(program: Program) -> str:
    """Each argument with its avals, or with their number if it has many."""
    body = program.bodies[-1]
    arguments: dict[str, list[str]] = {}
    avals = body.avals[len(body.const_previews) :]
    for position, (path, aval) in enumerate(zip(body.input_names, avals, strict=False)):
        name = re.split(r"[.\[]", path)[0] or f"#{position}"
        arguments.setdefault(name, []).append(program.avals[aval].marked)
    parts = [
        f"{name}: {' '.join(avals) if len(avals) <= 2 else counted(len(avals), 'array')}"
        for name, avals in arguments.items()
    ]
    return f"({', '.join(parts)})"


def left_out(hidden: int, omitted: int) -> list[str]:
    notes = [f"{counted(hidden, 'eager or library set-up program')} hidden."] * bool(hidden)
    return notes + [f"{counted(omitted, 'trace')} beyond the limits left out."] * bool(omitted)


class Picker(Page):
    title = "programs"

    def __init__(self, shelf: LoadedPrograms, choose: Callable[[int], None]) -> None:
        super().__init__()
        self._shelf, self._choose = shelf, choose
        self._facts: dict[int, tuple[Program, str, str]] = {}
        self.cursor = self._order().index(shelf.index) if shelf.programs else 0

    @property
    def size(self) -> int:
        return len(self._shelf.programs)

    def _order(self) -> list[int]:
        firsts = [program.first_trace for program in self._shelf.programs]
        return sorted(range(self.size), key=lambda i: i if firsts[i] is None else firsts[i] or 0)

    def hints(self) -> Hints:
        return [("j k", "move"), ("Enter", "open"), ("O", "output")]

    def head(self, width: int, height: int) -> list[Line]:
        shelf = self._shelf
        notes = [" ".join(left_out(shelf.hidden, shelf.omitted))]
        if (shelf.pending or shelf.failure) and shelf.log.count:
            notes.append(
                f"Last output: {shelf.log.last()[: width * (1 if shelf.pending else 3) - 16]}"
            )
        lines = paragraphs(filter(None, notes), width, "dim")
        if not shelf.programs and not shelf.failure:
            waiting = ["Programs appear here as the script traces them."]
            lines += paragraphs(waiting if shelf.pending else NOTHING_CAUGHT, width)
        return [*lines, []]

    def entry(self, index: int, width: int) -> list[Line]:
        number = self._order()[index]
        program = self._shelf.programs[number]
        if number not in self._facts or self._facts[number][0] is not program:
            size = counted(expanded_size(program.bodies, program.operations)[0], "equation")
            self._facts[number] = program, size, signature(program)
        _, size, arguments = self._facts[number]
        indent = "" if program.first_trace is None else "  "
        name = [
            Span(indent and "└ ", "rule"),
            Span(labels(self._shelf.programs)[number], "heading"),
        ]
        name += [Span("  partial", "error")] * bool(program.failure)
        lines = [spread(name, [Span(f"{size}  {program.call_site}", "dim")], width)]
        lines.append([Span(f"{indent}  {arguments}", "aval")])
        for text in filter(
            None, [program.retrace and f"traced again: {program.retrace}", program.remark]
        ):
            lines += wrap([Span(f"{indent}  {text}", "warning")], width, len(indent) + 2)
        return lines

    def enter(self) -> None:
        if self.size:
            self._choose(self._order()[min(self.cursor, self.size - 1)])
