"""Handing a key to the prompt, to a count, or to its command."""

from __future__ import annotations

from jaxpr_tui.program.errors import UserError
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.input.commands import bindings
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.panes import TREE
from jaxpr_tui.view.session import Session

UNBOUND = "does nothing"
_CLICKER = {"pagedown": "]", "pageup": "["}
_ALWAYS = ("ctrl+c", "ctrl+z")  # These work in a prompt too.


def press(session: Session, key: str) -> None:
    workspace = session.workspace
    workspace.say("")
    with session.transaction():
        if key.startswith(keys.REPORT):
            session.show_report(key.removeprefix(keys.REPORT))
        elif session.slide and key in _CLICKER:
            _run(session, key, _CLICKER[key])
        elif workspace.prompt and key not in _ALWAYS:
            _type(session, workspace.prompt, key)
        elif key in tuple("0123456789"):
            workspace.add_digit(int(key))
        else:
            _run(session, key, key)


def _run(session: Session, key: str, bound_key: str) -> None:
    workspace, command = session.workspace, bindings().get(bound_key)
    label = command.label if command else UNBOUND
    if key == "enter" and (workspace.page or workspace.focus != TREE):
        label = "go"
    workspace.note_key((f"{workspace.count or ''}{keys.label(key)}", label))
    try:
        if command:
            command.run(session)
    finally:
        workspace.clear_count()


def _type(session: Session, prompt: Prompt, key: str) -> None:
    workspace = session.workspace
    if key in ("up", "down") and workspace.page:
        workspace.page.move(1 if key == "down" else -1)
    elif key == "escape":
        workspace.open_prompt(None)
        if prompt.cancel:
            prompt.cancel()
    elif key == "enter":
        _submit(session, prompt)
    else:
        prompt.type([key])


def _submit(session: Session, prompt: Prompt) -> None:
    """A text that is refused stays in its prompt, unless that has closed itself."""
    try:
        prompt.submit(prompt.text)
    except UserError as error:
        if session.workspace.prompt is not prompt:
            raise
        prompt.refuse(error.failure)
    else:
        if session.workspace.prompt is prompt:
            session.workspace.open_prompt(None)


def paste(session: Session, text: str) -> None:
    """Pasted text goes into a prompt or nowhere, and is never taken for commands."""
    with session.transaction():
        if prompt := session.workspace.prompt:
            prompt.type(map(keys.of_character, " ".join(text.split())))
