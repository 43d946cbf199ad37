"""`diff` without a UI, for a report that runs both sides."""

from __future__ import annotations

from contextlib import closing

from jaxpr_tui.analysis import doubts
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli.batch import guarding, saving
from jaxpr_tui.cli.batch.sources import Source
from jaxpr_tui.control.options import Options
from jaxpr_tui.output.writers import writer_for
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import user_error


def run(options: Options, kind: str) -> int:
    assert options.job and options.old_job
    saving.check_writable(options)
    needs = REPORTS[kind].needs
    with closing(Source(options.job, options.startup)) as source:
        source.start()
        source.tell()
        source.raise_its_failure()
        source.answers(0).compare(needs, options.old_job, options.job, **dict(options.startup.asks))
        answer = source.answer(0, needs)
    if answer.error:
        raise user_error(answer.error)
    program = attachments.attached(source.recording.programs[0], answer)
    saving.save(options, source.recording, [program])
    writer, shown = writer_for(options.format, not options.no_source), source.shown(0, program)
    table = writer.table(shown, kind)
    verdict = guarding.judge_report(options, shown.name, table, ())
    if options.format or not (verdict and verdict.is_within):
        writer.report(shown, table)
    if verdict:
        return verdict.tell(options.format is None)
    if options.exit_code and table.report.is_positive:
        return guarding.EXCEEDED
    if options.exit_code and (
        unsure := guarding.doubts_about_report(kind, shown.lens, table.report)
    ):
        raise doubts.refusal(unsure, "--exit-code")
    return 0
