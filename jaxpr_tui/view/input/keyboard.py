"""Handing a key to the prompt, to a count, or to its command."""

from __future__ import annotations

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.input.commands import BINDINGS
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.session import Session

UNBOUND = "does nothing"
_CLICKER = {"pagedown": "]", "pageup": "["}
_LARGEST_COUNT = 99_999_999


def press(session: Session, key: str) -> None:
    session.message = ""
    with session.acting():
        if session.slide and key in _CLICKER:
            _run(session, key, _CLICKER[key])
        elif session.prompt and key not in ("ctrl+c", "ctrl+z"):
            _type(session, session.prompt, key)
        elif key in tuple("0123456789"):
            session.count = min((session.count or 0) * 10 + int(key), _LARGEST_COUNT)
        else:
            _run(session, key, key)


def _run(session: Session, key: str, bound_key: str) -> None:
    command = BINDINGS.get(bound_key)
    is_enter_elsewhere = key == "enter" and (session.page or session.focus != "tree")
    label = "go" if is_enter_elsewhere else command.label if command else UNBOUND
    session.echo = f"{session.count or ''}{keys.label(key)}", label
    try:
        if command:
            command.run(session)
    finally:
        session.count = None


def _type(session: Session, prompt: Prompt, key: str) -> None:
    if key in ("up", "down") and session.page:
        session.page.move(1 if key == "down" else -1)
    elif key == "escape":
        session.prompt = None
        if prompt.cancel:
            prompt.cancel()
    elif key == "enter":
        try:
            prompt.submit(prompt.text)
        except UserError as error:
            if session.prompt is not prompt:
                raise
            prompt.failure = error.failure
        else:
            session.prompt = None if session.prompt is prompt else session.prompt
    else:
        before = prompt.text
        prompt.edit(key)
        if prompt.text != before:
            preview(prompt)


def preview(prompt: Prompt) -> None:
    prompt.failure, prompt.remark = None, ""
    try:
        prompt.remark = (prompt.preview and prompt.preview(prompt.text)) or ""
    except UserError as error:
        prompt.failure = error.failure


def paste(session: Session, text: str) -> None:
    """Pasted text goes into a prompt or nowhere, and is never taken for commands."""
    with session.acting():
        if prompt := session.prompt:
            for character in " ".join(text.split()):
                prompt.edit(keys.of_character(character))
            preview(prompt)
