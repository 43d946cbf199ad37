"""What a command line asks for, once it has been read. A slide's command gives the same."""

from __future__ import annotations

from dataclasses import dataclass, field

from jaxpr_tui.analysis.guards import Bound
from jaxpr_tui.analysis.reports import comparing_report
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.view.startup import StartupOptions


@dataclass
class Options:
    job: Job | None = None
    old_job: Job | None = None
    name: str | None = None  # Of a demo, a deck, or a check that is to be explained.
    startup: StartupOptions = field(default_factory=StartupOptions)
    format: str | None = None  # The name of a writer.
    printed_answer: str | None = None  # A kind of question, whose text is the output.
    output: str | None = None
    no_source: bool = False
    watch: bool = False
    theme: str | None = None
    show_keys: bool = False
    exit_code: bool = False
    check: bool = False
    bound: Bound | None = None
    ignored: tuple[str, ...] = ()  # Checks.

    @property
    def writes_to_stdout(self) -> bool:
        return bool(self.format or self.printed_answer)

    @property
    def is_without_ui(self) -> bool:
        compares_report = bool(
            self.old_job and self.startup.report not in (None, comparing_report())
        )
        return self.writes_to_stdout or self.output is not None or self.is_guard or compares_report

    @property
    def is_guard(self) -> bool:
        return self.exit_code or self.bound is not None
