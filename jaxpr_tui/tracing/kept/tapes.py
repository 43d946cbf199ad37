"""What the io_callbacks of one call returned, so that a run need not call them again."""

import hashlib
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from jaxpr_tui.tracing.jax_compat import evaluation, hooks, jaxprs

_MOST_BYTES = 256 << 20  # Of one call's results.
_BYTES_AN_ENTRY = 500
_SAMPLE = 64  # Elements of each argument that tell one call of a callback from another.
_LOOK_AHEAD = 64

_Entry = tuple[bytes, list[Any]]  # A digest of the arguments, and the results.


class FreedFunction:
    """In the copy of a jaxpr, it stands for a function of the script, and keeps its id."""

    def __init__(self, function: Any) -> None:
        self.number = id(function)

    def __call__(self, *_args: Any, **_kwargs: Any) -> Any:
        raise ReferenceError("it needs a function of the script, which has been freed")


def _number(callback: Any) -> int:
    return callback.number if isinstance(callback, FreedFunction) else id(callback)


def _digest(arguments: Sequence[Any]) -> bytes:
    samples = (np.asarray(argument).flat[:_SAMPLE].tobytes() for argument in arguments)
    return hashlib.sha256(b"".join(samples)).digest()


class Replay:
    """Gives the results in their order. XLA may have reordered calls whose arguments differ."""

    def __init__(self, entries: list[_Entry], avals: Sequence[Any]) -> None:
        self._entries, self._avals = entries, avals
        self.rewind()

    def rewind(self) -> None:
        self._waiting, self.has_run_out = self._entries[::-1], False

    def __call__(self, *arguments: Any) -> list[Any]:
        if not self._waiting:  # JAX would print a traceback of anything that is raised here.
            self.has_run_out = True
            return [np.zeros(aval.shape, aval.dtype) for aval in self._avals]
        digest, end = _digest(arguments), len(self._waiting)
        nearest = range(end - 1, max(end - _LOOK_AHEAD, 0) - 1, -1)
        position = next((k for k in nearest if self._waiting[k][0] == digest), end - 1)
        return self._waiting.pop(position)[1]


class Tape:
    def __init__(self, callbacks: Iterable[int]) -> None:
        self.entries: dict[int, list[_Entry]] = {number: [] for number in callbacks}
        self._size = 0

    def add(self, callback: int, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        self._size += _BYTES_AN_ENTRY + sum(result.nbytes for result in results)
        if self._size > _MOST_BYTES:
            self.entries.clear()  # A part of it would be of no use.
        elif callback in self.entries:
            self.entries[callback].append((_digest(arguments), list(map(np.array, results))))

    def replays(self, equations: Iterable[Any]) -> dict[int, Replay]:
        """By the id of each equation that it has the results of."""
        by_callback: dict[int, Replay] = {}
        found = {}
        for equation in equations:
            if (number := _number(equation.params.get("callback"))) in self.entries:
                avals = [result.aval for result in equation.outvars]
                replay = Replay(self.entries[number], avals)
                found[id(equation)] = by_callback.setdefault(number, replay)
        return found


class Taping:
    """Callbacks run in XLA's threads, so each finds its tape by its own identity."""

    def __init__(self) -> None:
        self._tapes: dict[int, Tape] = {}
        self._callbacks: weakref.WeakKeyDictionary[Any, list[int]] = weakref.WeakKeyDictionary()

    @contextmanager
    def listening(self) -> Iterator[None]:
        with hooks.wrapped("callback", self._wrap):
            yield

    def _wrap(self, call: Any) -> Any:
        def taped(*arguments: Any, **params: Any) -> Any:
            try:
                results = call(*arguments, **params)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            number = id(params.get("callback"))
            if (tape := self._tapes.get(number)) is not None:
                with suppress(Exception):  # The run that misses this entry says so.
                    tape.add(number, arguments, results)
            return results

        return taped

    def start(self, jaxpr: Any) -> Tape | None:
        """For a call that is about to be made. None if no callback of it returns anything."""
        if not evaluation.outside_effects(jaxpr) or hooks.find("callback") is None:
            return None
        if jaxpr not in self._callbacks:
            self._callbacks[jaxpr] = [
                id(equation.params["callback"])
                for equation in jaxprs.all_equations(jaxpr)
                if equation.primitive.name == "io_callback" and equation.outvars
            ]
        if not (callbacks := self._callbacks[jaxpr]):
            return None
        tape = Tape(callbacks)
        self._tapes.update(dict.fromkeys(callbacks, tape))
        return tape

    def stop(self, tape: Tape) -> None:
        for number, active in list(self._tapes.items()):
            if active is tape:
                del self._tapes[number]
