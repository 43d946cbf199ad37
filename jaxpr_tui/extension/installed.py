"""The features that the command, the Python interface or the tracing process has installed."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from jaxpr_tui.extension.declarations import Feature, Option, QuestionKind
from jaxpr_tui.extension.parts import Part

Entry = TypeVar("Entry")
FEATURES: dict[str, Feature] = {}  # By the name of each one's package.


def install(packages: Iterable[str]) -> None:
    """Each package has its declaration in `FEATURE`."""
    for package in packages:
        FEATURES[package] = importlib.import_module(package).FEATURE


def features() -> list[Feature]:
    return list(FEATURES.values())


def options(of_two_programs: bool = False) -> list[Option]:
    found = (option for feature in features() for option in feature.options)
    return [it for it in found if bool(QUESTIONS[it.asks].next_round) == of_two_programs]


class Extended(Mapping[str, Entry]):
    """One of the core's tables, with what the installed features add to it."""

    def __init__(
        self, core: Mapping[str, Entry], added_by: Callable[[Feature], Mapping[str, Entry]]
    ) -> None:
        self._core, self._added_by = core, added_by
        self._merged: tuple[tuple[str, ...], Mapping[str, Entry]] = (), core

    def _table(self) -> Mapping[str, Entry]:
        if self._merged[0] != tuple(FEATURES):
            names, entries = list(self._core), dict(self._core)
            for added in map(self._added_by, features()):
                entries.update(added)
                for name, entry in added.items():
                    before = getattr(entry, "before", "")
                    names.insert(names.index(before) if before else len(names), name)
            self._merged = tuple(FEATURES), {name: entries[name] for name in names}
        return self._merged[1]

    def __getitem__(self, name: str) -> Entry:
        return self._table()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table())

    def __len__(self) -> int:
        return len(self._table())


QUESTIONS: Mapping[str, QuestionKind] = Extended({}, lambda feature: feature.questions)
CHECKS: Mapping[str, Part] = Extended({}, lambda feature: feature.checks)
