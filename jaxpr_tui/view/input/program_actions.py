"""What the commands do that change which program is open, or trace it again."""

from __future__ import annotations

import shlex

from jaxpr_tui.program import transforms
from jaxpr_tui.program.arguments import rejoined
from jaxpr_tui.program.errors import usage_error, user_error
from jaxpr_tui.protocol.job import Job, Target
from jaxpr_tui.view.effects import ListSlides, Quit, TurnSlide
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.session import Session


def _job(session: Session) -> Job:
    if session.cannot_retrace or (job := session.loaded.job) is None:
        raise user_error(session.cannot_retrace or "This slide has no program.")
    if job.file:
        raise user_error("A file holds no code, so it cannot be traced again.")
    return job


def _function_job(session: Session) -> tuple[Job, Target]:
    job = _job(session)
    if job.target is None:
        raise user_error("Under run, the script chooses the arguments and the transforms.")
    return job, job.target


def retrace(session: Session) -> None:
    job = _job(session)
    if job.script and not job.script.stop_at:
        raise user_error("r would run the whole script again. Start it with --stop-at NAME.")
    session.retrace(job, fresh=True)


def edit_transforms(session: Session) -> None:
    job, target = _function_job(session)

    def submit(text: str) -> None:
        text = text.strip().removeprefix("-t ").strip(" '\"")
        transforms.parse(text)
        session.retrace(job._replace(source=target._replace(transforms=text)), False, prompt)

    hint = f"Outermost first, as for -t: {' '.join(transforms.NAMES)}"
    prompt = Prompt("-t", hint, submit, target.transforms, words=transforms.NAMES)
    session.workspace.open_prompt(prompt)


def edit_arguments(session: Session) -> None:
    job, target = _function_job(session)

    def submit(text: str) -> None:
        try:
            arguments = rejoined(shlex.split(text))
        except ValueError as error:
            raise usage_error(f"Cannot split the arguments: {error}.") from None
        session.retrace(job._replace(source=target._replace(arguments=arguments)), False, prompt)

    hint = "As on the command line: f32[8,128] bf16[batch,3] n=3. With none, the defaults apply."
    prompt = Prompt("arguments", hint, submit, shlex.join(target.arguments))
    session.workspace.open_prompt(prompt)


def pick(session: Session) -> None:
    if session.slide and len(session.loaded.programs) < 2:
        session.ask_for(ListSlides())
    else:
        session.show_picker()


def turn(session: Session, step: int) -> None:
    loaded, by = session.loaded, step * session.times
    if session.slide:
        session.ask_for(TurnSlide(by))
    elif len(loaded.programs) < 2:
        raise user_error("There is no other program.")
    else:
        session.show_program((loaded.index + by) % len(loaded.programs))


def leave(session: Session, is_interrupt: bool = False) -> None:
    loaded = session.loaded
    if loaded.programs or session.slide:
        session.leave(Quit(0))
    else:
        session.leave(Quit(130 if is_interrupt and loaded.loading else 1, loaded.failure))
