"""Work that JAX or XLA cannot be interrupted in, done in a thread while a question waits."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from jaxpr_tui.program import cancelling
from jaxpr_tui.program.cancelling import Cancelled
from jaxpr_tui.tracing.jax_compat.jaxprs import room_to_recurse
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.python import own_work

Result = TypeVar("Result")
_TICK = 0.05  # Seconds.
_STACK_BYTES = 256 << 20  # JAX's passes recurse as deeply as the bodies nest.


def awaited(
    kept: KeptTrace,
    name: str,
    work: Callable[[], Result],
    words: Callable[[int], str],
    report: Callable[[str], None],
) -> Result:
    """If the question is cancelled, a later one takes the work up again under its name.

    `words` gives the progress after that many seconds.
    """
    if name not in kept.memory:
        kept.memory[name] = _started(work, len(kept.program.bodies))
    future: Future[Result] = kept.memory[name]
    began, told = time.monotonic(), ""
    try:
        while not future.done():
            if told != (text := words(int(time.monotonic() - began))):
                told = text
                report(text)
            cancelling.check()
            wait([future], _TICK)
    except Cancelled:
        if kept.is_replaceable:  # The process is held up, so that it is ended and XLA with it.
            wait([future])
        raise
    del kept.memory[name]
    return future.result()


def _started(work: Callable[[], Result], bodies: int) -> Future[Result]:
    future: Future[Result] = Future()

    def fulfil() -> None:
        own_work.claim_thread()
        try:
            with room_to_recurse(bodies):
                result = work()
            future.set_result(result)
        except BaseException as error:  # The thread that waits raises it.
            future.set_exception(error)

    usual = threading.stack_size(_STACK_BYTES)
    threading.Thread(target=fulfil, daemon=True).start()
    threading.stack_size(usual)
    return future
