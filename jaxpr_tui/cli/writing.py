"""Writing the programs of one job, or a report on one, in the form that was asked for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.matching import matched
from jaxpr_tui.analysis.reports import REPORTS, extent
from jaxpr_tui.cli import guarding
from jaxpr_tui.cli.guarding import Verdict
from jaxpr_tui.cli.sources import Source, shareable
from jaxpr_tui.control.options import Options
from jaxpr_tui.output import as_json, as_markdown, as_text, page, sections
from jaxpr_tui.output.streams import write, write_lines
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.text import counted
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.render.comparison_table import bare_unit
from jaxpr_tui.render.report_table import ReportTable

_OVERVIEW = "overview"


class Chosen(NamedTuple):
    number: int
    name: str
    program: Program  # With what has been attached to it.


def write_report(
    options: Options, source: Source, chosen: Chosen, kind: str, unsure: Sequence[Doubt] = ()
) -> int:
    listing = source.listing(chosen.number, chosen.program) if options.form == "html" else None
    lens = shareable(source.lens(chosen.number, chosen.program), options)
    if listing:
        page.check_size(listing)
    table = ReportTable.build(kind, lens.charged_by(source.by), options.form != "html")
    verdict = None
    if options.bound:
        report = table.report
        unsure = [*unsure, *guarding.doubts_about_report(kind, lens, report)]
        words = " · ".join([chosen.name, kind, report.total_text, *extent(kind, lens)])
        if options.job and options.job.stop_at and REPORTS[kind].needs == VALUES:
            words += f" · of call {lens.attachments[VALUES].call or 1:,} alone"
        verdict = guarding.judge(
            options.bound,
            report.known_total,
            words,
            unsure,
            bare_unit(kind, report),
            report.per_unit,
        )
    if options.form == "json":
        write([as_json.of_table(table)])
    elif options.form == "markdown":
        write_lines(as_markdown.report(chosen.name, table))
    elif listing:
        write([page.document(chosen.name, sections.report(table), listing.of_twin(lens))])
    elif options.form or not (verdict and verdict.is_within):
        write_lines(as_text.section(sections.report(table)))
    return verdict.tell(options.form is None) if verdict else 0


def write_programs(
    options: Options, source: Source, programs: Sequence[Chosen], unsure: Sequence[Doubt]
) -> int:
    verdict = _judge_matches(options, source, programs, unsure)
    if options.form == "json":
        lenses = [source.lens(it.number, it.program) for it in programs]
        write(as_json.programs(lenses, [it.program for it in programs]))
    elif options.form == "html":
        write_report(options.unguarded(), source, programs[0], _OVERVIEW)
    elif options.form == "markdown":
        _as_markdown(options, source, programs)
    elif verdict and options.form is None:
        for chosen in () if verdict.is_within else programs:
            lens = source.lens(chosen.number, chosen.program)
            write_lines(as_text.found(chosen.name, lens, matched(lens)))
    elif options.form or options.output is None:
        for position, chosen in enumerate(programs):
            listing = source.listing(chosen.number, chosen.program)
            write_lines([""] if position else [])
            write_lines(as_text.program(listing, chosen.name, chosen.program))
    return verdict.tell(options.form is None) if verdict else 0


def _judge_matches(
    options: Options, source: Source, programs: Sequence[Chosen], unsure: Sequence[Doubt]
) -> Verdict | None:
    if options.bound is None:
        return None
    lenses = [source.lens(chosen.number, chosen.program) for chosen in programs]
    count, query = sum(len(matched(lens)) for lens in lenses), options.startup.filter.strip()
    words = f"{counted(count, 'match')} of {query}" if query else counted(count, "equation")
    return guarding.judge(options.bound, count, words, unsure)


def _as_markdown(options: Options, source: Source, programs: Sequence[Chosen]) -> None:
    for chosen in programs[: as_markdown.MOST_PROGRAMS]:
        if query := options.startup.filter.strip():
            lens = shareable(source.lens(chosen.number, chosen.program), options)
            write_lines(as_markdown.matches(chosen.name, query, lens, matched(lens)))
        else:
            write_report(options.unguarded(), source, chosen, _OVERVIEW)
    write_lines(as_markdown.programs_left_out(len(programs)))
