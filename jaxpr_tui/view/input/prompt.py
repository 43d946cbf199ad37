"""One line of input, at the foot of the screen."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from jaxpr_tui.program.errors import UserError, describe
from jaxpr_tui.program.model import Failure
from jaxpr_tui.render.spans import Line, Span, cells, paragraphs


@dataclass
class Prompt:
    """A text that it opens with is selected, so that typing replaces it and any other key edits."""

    label: str
    hint: str
    submit: Callable[[str], object]
    text: str = ""
    preview: Callable[[str], object] | None = None  # Gets each new text, and may refuse it.
    cancel: Callable[[], object] | None = None
    words: Sequence[str] = ()  # For completion.
    failure: Failure | None = None
    remark: str = ""

    def __post_init__(self) -> None:
        self.caret, self.is_selected = len(self.text), bool(self.text)

    def set_remark(self, remark: str) -> None:
        self.remark = remark

    def refuse(self, failure: Failure) -> None:
        self.failure = failure

    def reopen(self, failure: Failure) -> None:
        """What it began has failed, and its text is offered again."""
        self.failure, self.is_selected = failure, True

    def type(self, keys: Iterable[str]) -> None:
        before = self.text
        for key in keys:
            self._edit(key)
        if self.text == before:
            return
        self.failure, self.remark = None, ""
        try:
            if self.preview:
                self.preview(self.text)
        except UserError as error:
            self.failure = error.failure

    def _edit(self, key: str) -> None:
        was_selected, self.is_selected = self.is_selected, False
        before, after = self.text[: self.caret], self.text[self.caret :]
        if len(key) == 1 or key == "space":
            before = "" if was_selected else before
            before += " " if key == "space" else key
        elif key == "backspace":
            before = before[:-1]
        elif key == "delete":
            after = after[1:]
        elif key == "ctrl+u":
            before = ""
        elif key == "ctrl+k":
            after = ""
        elif key == "ctrl+w":
            before = re.sub(r"(\w+|\W)\s*$", "", before)
        elif key == "tab" and (choices := self._completions()):
            before = re.sub(r"\w*$", "", before) + os.path.commonprefix(choices)
        elif key == "left":
            before, after = before[:-1], before[-1:] + after
        elif key == "right":
            before, after = before + after[:1], after[1:]
        elif key in ("home", "ctrl+a"):
            before, after = "", self.text
        elif key in ("end", "ctrl+e"):
            before, after = self.text, ""
        self.text, self.caret = before + after, len(before)

    def _completions(self) -> list[str]:
        start = re.split(r"\W", self.text[: self.caret])[-1].lower()
        return [word for word in self.words if word.startswith(start)]

    def explanation(self, width: int) -> list[Line]:
        if self.failure:
            return paragraphs(describe(self.failure), width, "error")
        choices = self._completions()
        if choices and not self.is_selected and list(self.words) != choices:
            return paragraphs([f"Tab completes: {' '.join(choices)}"], width, "dim")
        return paragraphs([self.hint], width, "dim")

    def line(self, width: int) -> Line:
        before, after = self.text[: self.caret], self.text[self.caret :]
        room = width - cells(self.label) - 4
        if cells(before) > room:
            before = before[-room:] if room > 0 else ""
            while before and cells(before) >= room:
                before = before[1:]
            before = f"…{before}"
        return [
            Span(f" {self.label} ", "key"),
            Span(before, "use" if self.is_selected else ""),
            Span(after[:1] or " ", "caret"),
            Span(after[1:]),
            Span(f"  {self.remark}", "dim"),
        ]
