"""The demos, which are the slides of one deck about the files beside it."""

from __future__ import annotations

import ast
from pathlib import Path

from jaxpr_tui.control.talk import SlideReader, Talk
from jaxpr_tui.loading import deck
from jaxpr_tui.program.errors import suggestion, usage_error

TOUR = "tour"
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the demos inside the package, and a checkout beside it.
DIRECTORY = _PACKAGE / "demos" if (_PACKAGE / "demos").is_dir() else _PACKAGE.parent / "demos"


def _tour() -> list[deck.Slide]:
    return deck.read(str(DIRECTORY / f"{TOUR}.md"))


def _demo_of(slide: deck.Slide) -> str:
    return next((it.partition(".py:")[0] for it in slide.words or () if ".py:" in it), "")


def catalogue() -> dict[str, str]:
    """Each name, with what it teaches."""
    names = dict.fromkeys(filter(None, map(_demo_of, _tour())))
    sources = {name: (DIRECTORY / f"{name}.py").read_text(encoding="utf-8") for name in names}
    teaches = {name: ast.get_docstring(ast.parse(text)) or "" for name, text in sources.items()}
    return {TOUR: "All the demos, as a talk of 15 minutes."} | teaches


def play(name: str | None, read: SlideReader) -> Talk:
    """With no name, the tour opens on a list of the demos."""
    talk, known = Talk(_tour(), str(DIRECTORY), read), catalogue()

    def choose(demo: str) -> None:
        talk.keep(lambda slide: demo in (TOUR, _demo_of(slide)))

    if name is None:
        entries = [(f"{demo:<12}", text) for demo, text in known.items()]
        talk.offer("demos", entries, lambda index: choose(list(known)[index]))
    elif (name := name.lower().removesuffix(".py").removesuffix(".md")) in known:
        choose(name)
    else:
        message = f"There is no demo {name}.{suggestion(name, known)}"
        raise usage_error(message, f"The demos are: {' '.join(known)}.")
    return talk
