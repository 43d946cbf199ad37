"""One writer for each format, with one interface. Each writes to stdout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxpr_tui.analysis.comparison import Comparison
from jaxpr_tui.analysis.flat import Charge
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import matched
from jaxpr_tui.output import as_json, as_markdown, as_text, page, sections
from jaxpr_tui.output.sections import Paragraph, Section
from jaxpr_tui.output.streams import write, write_lines
from jaxpr_tui.program.model import Program
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import Span

_OVERVIEW = "overview"


class Shown(NamedTuple):
    """A program, as the command line has arranged it."""

    name: str
    lens: Lens
    latest: Program  # With what a script has done since the lens was made.
    listing: Callable[[], Listing]  # Its rows, which not every format needs.
    query: str = ""
    by: Charge = "line"


class Writer:
    """Text for people. The other formats change what they do otherwise."""

    is_shared = False  # Whether its output is passed on, and so may hold only what a snapshot does.
    has_tree = False  # Whether all its output has the tree of one program.
    has_full_paths = True

    def __init__(self, has_source: bool = True) -> None:
        self._has_source = has_source

    def lens(self, lens: Lens) -> Lens:
        """What it may write of a program. A filter has seen the source before that goes."""
        return lens.shareable(self._has_source) if self.is_shared else lens

    def check(self, shown: Shown) -> None:
        """Raise if it cannot write this program."""

    def table(self, shown: Shown, kind: str) -> ReportTable:
        self.check(shown)
        lens = self.lens(shown.lens).charged_by(shown.by)
        return ReportTable.build(kind, lens, self.has_full_paths)

    def programs(self, programs: Sequence[Shown]) -> None:
        for position, shown in enumerate(programs):
            write_lines([""] if position else [])
            write_lines(as_text.program(shown.listing(), shown.name, shown.latest))

    def report(self, shown: Shown, table: ReportTable) -> None:
        write_lines(as_text.section(sections.report(table)))

    def reports(self, tables: Sequence[tuple[Shown, ReportTable]]) -> None:
        """Of several programs, the most telling first."""
        for shown, table in tables:
            self.report(shown, table)

    def diff(self, new: Shown, tables: Sequence[DiffTable]) -> None:
        """`new` is the new side of the first table."""
        for table in tables:
            write_lines(as_text.section(sections.diff(table)))

    def comparison(self, new: Shown, found: Comparison) -> None:
        write_lines(as_text.section(sections.comparison(new.name, found)))

    def no_program(self, notices: Sequence[str], report: str | None, is_none: bool) -> None:
        """There is no program to show. `is_none` tells whether the report is known to be empty."""


class JsonWriter(Writer):
    def programs(self, programs: Sequence[Shown]) -> None:
        write(as_json.programs([it.lens for it in programs], [it.latest for it in programs]))

    def report(self, shown: Shown, table: ReportTable) -> None:
        write([as_json.of_table(table)])

    def diff(self, new: Shown, tables: Sequence[DiffTable]) -> None:
        write([as_json.diff({table.name: table for table in tables})])

    def comparison(self, new: Shown, found: Comparison) -> None:
        write([as_json.comparison(found)])

    def no_program(self, notices: Sequence[str], report: str | None, is_none: bool) -> None:
        write([as_json.empty_report(report, is_none)] if report else as_json.programs([]))


class MarkdownWriter(Writer):
    is_shared = True

    def programs(self, programs: Sequence[Shown]) -> None:
        for shown in programs[: as_markdown.MOST_PROGRAMS]:
            if shown.query:
                lens = self.lens(shown.lens)
                write_lines(as_markdown.matches(shown.name, shown.query, lens, matched(lens)))
            else:
                self.report(shown, self.table(shown, _OVERVIEW))
        write_lines(as_markdown.programs_left_out(len(programs)))

    def report(self, shown: Shown, table: ReportTable) -> None:
        write_lines(as_markdown.report(shown.name, table))

    def diff(self, new: Shown, tables: Sequence[DiffTable]) -> None:
        write_lines(as_markdown.diffs(tables))

    def comparison(self, new: Shown, found: Comparison) -> None:
        write_lines(as_markdown.comparison(new.name, found))

    def no_program(self, notices: Sequence[str], report: str | None, is_none: bool) -> None:
        write_lines(as_markdown.notices(notices))


class PageWriter(Writer):
    is_shared = has_tree = True
    has_full_paths = False

    def check(self, shown: Shown) -> None:
        page.check_size(shown.listing())

    def _write(self, shown: Shown, section: Section, shared: Lens) -> None:
        write([page.document(shown.name, section, shown.listing().of_twin(shared))])

    def programs(self, programs: Sequence[Shown]) -> None:
        self.report(programs[0], self.table(programs[0], _OVERVIEW))

    def report(self, shown: Shown, table: ReportTable) -> None:
        self._write(shown, sections.report(table), table.lens)

    def reports(self, tables: Sequence[tuple[Shown, ReportTable]]) -> None:
        """The tree is of the first, so the rows of the others lead nowhere."""
        (shown, first), *others = tables
        section = sections.report(first)
        entries = list(section.entries)
        for other, table in others:
            entries.append(Paragraph([[], [Span(f"{other.name} · {table.title}", "heading")]]))
            entries += [
                entry._replace(items=(), items_by_line=())
                for entry in sections.report(table).entries
            ]
        self._write(shown, section._replace(entries=entries), first.lens)

    def diff(self, new: Shown, tables: Sequence[DiffTable]) -> None:
        self._write(new, sections.diff_by_line(tables[0]), tables[0].diff.new)

    def comparison(self, new: Shown, found: Comparison) -> None:
        self._write(new, sections.comparison(new.name, found, False), found.new_lens)

    def no_program(self, notices: Sequence[str], report: str | None, is_none: bool) -> None:
        write([page.document("run", sections.notices(notices), None)])


_WRITERS = {"print": Writer, "json": JsonWriter, "markdown": MarkdownWriter, "html": PageWriter}


def writer_for(name: str | None, has_source: bool) -> Writer:
    return _WRITERS[name or "print"](has_source)
