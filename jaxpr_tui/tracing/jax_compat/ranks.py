"""The other processes of a job under `jax.distributed`, and agreeing with them.

They talk through the store of JAX's coordinator, which no collective of the script's can be mixed
up with, and on which a wait can be given up.
"""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.jax_compat import hooks

PATIENCE = 300.0  # Seconds, as long as JAX waits for a rank at its own shutdown.
_POLL = 0.01
_rounds = itertools.count()
_in_step: list[None] = []


def _state() -> Any:
    return hooks.find("job")


def is_connected() -> bool:
    state = _state()
    return state is not None and state.client is not None and count() > 1


def count() -> int:
    return int(getattr(_state(), "num_processes", None) or 1)


def own() -> int:
    return int(getattr(_state(), "process_id", None) or 0)


def tell(topic: str, news: Any) -> None:
    _state().client.key_value_set(f"jaxpr_tui/{topic}/{own()}", json.dumps(news))


def heard(topic: str) -> dict[int, Any]:
    """By rank, what has been told so far."""
    entries = _state().client.key_value_dir_get(f"jaxpr_tui/{topic}")
    return {int(key.rpartition("/")[2]): json.loads(news) for key, news in entries}


def exchange(
    topic: str, news: Any, patience: float = PATIENCE, expected: int | None = None
) -> dict[int, Any]:
    """It lacks the ranks that have not told theirs in time. By default all are expected."""
    tell(topic, news)
    deadline, pause = time.monotonic() + patience, _POLL
    while len(found := heard(topic)) < (expected or count()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.5, 1)
    return found


@contextmanager
def in_step() -> Iterator[None]:
    """For work that all ranks are known to do now."""
    _in_step.append(None)
    try:
        yield
    finally:
        _in_step.pop()


def are_in_step() -> bool:
    return bool(_in_step)


def first_of_all(own_part: Any) -> Any:
    """For what a rank's own clock or memory decides: the first that is true on any of them."""
    if not are_in_step():
        return own_part
    found = exchange(f"round{next(_rounds)}", own_part)
    if len(found) < count():
        raise user_error("The other ranks no longer answer.", "Their output may say why.")
    return next((found[rank] for rank in sorted(found) if found[rank]), own_part)
