"""What the commands do that change which program is open, or trace it again."""

from __future__ import annotations

import shlex
from functools import lru_cache

from jaxpr_tui.program import transforms
from jaxpr_tui.program.arguments import rejoined
from jaxpr_tui.program.errors import describe, usage_error, user_error
from jaxpr_tui.program.limits import MAX_LOG_LINES
from jaxpr_tui.protocol.messages import Job
from jaxpr_tui.render.spans import Line, Span, wrap
from jaxpr_tui.view.effects import ListSlides, Quit, Suspend, TurnSlide
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.pages.base import Text
from jaxpr_tui.view.pages.picker import Picker
from jaxpr_tui.view.session import Session


def _job(session: Session) -> Job:
    if session.cannot_retrace or (job := session.shelf.job) is None:
        raise user_error(session.cannot_retrace or "This slide has no program.")
    if job.is_snapshot:
        raise user_error("A snapshot holds no code, so it cannot be traced again.")
    return job


def _function_job(session: Session) -> Job:
    if (job := _job(session)).is_script:
        raise user_error("Under run, the script chooses the arguments and the transforms.")
    return job


def retrace(session: Session) -> None:
    if (job := _job(session)).is_script and not job.stop_at:
        raise user_error("r would run the whole script again. Start it with --stop-at NAME.")
    session.retrace(job, fresh=True)


def edit_transforms(session: Session) -> None:
    job = _function_job(session)

    def submit(text: str) -> None:
        text = text.strip().removeprefix("-t ").strip(" '\"")
        transforms.parse(text)
        session.retrace(job._replace(transforms=text), False, prompt)

    hint = f"Outermost first, as for -t: {' '.join(transforms.NAMES)}"
    prompt = session.prompt = Prompt("-t", hint, submit, job.transforms, words=transforms.NAMES)


def edit_arguments(session: Session) -> None:
    job = _function_job(session)

    def submit(text: str) -> None:
        try:
            arguments = rejoined(shlex.split(text))
        except ValueError as error:
            raise usage_error(f"Cannot split the arguments: {error}.") from None
        session.retrace(job._replace(arguments=arguments), False, prompt)

    hint = "As on the command line: f32[8,128] bf16[batch,3] n=3. With none, the defaults apply."
    prompt = session.prompt = Prompt("arguments", hint, submit, shlex.join(job.arguments))


def pick(session: Session) -> None:
    if session.slide and len(session.shelf.programs) < 2:
        session.effects.append(ListSlides())
    else:
        session.page = Picker(session.shelf, session.show_program)


def turn(session: Session, step: int) -> None:
    shelf = session.shelf
    if session.slide:
        session.effects.append(TurnSlide(step * (session.count or 1)))
    elif len(shelf.programs) < 2:
        raise user_error("There is no other program.")
    else:
        session.show_program((shelf.index + step * (session.count or 1)) % len(shelf.programs))


def output(session: Session) -> None:
    shelf = session.shelf

    @lru_cache(maxsize=MAX_LOG_LINES)
    def wrapped(text: str, role: str, width: int) -> list[Line]:
        return list(wrap([Span(text, role)], width))

    def lines(width: int) -> list[Line]:
        texts = [(text, "") for text in shelf.log.lines()]
        texts += [(text, "warning") for notice in shelf.notices for text in notice.split("\n")]
        texts += [(text, "error") for text in describe(shelf.failure)] if shelf.failure else []
        texts = texts or [("Nothing has been printed.", "dim")]
        return [line for text, role in texts for line in wrapped(text, role, width)]

    session.page = Text("output", lines, at_end=True)


def suspend(session: Session) -> None:
    session.effects.append(Suspend())


def leave(session: Session, is_interrupt: bool = False) -> None:
    shelf = session.shelf
    if shelf.programs or session.slide:
        session.leave(Quit(0))
    else:
        session.leave(Quit(130 if is_interrupt and shelf.pending else 1, shelf.failure))
