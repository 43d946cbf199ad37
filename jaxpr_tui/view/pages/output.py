"""What the target or the script has printed, and how it ended."""

from __future__ import annotations

from jaxpr_tui.program.errors import describe
from jaxpr_tui.render.spans import Line, Span, wrap
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.pages.base import Text


class _Writer:
    """Ten thousand lines take too long to wrap for each key, so it wraps only the new ones."""

    def __init__(self, loaded: LoadedPrograms) -> None:
        self._loaded = loaded
        self._version: object = None
        self._wrapped: dict[tuple[str, str, int], list[Line]] = {}
        self._lines: list[Line] = []

    def __call__(self, width: int) -> list[Line]:
        loaded = self._loaded
        version = loaded.log.version, loaded.recording.notices, loaded.failure, width
        if version != self._version:
            keys = [(text, role, width) for text, role in self._texts()]
            known = self._wrapped
            self._wrapped = {key: known.get(key) or _wrapped(*key) for key in keys}
            self._lines = [line for key in keys for line in self._wrapped[key]]
            self._version = version
        return self._lines

    def _texts(self) -> list[tuple[str, str]]:
        loaded = self._loaded
        texts = [(text, "") for text in loaded.log.lines()]
        for notice in loaded.recording.notices:
            texts += [(text, "warning") for text in notice.split("\n")]
        if loaded.failure:
            texts += [(text, "error") for text in describe(loaded.failure)]
        return texts or [("Nothing has been printed.", "dim")]


def _wrapped(text: str, role: str, width: int) -> list[Line]:
    return list(wrap([Span(text, role)], width))


def output_page(loaded: LoadedPrograms) -> Text:
    return Text("output", _Writer(loaded), at_end=True)
