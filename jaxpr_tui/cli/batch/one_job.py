"""Writing the programs of one job, or a report on one, in the format that was asked for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import matched
from jaxpr_tui.analysis.program_names import (
    choose_program,
    find_program,
    labels,
    leading_program,
    stopped_program,
)
from jaxpr_tui.analysis.reports import REPORTS, nan_report, opening_report
from jaxpr_tui.cli.batch import guarding, saving
from jaxpr_tui.cli.batch.sources import Source, source_of
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.output import as_text
from jaxpr_tui.output.streams import complain, remark, write_lines
from jaxpr_tui.output.writers import Shown, Writer, writer_for
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError, usage_error, user_error
from jaxpr_tui.program.model import Failure, Program, Recording
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render import runs


def of_target(options: Options) -> int:
    saving.check_writable(options)
    with closing(source_of(options.job, options.startup)) as source:
        source.start()
        code = write(options, source)
    source.raise_its_failure()
    return code


def write(options: Options, source: Source) -> int:
    source.tell()
    recording, writer = source.recording, writer_for(options.format, not options.no_source)
    guarding.check_primitives(options, [recording])
    source.choose_report(source.report or _opening_report(options, recording))
    kind = source.report or _report_for_nan(options, recording, writer)
    try:
        indexes = _leading(options, recording, kind, writer) or _chosen(
            options, recording, kind is not None, writer
        )
    except UserError:
        if options.job and options.job.script and recording.programs:  # It may have run for hours.
            saving.save(options, recording, recording.programs)
        raise
    failures: list[Failure] = []
    programs = [_answered(options, source, index, failures) for index in indexes]
    saving.save(options, recording, programs)
    if failures:
        raise UserError(failures[0])
    if not kind:  # A report says so itself.
        _tell_of_gpus(programs)
    if options.printed_answer:
        names = [labels(recording.programs)[index] for index in indexes]
        return _print_answers(options.printed_answer, programs, names, options.output is None)
    if not (kind or options.format or options.bound or options.output is None):
        return 0
    if options.bound:
        source.raise_its_failure()
    shown = list(map(source.shown, indexes, programs))
    unsure: list[Doubt] = []
    if options.bound:
        lenses = [it.lens for it in shown]
        guarding.check_query(options, lenses, kind)
        unsure = guarding.doubts_about(options, recording, lenses, kind)
    if kind:
        return _write_report(options, writer, shown[0], kind, unsure)
    return _write_programs(options, writer, shown, unsure)


def _tell_of_gpus(programs: Sequence[Program]) -> None:
    for text in dict.fromkeys(it for program in programs for it in runs.about_gpus(program)):
        remark(f"jaxpr-tui: {text}")


def _report_for_nan(options: Options, recording: Recording, writer: Writer) -> str | None:
    """A script that was stopped at a NaN gives that report, unless its program is asked for."""
    script = options.job.script if options.job else None
    has_nan = script and script.stop_at_nan and not recording.failure
    wants_program = options.writes_to_stdout and not writer.is_shared
    counts_matches = options.bound and options.startup.filter
    return nan_report() if has_nan and not (wants_program or counts_matches) else None


def _opening_report(options: Options, recording: Recording) -> str | None:
    startup, programs = options.startup, recording.programs
    if options.writes_to_stdout or options.output or options.bound or startup.filter:
        return None
    return opening_report(programs[find_program(programs, startup.program or "") or 0])


def _leading(options: Options, recording: Recording, kind: str | None, writer: Writer) -> list[int]:
    """A dump has many small modules beside the one that matters. A guard must name its own."""
    programs, needs = recording.programs, REPORTS[kind].needs if kind else ""
    index = leading_program(programs, needs)
    if index is None or options.startup.program or not (kind or writer.has_tree):
        return []
    if programs[1:] and kind != opening_report(programs[index]):
        if options.is_guard:
            return []
        others = counted(len(programs) - 1, "other")
        remark(f"jaxpr-tui: This is {labels(programs)[index]}. --program chooses among {others}.")
    return [index]


def _chosen(options: Options, recording: Recording, is_report: bool, writer: Writer) -> list[int]:
    programs, wanted = recording.programs, options.startup.program
    is_of_one = is_report or writer.has_tree
    is_unclear = find_program(programs, wanted) is None if wanted else is_of_one and programs[1:]
    if recording.failure and is_unclear:
        raise UserError(recording.failure)
    if wanted:
        return [choose_program(programs, wanted)]
    if (stopped := stopped_program(programs)) is not None:
        return [stopped]
    if is_of_one and guarding.stops_at_a_function(options) and not recording.failure:
        return [len(programs) - 1]
    if is_of_one and len(programs) > 1:
        hint = f"Choose one with --program: {', '.join(labels(programs))}."
        what = "page" if writer.has_tree else "report"
        raise usage_error(f"A {what} is of one program, and there are {len(programs)}.", hint)
    return list(range(len(programs)))


def _answered(options: Options, source: Source, index: int, failures: list[Failure]) -> Program:
    """The program, with the answers that the output needs. Under -o, `failures` are told later."""
    recording = source.recording
    program = recording.programs[index]
    if options.printed_answer:
        program = attachments.attached(program, source.answer(index, options.printed_answer))
    names = filter(None, [source.report, nan_report() if program.returned_nan else None])
    reports = [REPORTS[name] for name in names]
    for report in reports:
        source.answers(index).prepare_for(report)
    for_reports = [report.needs for report in reports if report.needs]
    # Under --stop-at, the programs before that function are passed over.
    is_before = not program.call and index + 1 < len(recording.programs)
    is_passed = is_before and guarding.stops_at_a_function(options) and not options.startup.program
    for kind in dict.fromkeys([*for_reports, *(() if is_passed else options.startup.asked)]):
        answer = source.answer(index, kind)
        if answer.error and options.output is not None:  # The script's run is not to be lost.
            failures.append(Failure(f"{program.name}: {answer.error}"))
            continue
        if answer.error and recording.failure:  # That is most likely its cause.
            complain(Failure(answer.error))
            raise UserError(recording.failure)
        if answer.error:
            raise user_error(answer.error)
        program = attachments.attached(program, answer)
        if kind not in for_reports and (remarks := QUESTIONS[kind].remarks):
            for sentence in remarks(attachments.unpack(answer)):
                remark(f"jaxpr-tui: {sentence}")
    is_file = options.job is not None and options.job.file is not None
    if any(report.is_of_checks for report in reports) and not is_file:
        for kind in checking.questions(Lens.of(program), options.startup.run.seed is not None):
            program = attachments.attached(program, source.answer(index, kind))
    return program


def _write_report(
    options: Options, writer: Writer, shown: Shown, kind: str, unsure: Sequence[Doubt]
) -> int:
    table = writer.table(shown, kind)
    verdict = guarding.judge_report(options, shown.name, table, unsure)
    if options.format or not (verdict and verdict.is_within):
        writer.report(shown, table)
    else:
        _tell_of_gpus([shown.lens.flat.program])
    return verdict.tell(options.format is None) if verdict else 0


def _write_programs(
    options: Options, writer: Writer, programs: Sequence[Shown], unsure: Sequence[Doubt]
) -> int:
    verdict = guarding.judge_matches(options, [it.lens for it in programs], unsure)
    if options.format or not verdict:
        writer.programs(programs)
    elif not verdict.is_within:
        for shown in programs:
            write_lines(as_text.found(shown.name, shown.lens, matched(shown.lens)))
    return verdict.tell(options.format is None) if verdict else 0


def _print_answers(
    kind: str, programs: Sequence[Program], names: Sequence[str], is_printed: bool
) -> int:
    code = 0
    for program, name in zip(programs, names, strict=True):
        attachment = attachments.find(program, kind)
        assert attachment is not None
        if attachment.error:
            complain(Failure(f"{name}: {attachment.error}"))
            code = 1
        elif is_printed:
            heading = [f"// {name}"] if len(programs) > 1 else []
            lines = attachments.unpack(attachment).text.split("\n")
            write_lines(map(escape_controls, heading + lines))
    return code
