"""An attribute that is worked out on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class lazy(Generic[Result]):
    """Python 3.11's `cached_property` holds one lock for all instances of a class.

    A key would then wait for a thread that is busy with another program.
    """

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, _owner: type | None = None) -> Result:
        result = vars(instance)[self._compute.__name__] = self._compute(instance)
        return result
