"""The list of the programs of a run or a file."""

from __future__ import annotations

from collections.abc import Callable

from jaxpr_tui.analysis.program_names import labels
from jaxpr_tui.program import read_files
from jaxpr_tui.program.limits import expanded_size
from jaxpr_tui.program.text import counted
from jaxpr_tui.render import runs
from jaxpr_tui.render.spans import Line, Span, paragraphs, spread, wrap
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.pages.base import Page
from jaxpr_tui.view.surface import Hint, SurfaceContext


class Picker(Page):
    title = "programs"
    shows_failure = outlives_retrace = True

    def __init__(
        self, loaded: LoadedPrograms, choose: Callable[[int], None], is_first: bool
    ) -> None:
        super().__init__()
        self._loaded, self._choose = loaded, choose
        self._facts: dict[int, tuple[object, int, str]] = {}
        self._leads = is_first  # Until the user moves the cursor.
        self.cursor = self._order().index(loaded.index) if loaded.programs else 0

    def move_to(self, index: int) -> None:
        self._leads = False
        super().move_to(index)

    @property
    def size(self) -> int:
        return len(self._loaded.programs)

    def _order(self) -> list[int]:
        """Each program is followed by its retraces."""
        programs = enumerate(self._loaded.programs)
        firsts = [
            i if program.first_trace is None else program.first_trace for i, program in programs
        ]
        return sorted(range(self.size), key=firsts.__getitem__)

    def hints(self) -> list[Hint]:
        return [Hint("j k", "move"), Hint("enter", "open"), Hint("O")]

    def head(self, width: int, height: int) -> list[Line]:
        loaded = self._loaded
        notes = [" ".join(runs.left_out(loaded.recording))]
        if (loaded.loading or loaded.failure) and loaded.log.count:
            room = width if loaded.loading else 3 * width
            notes.append(f"Last output: {loaded.log.last()[: room - 16]}")
        lines = paragraphs(filter(None, notes), width, "dim")
        if not loaded.programs and not loaded.failure:
            waiting = ["Programs appear here as the script traces them."]
            lines += paragraphs(waiting if loaded.loading else runs.NOTHING_CAUGHT, width)
        return [*lines, []]

    def fit(self, width: int, height: int) -> None:
        for number, program in enumerate(self._loaded.programs):
            if number not in self._facts or self._facts[number][0] is not program.bodies:
                size = expanded_size(program.bodies, program.operations)[0]
                self._facts[number] = program.bodies, size, runs.signature(program)
        if self._leads and self.size and not self._loaded.programs[0].read_from:
            self.cursor = self._order().index(max(range(self.size), key=self._weight))
        super().fit(width, height)

    def _weight(self, number: int) -> tuple[bool, bool, int]:
        """A failure that ended the script comes first, then a training step, then the most work."""
        program = self._loaded.programs[number]
        is_fatal = bool(program.failure and self._loaded.failure)
        has_backward = any(scope.backward for scope in program.scopes)
        calls = max(1, program.usage.calls) if program.usage else 1
        return is_fatal, has_backward, calls * self._facts[number][1]

    def entry(self, index: int, width: int) -> list[Line]:
        number = self._order()[index]
        program, (_, size, arguments) = self._loaded.programs[number], self._facts[number]
        indent = "" if program.first_trace is None else "  "
        label = labels(self._loaded.programs)[number]
        name = [Span("└ " if indent else "", "rule"), Span(label, "heading")]
        if program.failure:
            name.append(Span("  partial", "error"))
        count = counted(size, read_files.row_noun(program))
        lines = [spread(name, [Span(f"{count}  {program.call_site}", "dim")], width)]
        if program.test:
            lines.append([Span(f"{indent}  in {program.test}", "path")])
        lines.append([Span(f"{indent}  {arguments}", "aval")])
        if usage := runs.usage_text(program):
            lines += wrap([Span(f"{indent}  {usage}", "dim")], width, len(indent) + 2)
        for text in runs.history(program):
            lines += wrap([Span(f"{indent}  {text}", "warning")], width, len(indent) + 2)
        return lines

    def enter(self, context: SurfaceContext) -> None:
        if self.size:
            self._choose(self._order()[min(self.cursor, self.size - 1)])
