"""The commands without a UI: they write text, JSON or a snapshot, and return the exit code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from jaxpr_tui.analysis.choosing import choose_program, find_program, labels, pair_programs
from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import narrowed
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.control.options import Options
from jaxpr_tui.control.talk import Talk
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.output import as_json, as_text
from jaxpr_tui.output.streams import complain, relay, remark, write, write_lines
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.errors import UserError, failed, misused
from jaxpr_tui.program.messages import Job, Lowered, Output
from jaxpr_tui.program.model import Failure, Program, Recording, emptied
from jaxpr_tui.program.text import counted, harmless
from jaxpr_tui.view.explorer import Explorer
from jaxpr_tui.view.picker import NOTHING_CAUGHT, left_out
from jaxpr_tui.view.report_page import ReportPage
from jaxpr_tui.view.screen import Screen
from jaxpr_tui.view.spans import plain

_DIFFERENT = 3
_PAGE = 100, 36


def run(options: Options) -> int:
    with ExitStack() as stack:
        controllers = []
        for job in filter(None, [options.old_job, options.job]):
            controller = Controller(Options("", job, opening=options.opening), on_output=relay)
            stack.callback(controller.loader.close, None)
            controller.start()
            controllers.append(controller)
        recordings = list(map(_recording, controllers))
        code = (
            _diff(options, *recordings)
            if options.old_job
            else _one(options, controller, *recordings)
        )
    for recording in recordings:
        if recording.failure:
            raise UserError(recording.failure)
    return code


def _recording(controller: Controller) -> Recording:
    controller.finish()
    shelf = controller.session.shelf
    if not shelf.programs:
        hidden = " ".join(left_out(shelf.hidden, shelf.omitted))
        raise UserError(
            shelf.failure or Failure(f"{NOTHING_CAUGHT[0]} {hidden}".strip(), NOTHING_CAUGHT[1])
        )
    notices = dict.fromkeys(notice for program in shelf.programs for notice in program.notices)
    assumed = ", ".join(shelf.programs[0].assumed)
    notices |= (
        {f"f32[3] is assumed for {assumed}. Give ARGs for the real shapes.": None}
        if assumed
        else {}
    )
    for notice in (*notices, *left_out(shelf.hidden, shelf.omitted), *controller.refusals):
        remark(f"jaxpr-tui: {notice}")
    return Recording(tuple(shelf.programs), shelf.hidden, shelf.omitted, shelf.failure)


def _one(options: Options, controller: Controller, recording: Recording) -> int:
    session, opening, programs = controller.session, options.opening, recording.programs
    job = session.shelf.job
    assert job is not None
    chosen = list(range(len(programs)))
    if opening.program:
        if find_program(programs, opening.program) is None and recording.failure:
            return 1
        chosen = [choose_program(programs, opening.program)]
    elif opening.report and job.stop_at and not recording.failure:
        chosen = chosen[-1:]
    kind = session.page.kind if isinstance(session.page, ReportPage) else opening.report
    if kind and len(chosen) > 1:
        hint = f"Choose one with --program: {', '.join(labels(programs))}."
        raise misused(f"A report is of one program, and there are {len(programs)}.", hint)
    kept = [programs[index] for index in chosen]
    if options.form == "stablehlo":
        kept = [_lowered(controller.loader, job, programs[index], index) for index in chosen]
    if options.output is not None:
        _save(options, recording, kept)
        if options.form is None and kind is None:
            return 0
    names = [labels(programs)[index] for index in chosen]
    if options.form == "stablehlo":
        return _stablehlo(kept, names, is_printed=options.output is None)
    explorers = []
    for index in chosen:
        session.show_program(index)
        explorers.append(session.explorer)
    if options.form == "json":
        lenses = [explorer.lens for explorer in explorers]
        write([as_json.report(kind, lenses[0])] if kind else as_json.programs(lenses))
    else:
        write_lines(
            as_text.report(kind, explorers[0].lens) if kind else _programs(explorers, names)
        )
    return 0


def _programs(explorers: Sequence[Explorer], names: Sequence[str]) -> Iterator[str]:
    for index, (explorer, name) in enumerate(zip(explorers, names, strict=True)):
        yield from [""] * bool(index)
        yield from as_text.program(explorer, name)


def _lowered(loader: Loader, job: Job, program: Program, index: int) -> Program:
    if job.is_snapshot:
        return program
    loader.lower(job, index)
    for event in loader.events(wait=True):
        if isinstance(event, Lowered):
            program = program._replace(lowering=event.lowering)
        elif isinstance(event, Output):
            relay(event.text)
    return program


def _stablehlo(programs: Sequence[Program], names: Sequence[str], is_printed: bool) -> int:
    code = 0
    for program, name in zip(programs, names, strict=True):
        if program.lowering is None or program.lowering.error:
            absent = "This snapshot holds no StableHLO. Save it with --stablehlo -o FILE."
            complain(Failure(f"{name}: {program.lowering.error if program.lowering else absent}"))
            code = 1
        elif is_printed:
            heading = [f"// {name}"] * (len(programs) > 1)
            write_lines(map(harmless, heading + program.lowering.text.split("\n")))
    return code


def _save(options: Options, recording: Recording, programs: list[Program]) -> None:
    if len(programs) < len(recording.programs):
        programs = [program._replace(first_trace=None) for program in programs]
    recording = recording._replace(programs=tuple(programs))
    try:
        snapshot.write(
            options.output or "",
            snapshot.without_source(recording) if options.no_source else recording,
        )
    except OSError as error:
        message = f"Cannot write {options.output}: {error.strerror or error}."
        raise failed(message, "Any file that was there is unchanged.") from None


def _diff(options: Options, old: Recording, new: Recording) -> int:
    opening, differences = options.opening, {}
    pairs = pair_programs(old.programs, new.programs)
    if wanted := opening.program:
        choose_program(
            new.programs if find_program(old.programs, wanted) is None else old.programs, wanted
        )
        pairs = [(find_program(old.programs, wanted), find_program(new.programs, wanted))]
    for before, after in pairs:
        sides = [side.programs[i] for side, i in ((old, before), (new, after)) if i is not None]
        programs = (
            [emptied(sides[0])] * (before is None) + sides + [emptied(sides[0])] * (after is None)
        )
        name = labels(old.programs)[before or 0] if after is None else labels(new.programs)[after]
        differences[name] = Diff(
            *(narrowed(Lens.of(p, opening.dce), opening.filter) for p in programs)
        )
    if options.form == "json":
        write([as_json.diff(differences)])
    else:
        write_lines(
            line for name, found in differences.items() for line in as_text.diff(found, name)
        )
    is_different = any(found.changes or found.interface for found in differences.values())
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
