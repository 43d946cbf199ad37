"""`run` without a UI: following the script to its end, and what to write if that comes early."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from jaxpr_tui.analysis import doubts
from jaxpr_tui.analysis.program_names import find_program, stopped_program
from jaxpr_tui.analysis.reports import nan_report
from jaxpr_tui.cli.batch import guarding, one_job, saving
from jaxpr_tui.cli.batch.sources import Source, source_of
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.output.streams import WAITING, complain, remark
from jaxpr_tui.output.writers import writer_for
from jaxpr_tui.program import attachments
from jaxpr_tui.program.model import Failure, Recording
from jaxpr_tui.program.sharing import shareable
from jaxpr_tui.program.text import counted
from jaxpr_tui.protocol.messages import Event


def run(options: Options) -> int:
    assert options.job is not None and options.job.script is not None
    saving.check_writable(options)
    with closing(source_of(options.job, options.startup)) as source:
        source.start()
        if caught := follow(source):
            if options.output is not None and source.recording.programs:
                _save_interrupted(options, source)
            return 128 + caught
        has_ended = not source.recording.failure
        is_unstopped = has_ended and stopped_program(source.recording.programs) is None
        # Had a called-off rank failed, its launcher might kill the rank that has the answer.
        if source.recording.coverage.is_called_off or (
            options.job.script.stop_at_nan and is_unstopped
        ):
            return _without_a_stop(options, source)
        code = one_job.write(options, source)
    source.raise_its_failure()
    return code


def follow(source: Source, on_event: Callable[[Event], None] = lambda _: None) -> int | None:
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
        source.finish(on_event)
    return caught[0] if caught else None


def _without_a_stop(options: Options, source: Source) -> int:
    """There is no call to show, but a reader of stdout still gets an answer."""
    recording = source.recording
    notices, unsure = list(recording.notices), doubts.of_watching(recording.coverage)
    if recording.coverage.checked_calls is None and not recording.coverage.is_called_off:
        notices.append(unsure[0].cause)
    for notice in notices:
        if not (options.bound and notice in recording.coverage.unchecked):
            complain(Failure(notice))
    if recording.programs:
        saving.save(options, recording, recording.programs)
    if options.bound:
        guarding.check_without_nan(options, recording)
    shared = shareable(Recording(notices=tuple(notices)), not options.no_source).notices
    is_none = source.report == nan_report() and not unsure
    writer_for(options.format, not options.no_source).no_program(shared, source.report, is_none)
    return 0


def _save_interrupted(options: Options, source: Source) -> None:
    """Nothing is compiled or run for it, since the user wants it to end."""
    source.tell()
    recording, wanted, kind = source.recording, options.startup.program, options.printed_answer
    chosen = find_program(recording.programs, wanted) if wanted else None
    programs = []
    for index in range(len(recording.programs)) if chosen is None else [chosen]:
        programs.append(recording.programs[index])
        if kind and QUESTIONS[kind].is_quick:
            programs[-1] = attachments.attached(programs[-1], source.answer(index, kind))
    saving.save(options, recording, programs)
    path = saving.path_for(options.output or "", recording)
    remark(f"jaxpr-tui: Saved {counted(len(programs), 'program')} in {path}.")
