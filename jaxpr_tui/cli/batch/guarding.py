"""`--max` and `--exit-code`: a verdict, and the refusal to give one that has not been shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxpr_tui.analysis import doubts, query
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.empty_matches import check_names, check_sure
from jaxpr_tui.analysis.guards import Bound
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import matched
from jaxpr_tui.analysis.program_names import check_one_trace
from jaxpr_tui.analysis.reports import REPORTS, doubts_of, extent, nan_report
from jaxpr_tui.analysis.reports.table import Report
from jaxpr_tui.control.options import Options
from jaxpr_tui.output.streams import remark, write_lines
from jaxpr_tui.program.errors import describe, usage_error, user_error
from jaxpr_tui.program.model import Recording
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render.comparison_table import bare_unit
from jaxpr_tui.render.report_table import ReportTable

EXCEEDED = 3


class Verdict(NamedTuple):
    is_within: bool
    text: str

    def tell(self, is_only_output: bool) -> int:
        """Returns the exit code."""
        if self.is_within and is_only_output:
            write_lines([escape_controls(self.text)])
        else:
            remark(f"jaxpr-tui: {self.text}")
        return 0 if self.is_within else EXCEEDED


def judge(
    bound: Bound,
    figure: int,
    words: str,
    unsure: Sequence[Doubt],
    unit: Callable[[int], str] = str,
    per_unit: int = 1,
) -> Verdict:
    """It names the excess, since a figure that is rounded can look like the bound."""
    excess = figure - bound.number * per_unit
    if unsure and (excess <= 0 or not all(doubt.is_lower_bound for doubt in unsure)):
        raise doubts.refusal(unsure, "--max")
    if excess <= 0:
        return Verdict(True, f"{words}: within --max {bound.text}.")
    return Verdict(False, f"{words}: above --max {bound.text} by {unit(math.ceil(excess))}.")


def check_query(options: Options, lenses: list[Lens], kind: str | None) -> None:
    """`lenses` are all that the guard is about, and `kind` is that of its report."""
    text, name = options.startup.filter, "--max" if options.bound else "--exit-code"
    for lens in lenses:
        if options.bound and (failure := lens.flat.program.failure):
            message = f"{lens.flat.program.name} is partial, so {name} cannot judge it."
            raise user_error(message, "\n".join(describe(failure)))
        check_sure(lens, text)
    is_alone = kind is None and not options.exit_code
    for sentence in check_names(lenses, text, is_alone):
        remark(f"jaxpr-tui: {sentence}")


def check_without_nan(options: Options, recording: Recording) -> None:
    """For `--stop-at-nan` when it has not stopped, so that there is no call to judge."""
    if options.startup.report not in (None, nan_report()) or options.startup.filter.strip():
        raise user_error(
            "No call was stopped at, so --max has nothing to judge.",
            "Use --stop-at NAME for this guard.",
        )
    if unsure := doubts.of_watching(recording.coverage):
        raise doubts.refusal(unsure, "--max")


def check_primitives(options: Options, recordings: Sequence[Recording]) -> None:
    programs = (program for recording in recordings for program in recording.programs)
    own = (operation.primitive for program in programs for operation in program.operations)
    typos = query.unknown_primitives(query.parse(options.startup.filter), own)
    if typos and options.is_guard and not any(recording.failure for recording in recordings):
        raise usage_error(" ".join(typos), "It would match nothing, and so pass any guard.")
    for typo in typos:
        remark(f"jaxpr-tui: {typo}")


def stops_at_a_function(options: Options) -> bool:
    return bool(options.job and options.job.script and options.job.script.stop_at)


def doubts_about(
    options: Options, recording: Recording, lenses: Sequence[Lens], kind: str | None
) -> list[Doubt]:
    """Of one job, apart from those that a report has of its own."""
    startup = options.startup
    check_one_trace(recording.programs, startup.program or "", "--program ")
    is_all = not startup.program and len(lenses) >= len(recording.programs) and kind is None
    found = doubts.of_all_programs(recording) if is_all else []
    needs, may_make_up = REPORTS[kind].needs if kind else "", startup.run.seed is not None
    for lens in lenses:
        found += doubts.of_program(lens.flat.program)
        found += doubts.of_question(lens, startup.filter, needs, recording.coverage, may_make_up)
    return found


def doubts_about_report(kind: str, lens: Lens, report: Report) -> list[Doubt]:
    found = doubts_of(kind, lens, report)
    if not report.is_complete:
        found.insert(0, Doubt(f"The total of {kind} is {report.total_text}.", report.if_unknown))
    return found


def judge_report(
    options: Options, name: str, table: ReportTable, unsure: Sequence[Doubt]
) -> Verdict | None:
    if options.bound is None:
        return None
    kind, lens, report = table.kind, table.lens, table.report
    words = [name, kind, report.total_text, *extent(kind, lens)]
    if report.fields.get("fits") is False:  # A bound can be above what the device has.
        words.insert(2, report.verdict)
    if stops_at_a_function(options) and kind == nan_report():
        words.append(f"of call {lens.flat.program.call or 1:,} alone")
    unsure = [*unsure, *doubts_about_report(kind, lens, report)]
    unit = bare_unit(kind, report)
    return judge(
        options.bound, report.known_total, " · ".join(words), unsure, unit, report.per_unit
    )


def judge_matches(
    options: Options, lenses: Sequence[Lens], unsure: Sequence[Doubt]
) -> Verdict | None:
    if options.bound is None:
        return None
    count, text = sum(len(matched(lens)) for lens in lenses), options.startup.filter.strip()
    words = f"{counted(count, 'match')} of {text}" if text else counted(count, "equation")
    return judge(options.bound, count, words, unsure)
