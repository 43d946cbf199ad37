"""Naming a piece of a feature's code without importing it."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any


class Part:
    """It is imported when it is first needed. Calling it calls what it names."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name
        self._loaded: Any = None

    def load(self) -> Any:
        if self._loaded is None:
            self._loaded = getattr(importlib.import_module(self.module), self.name)
        return self._loaded

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)


def parts_of(package: str) -> Callable[[str], Part]:
    """Gives a function that takes `module:name`, with the module relative to the package."""

    def part(place: str) -> Part:
        module, _, name = place.partition(":")
        return Part(f"{package}.{module}", name)

    return part
