"""The commands without a UI: they write text, JSON or a snapshot, and return the exit code."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import narrowed
from jaxpr_tui.analysis.program_names import choose_program, find_program, labels
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.control.options import Options
from jaxpr_tui.control.talk import Talk
from jaxpr_tui.output import as_json, as_text
from jaxpr_tui.output.streams import WAITING, complain, relay, remark, write, write_lines
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import UserError, usage_error, user_error
from jaxpr_tui.program.model import Failure, Program, Recording, emptied
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render.spans import plain
from jaxpr_tui.view.layout.screen import Screen
from jaxpr_tui.view.pages.picker import NOTHING_CAUGHT, left_out
from jaxpr_tui.view.pages.report import ReportPage
from jaxpr_tui.view.tree.explorer import Explorer

_DIFFERENT = 3
_PAGE = 100, 36


def run(options: Options) -> int:
    if options.output is not None:
        with _saving(options.output):
            snapshot.check_writable(options.output)
    with ExitStack() as stack:
        controllers = []
        for job in filter(None, [options.old_job, options.job]):
            controllers.append(controller := Controller(Options("", job, opening=options.opening)))
            controller.on_output = relay
            stack.callback(controller.close, patience=None)
            controller.start()
        if options.job and options.job.is_script and (caught := _follow_script(controller)):
            if options.output is not None and controller.session.shelf.programs:
                _save_interrupted(options, controller)
            return 128 + caught
        recordings = list(map(_recording, controllers))
        code = _diff(options, *recordings) if options.old_job else _one(options, controller)
    for recording in recordings:
        if recording.failure:
            raise UserError(recording.failure)
    return code


def _follow_script(controller: Controller) -> int | None:
    """Wait for its end, and pass on the signals that we get. Returns the first of those."""
    caught: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        controller.loader.stop_script(number)
        if not caught:
            with suppress(OSError):  # Unbuffered, since this may interrupt a write to stderr.
                os.write(2, f"\n{WAITING}\n".encode())
        caught.append(number)

    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        controller.finish()
    return caught[0] if caught else None


def _save_interrupted(options: Options, controller: Controller) -> None:
    recording = _recording(controller)
    wanted = options.opening.program
    index = find_program(recording.programs, wanted) if wanted else None
    indexes = range(len(recording.programs)) if index is None else [index]
    _save(options, recording, [_program(options, controller, index) for index in indexes])
    remark(f"jaxpr-tui: Saved {counted(len(indexes), 'program')} in {options.output}.")


def _program(options: Options, controller: Controller, index: int) -> Program:
    """With its StableHLO, if that is asked for."""
    session = controller.session
    session.show_program(index)
    if options.form != "stablehlo":
        return session.shelf.programs[index]
    session.lowering()
    controller.finish()
    return session.shelf.programs[index]._replace(lowering=session.lowering())


def _recording(controller: Controller) -> Recording:
    controller.finish()
    shelf = controller.session.shelf
    unlisted = left_out(shelf.hidden, shelf.omitted)
    for notice in shelf.notices:
        complain(Failure(notice))
    if not shelf.programs:
        cause, advice = NOTHING_CAUGHT
        raise UserError(shelf.failure or Failure(" ".join([cause, *unlisted]), advice))
    notices = [notice for program in shelf.programs for notice in program.notices]
    if assumed := ", ".join(shelf.programs[0].assumed):
        notices.append(f"f32[3] is assumed for {assumed}. Give ARGs for the real shapes.")
    for notice in dict.fromkeys([*notices, *unlisted, *controller.refusals]):
        remark(f"jaxpr-tui: {notice}")
    return shelf.recording()


def _chosen(options: Options, recording: Recording, is_report: bool) -> list[int]:
    programs, wanted = recording.programs, options.opening.program
    is_unclear = find_program(programs, wanted) is None if wanted else is_report and programs[1:]
    if recording.failure and is_unclear:
        raise UserError(recording.failure)
    if wanted:
        return [choose_program(programs, wanted)]
    if is_report and options.job and options.job.stop_at and not recording.failure:
        return [len(programs) - 1]
    if is_report and len(programs) > 1:
        hint = f"Choose one with --program: {', '.join(labels(programs))}."
        raise usage_error(f"A report is of one program, and there are {len(programs)}.", hint)
    return list(range(len(programs)))


def _one(options: Options, controller: Controller) -> int:
    session, recording = controller.session, controller.session.shelf.recording()
    kind = session.page.kind if isinstance(session.page, ReportPage) else options.opening.report
    names, explorers, programs = [], [], []
    for index in _chosen(options, recording, kind is not None):
        programs.append(_program(options, controller, index))
        names.append(labels(recording.programs)[index])
        explorers.append(session.explorer)
    if options.output is not None:
        _save(options, recording, programs)
    if options.form == "stablehlo":
        return _stablehlo(programs, names, is_printed=options.output is None)
    lenses = [explorer.lens for explorer in explorers]
    if options.form == "json":
        write([as_json.report(kind, lenses[0])] if kind else as_json.programs(lenses))
    elif kind:
        write_lines(as_text.report(kind, lenses[0]))
    elif options.form or options.output is None:
        write_lines(_programs(explorers, names))
    return 0


def _programs(explorers: Sequence[Explorer], names: Sequence[str]) -> Iterator[str]:
    for index, (explorer, name) in enumerate(zip(explorers, names, strict=True)):
        yield from [""] * bool(index)
        yield from as_text.program(explorer, name)


def _stablehlo(programs: Sequence[Program], names: Sequence[str], is_printed: bool) -> int:
    code = 0
    for program, name in zip(programs, names, strict=True):
        assert program.lowering is not None
        if program.lowering.error:
            complain(Failure(f"{name}: {program.lowering.error}"))
            code = 1
        elif is_printed:
            heading = [f"// {name}"] * (len(programs) > 1)
            write_lines(map(escape_controls, heading + program.lowering.text.split("\n")))
    return code


def _save(options: Options, recording: Recording, programs: list[Program]) -> None:
    if len(programs) < len(recording.programs):
        programs = [program._replace(first_trace=None) for program in programs]
    recording = recording._replace(programs=tuple(programs))
    if options.no_source:
        recording = snapshot.without_source(recording)
    with _saving(options.output or ""):
        snapshot.write(options.output or "", recording)


@contextmanager
def _saving(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write {path}: {error.strerror or error}."
        raise user_error(message, "Any file that was there is unchanged.") from None


def _diff(options: Options, old: Recording, new: Recording) -> int:
    opening, differences = options.opening, {}
    olds, news = (dict(zip(labels(s.programs), s.programs, strict=True)) for s in (old, new))
    if len(olds) == len(news) == 1:
        olds = dict(zip(news, olds.values(), strict=True))
    names = list(news | olds)
    if wanted := opening.program:
        side = new.programs if find_program(old.programs, wanted) is None else old.programs
        chosen = labels(side)[choose_program(side, wanted)]
        names = [chosen] if chosen in names else names
    for name in names:
        absent = emptied((news | olds)[name])
        lenses = (Lens.of(programs.get(name, absent), opening.dce) for programs in (olds, news))
        differences[name] = Diff(*(narrowed(lens, opening.filter) for lens in lenses))
    if options.form == "json":
        write([as_json.diff(differences)])
    else:
        write_lines(
            line for name, found in differences.items() for line in as_text.diff(found, name)
        )
    is_different = any(found.is_different for found in differences.values())
    return _DIFFERENT if options.exit_code and is_different else 0


def rehearse(talk: Talk, options: Options) -> int:
    """`--check` names the slides that fail. Without it, each slide's screen is printed too."""
    failures = 0
    for slide, session, faults in talk.rehearse():
        if not options.check:
            screen = [plain(line) for line in Screen().draw(session, *_PAGE)[:-1]]
            write_lines(["\n".join(screen).rstrip(), ""])
        if faults:
            failures += 1
            complain(
                Failure(
                    f"{options.name}:{slide.line}: {slide.caption.title}",
                    "\n".join(f"  {fault}" for fault in faults),
                )
            )
    if options.check:
        write_lines([f"{counted(len(talk.slides), 'slide')}, {failures} failing"])
    return 1 if failures else 0
