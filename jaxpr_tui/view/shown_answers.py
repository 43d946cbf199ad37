"""The answers that the user wants to see in the tree, and what waits for each."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.protocol.answers import Answers
from jaxpr_tui.view.tree.explorer import Explorer

Then = Callable[[], object]


class ShownAnswers:
    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._wanted: dict[str, Then | None] = {}  # By the kind of question.
        self._for_checks: list[str] = []  # Nobody is told if one of these cannot be had.

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys([*self._wanted, *self._for_checks]))

    @property
    def asked(self) -> list[str]:
        """By the user."""
        return list(self._wanted)

    def add_for_checks(self, kinds: Iterable[str]) -> None:
        self._for_checks = list(dict.fromkeys([*self._for_checks, *kinds]))

    def want(self, kind: str, then: Then | None = None) -> None:
        """`then` is called once the tree shows the answer to the request as it is now."""
        self._answers.forget_failure(kind)
        self._wanted[kind] = then

    def keep(self, kind: str) -> None:
        """Want it, and leave alone whatever waits for it."""
        self._wanted.setdefault(kind)

    def drop(self, kind: str) -> None:
        self._wanted.pop(kind, None)
        self._for_checks = [other for other in self._for_checks if other != kind]

    def start_over(self, kinds: Iterable[str] = ()) -> None:
        self._wanted, self._for_checks = dict.fromkeys(kinds), []

    def due(self, explorer: Explorer) -> Then | None:
        """Something whose answer the tree now shows. It raises if an answer cannot be had."""
        for kind, then in list(self._wanted.items()):
            if (answer := self._answers.current(kind)) is None:
                continue
            if answer.error:
                self.drop(kind)
                raise user_error(answer.error)
            if then and explorer.sources.get(kind) is answer:
                self._wanted[kind] = None
                return then
        return None
