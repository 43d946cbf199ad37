"""Noticing that a call of a script draws the numbers that an earlier call has drawn.

That is meant in an evaluation or a warm-up. It is a fault where each call goes on from the results
of the one before, as a training step does, and the numbers have a say in those results.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.checks.analysis import draws
from jaxpr_tui.features.checks.analysis.draws import Draw
from jaxpr_tui.features.checks.analysis.watches import Watch
from jaxpr_tui.features.checks.child.harm import WatchedRun
from jaxpr_tui.features.checks.child.watching import Watched
from jaxpr_tui.features.checks.record import repeats
from jaxpr_tui.features.checks.record.repeats import Repeat, Repeats, Trial, Verdict
from jaxpr_tui.program.paths import PathTable
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.jax_compat import arrays, evaluation, whole_arrays
from jaxpr_tui.tracing.jax_compat.avals import elements_digest
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.kept.watched_calls import WatchedCall, last_record
from jaxpr_tui.tracing.recording.jits import JitCall

_MOST_REMEMBERED = 100_000  # Calls. Beyond them, each is also compared with the one before.
# A key may be kept until the one call that really uses it, so one harmful call proves nothing.
_HARMFUL_IN_A_ROW = 2
_MOST_TRIALS = 4

Digests = tuple[str | None, ...]


def answer(
    kept: KeptTrace, _request: None, _options: RunOptions, _report: Callable[[str], None]
) -> Any:
    return last_record(kept, repeats.KIND)


def try_draws(
    kept: KeptTrace, trial: Trial, _options: RunOptions, report: Callable[[str], None]
) -> Verdict:
    """It never has consent to effects, which the script's own call is about to have."""
    lens = Lens.of(kept.program)
    watches = (
        Watch(lens.flat.all_equations[number], (), _every_element, lambda *_: "", reads_result=True)
        for number in trial.draws
    )
    watched = [Watched("key-reuse", watch) for watch in watches]
    harmful, _ = WatchedRun(kept, RunOptions(), lens, watched, report, trial.outputs).harmful()
    return Verdict(tuple(it.watch.equation for it in harmful))


def _every_element(xp: Any, seen: Any) -> Any:
    return xp.ones(seen.result.shape, bool)


@dataclass(eq=False)
class _Followed:
    draw: Draw
    outputs: set[int]  # Those that it reaches.
    calls: dict[Digests, int] = field(default_factory=dict)  # The last with each key.
    chain_start: int = 0  # Each call after this one has gone on from the one before.
    harmful_in_a_row: int = 0
    trials_left: int = _MOST_TRIALS
    repeat: Repeat | None = None


class RepeatWatcher:
    def __init__(self, kept: KeptTrace, _call: JitCall) -> None:
        self._table = PathTable(kept.program)
        self._lens = lens = Lens.of(kept.program)
        self._followed = [
            _Followed(draw, set(draws.outputs_reached(lens, draw))) for draw in draws.draws_of(lens)
        ]
        self._reached = {position for it in self._followed for position in it.outputs}
        self._inputs = {position for it in self._followed for position in it.draw.inputs}
        self._results: dict[int, weakref.ref[Any]] = {}  # Of the last call, by their positions.
        self._can_try = not kept.spans_processes  # Another rank may have other keys.
        self._last_sent: tuple[Repeat, ...] | None = None

    def at_call(self, call: WatchedCall) -> Repeats | None:
        """A record at the first call, and whenever it has changed."""
        if followed := [it for it in self._followed if not (it.repeat and it.repeat.is_harmful)]:
            self._follow(followed, call)
        found = tuple(it.repeat for it in self._followed if it.repeat)
        is_news, self._last_sent = found != self._last_sent, found
        return Repeats(self._table.paths, found) if is_news else None

    def after_call(self, results: Sequence[Any]) -> None:
        returned = ((position, results[position]) for position in self._reached)
        self._results = {k: weakref.ref(it) for k, it in returned if arrays.is_device_array(it)}

    def _follow(self, followed: list[_Followed], call: WatchedCall) -> None:
        digests = {position: _digest(call.given[position]) for position in self._inputs}
        binders = {id(value): position for position, value in enumerate(call.given)}
        alive = ((position, reference()) for position, reference in self._results.items())
        fed = {k: binders[id(it)] for k, it in alive if it is not None and id(it) in binders}
        suspects: dict[_Followed, int] = {}
        for it in followed:
            if it.outputs.isdisjoint(fed):
                it.chain_start = call.number
            earlier = self._earlier_call(it, tuple(digests[k] for k in it.draw.inputs), call)
            if earlier is not None and earlier >= it.chain_start and self._is_suspect(it, fed):
                suspects[it] = earlier
            else:
                it.harmful_in_a_row = 0
        if suspects:
            self._try(suspects, tuple(fed), call)

    def _earlier_call(self, it: _Followed, key: Digests, call: WatchedCall) -> int | None:
        """The last that had this key. It notes the first repeat, of any kind."""
        if None in key:
            return None
        earlier = it.calls.get(key)
        if earlier is None and len(it.calls) >= _MOST_REMEMBERED:
            it.calls.popitem()
        it.calls[key] = call.number
        if it.repeat is None and (earlier is not None or self._is_anothers(it.draw, key, call)):
            path = self._table.of(self._lens.flat.place_of(it.draw.equation))
            it.repeat = Repeat(path, earlier, call.number, is_certain=it.draw.is_exact)
        return earlier

    def _is_anothers(self, draw: Draw, key: Digests, call: WatchedCall) -> bool:
        """Whether another program has been given that key to draw from."""
        if not draw.is_given_whole:
            return False
        users = call.shared.setdefault(repeats.KIND, {})
        if len(users) < _MOST_REMEMBERED:
            users.setdefault(key, self)
        return users.get(key, self) is not self

    def _is_suspect(self, it: _Followed, fed: dict[int, int]) -> bool:
        if not (self._can_try and it.trials_left and it.draw.is_exact):
            return False
        carried = [binder for output, binder in fed.items() if output in it.outputs]
        if draws.may_be_fixed_on_purpose(self._lens, it.draw, carried):
            it.trials_left = 0
        return it.trials_left > 0

    def _try(self, suspects: dict[_Followed, int], fed: tuple[int, ...], call: WatchedCall) -> None:
        verdict = call.ask(repeats.TRIAL, Trial(tuple(it.draw.equation for it in suspects), fed))
        for it, earlier in suspects.items():
            if verdict is None or it.draw.equation not in verdict.harmful:
                it.trials_left = 0
                continue
            it.trials_left -= 1
            it.harmful_in_a_row += 1
            if it.repeat and it.harmful_in_a_row == _HARMFUL_IN_A_ROW:
                it.repeat = Repeat(it.repeat.path, earlier, call.number, is_harmful=True)


def _digest(value: Any) -> str | None:
    value = evaluation.whole_batch(value)
    if whole_arrays.spans_processes(value):
        value = value.addressable_data(0)
    return None if value is None else elements_digest(value)
