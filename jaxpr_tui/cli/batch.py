"""The commands without a UI: they write text, JSON or a snapshot, and return the exit code."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from jaxpr_tui.analysis import doubts, query
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.program_names import choose_program, find_program, labels, stopped_program
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli import comparing, guarding
from jaxpr_tui.cli.sources import Source, source_of
from jaxpr_tui.cli.writing import Chosen, write_programs, write_report
from jaxpr_tui.control.options import CODE_FORMS, Options
from jaxpr_tui.output import as_json, as_markdown, page, sections
from jaxpr_tui.output.streams import WAITING, complain, remark, write, write_lines
from jaxpr_tui.program import attachments, snapshot, stablehlo
from jaxpr_tui.program.errors import UserError, usage_error, user_error
from jaxpr_tui.program.model import Failure, Program, Recording
from jaxpr_tui.program.sharing import shareable
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.render import runs


def run(options: Options) -> int:
    if options.output is not None:
        with _saving(options.output):
            snapshot.check_writable(options.output)
    with ExitStack() as stack:
        sources = [source_of(job, options.startup) for job in (options.old_job, options.job) if job]
        for source in sources:
            stack.callback(source.close)
            source.start()
            if source is not sources[-1]:
                comparing.settle(options, source)
        if options.job and options.job.is_script and (caught := _follow_script(source)):
            if options.output is not None and source.recording.programs:
                _save_interrupted(options, source)
            return 128 + caught
        if options.job and options.job.stop_at_nan and _has_had_no_nan(source.recording):
            return _without_nan(options, source)
        recordings = list(map(_recording, sources))
        _check_filter(options, recordings)
        if options.bound and options.old_job:
            _raise_failure(recordings)
        code = comparing.run(options, *sources) if options.old_job else _one(options, source)
    _raise_failure(recordings)
    return code


def _raise_failure(recordings: list[Recording]) -> None:
    for recording in recordings:
        if recording.failure:
            raise UserError(recording.failure)


def _check_filter(options: Options, recordings: list[Recording]) -> None:
    programs = (program for recording in recordings for program in recording.programs)
    own = (operation.primitive for program in programs for operation in program.operations)
    typos = query.unknown_primitives(query.parse(options.startup.filter), own)
    if typos and options.is_guard and not any(recording.failure for recording in recordings):
        raise usage_error(" ".join(typos), "It would match nothing, and so pass any guard.")
    for typo in typos:
        remark(f"jaxpr-tui: {typo}")


def _follow_script(source: Source) -> int | None:
    """Wait for its end, and pass on the signals that we get. Returns the first of those."""
    caught: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        source.loader.stop_script(number)
        if not caught:
            with suppress(OSError):  # Unbuffered, since this may interrupt a write to stderr.
                os.write(2, f"\n{WAITING}\n".encode())
        caught.append(number)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        source.finish()
    return caught[0] if caught else None


def _has_had_no_nan(recording: Recording) -> bool:
    return recording.failure is None and stopped_program(recording.programs) is None


def _without_nan(options: Options, source: Source) -> int:
    """There is no call to show, but a reader of stdout still gets an answer."""
    recording = source.recording
    notices, unsure = list(recording.notices), doubts.of_watching(recording.coverage)
    if recording.coverage.checked_calls is None:
        notices.append(unsure[0].cause)
    for notice in notices:
        if not (options.bound and notice in recording.coverage.unchecked):
            complain(Failure(notice))
    shared = shareable(Recording(notices=tuple(notices)), not options.no_source).notices
    if options.output is not None and recording.programs:
        _save(options, recording, list(recording.programs))
    if options.bound:
        guarding.check_without_nan(options, recording)
    if options.form == "json":
        is_known = source.report == "nans" and not unsure
        empty = [as_json.empty_report(source.report, is_known)] if source.report else None
        write(empty or as_json.programs([]))
    elif options.form == "markdown":
        write_lines(as_markdown.notices(shared))
    elif options.form == "html":
        write([page.document("run", sections.notices(shared), None)])
    return 0


def _save_interrupted(options: Options, source: Source) -> None:
    recording, wanted = _recording(source), options.startup.program
    index = find_program(recording.programs, wanted) if wanted else None
    indexes = range(len(recording.programs)) if index is None else [index]
    _save(options, recording, [_answered(options, source, i, may_run=False) for i in indexes])
    remark(f"jaxpr-tui: Saved {counted(len(indexes), 'program')} in {options.output}.")


def _recording(source: Source) -> Recording:
    """Wait for it, and tell on stderr all that there is to say about it."""
    source.finish()
    recording = source.recording
    unlisted = runs.left_out(recording)
    for notice in recording.notices:
        complain(Failure(notice))
    if not recording.programs:
        cause, advice = runs.NOTHING_CAUGHT
        raise UserError(recording.failure or Failure(" ".join([cause, *unlisted]), advice))
    notices = [notice for program in recording.programs for notice in program.notices]
    if assumed := ", ".join(recording.programs[0].assumed):
        notices.append(f"f32[3] is assumed for {assumed}. Give ARGs for the real shapes.")
    for notice in dict.fromkeys([*notices, *unlisted, *source.refusals]):
        remark(f"jaxpr-tui: {notice}")
    return recording


def _chosen(options: Options, recording: Recording, is_report: bool) -> list[int]:
    programs, wanted = recording.programs, options.startup.program
    is_unclear = find_program(programs, wanted) is None if wanted else is_report and programs[1:]
    if recording.failure and is_unclear:
        raise UserError(recording.failure)
    if wanted:
        return [choose_program(programs, wanted)]
    if (stopped := stopped_program(programs)) is not None:
        return [stopped]
    if is_report and options.job and options.job.stop_at and not recording.failure:
        return [len(programs) - 1]
    if is_report and len(programs) > 1:
        hint = f"Choose one with --program: {', '.join(labels(programs))}."
        what = "page" if options.form == "html" else "report"
        raise usage_error(f"A {what} is of one program, and there are {len(programs)}.", hint)
    return list(range(len(programs)))


def _answered(options: Options, source: Source, index: int, may_run: bool = True) -> Program:
    """The program, with the attachments that the output needs."""
    program = source.recording.programs[index]
    if options.form in CODE_FORMS and (may_run or options.form == stablehlo.KIND):
        program = attachments.attached(program, source.answer(index, options.form))
    kinds = [REPORTS[source.report].needs] if source.report and may_run else []
    # Under --stop-at, the programs before it have no inputs but made-up ones.
    is_passed = options.job and options.job.stop_at and not options.startup.program
    is_passed = is_passed and not program.call and index + 1 < len(source.recording.programs)
    if may_run and (program.returned_nan or (options.startup.values and not is_passed)):
        kinds.append(VALUES)
    for kind in filter(None, dict.fromkeys(kinds)):
        answer = source.answer(index, kind)
        if answer.error and options.output is not None:  # The script's run is not to be lost.
            source.fail(Failure(f"{program.name}: {answer.error}"))
            continue
        if answer.error and source.recording.failure:  # That is most likely its cause.
            complain(Failure(answer.error))
            raise UserError(source.recording.failure)
        if answer.error:
            raise user_error(answer.error)
        program = attachments.attached(program, answer)
        if kind == VALUES and not (source.report == "nans" or program.returned_nan):
            for sentence in attachments.unpack(answer).remarks:  # That report has them itself.
                remark(f"jaxpr-tui: {sentence}")
    return program


def _one(options: Options, source: Source) -> int:
    recording, kind = source.recording, source.report
    has_nan = options.job and options.job.stop_at_nan and not recording.failure
    if has_nan and not kind and options.form in (None, "markdown", "html"):
        kind = None if options.bound and options.startup.filter else "nans"
    indexes = _chosen(options, recording, kind is not None or options.form == "html")
    programs = {index: _answered(options, source, index) for index in indexes}
    names = [labels(recording.programs)[index] for index in indexes]
    if options.output is not None:
        _save(options, recording, list(programs.values()))
    if source.failure:
        raise UserError(source.failure)
    if options.form in CODE_FORMS:
        return _code(
            options.form, list(programs.values()), names, is_printed=options.output is None
        )
    chosen = [
        Chosen(index, name, programs[index]) for index, name in zip(indexes, names, strict=True)
    ]
    unsure: list[Doubt] = []
    if options.bound:
        _raise_failure([recording])
        lenses = [source.lens(*pair) for pair in programs.items()]
        guarding.check_query(options, lenses, kind)
        unsure = guarding.doubts_about(options, recording, lenses, kind)
    if kind:
        return write_report(options, source, chosen[0], kind, unsure)
    return write_programs(options, source, chosen, unsure)


def _code(kind: str, programs: Sequence[Program], names: Sequence[str], is_printed: bool) -> int:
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


def _save(options: Options, recording: Recording, programs: list[Program]) -> None:
    if len(programs) < len(recording.programs):
        programs = [program._replace(first_trace=None) for program in programs]
    recording = recording._replace(programs=tuple(programs))
    with _saving(options.output or ""):
        snapshot.write(options.output or "", recording, has_source=not options.no_source)


@contextmanager
def _saving(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror or error}."
        raise user_error(message, "Any file that was there is unchanged.") from None
