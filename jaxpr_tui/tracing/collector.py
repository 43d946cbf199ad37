"""Tuning Python's garbage collector for a target. A script under `run` keeps the defaults."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from jaxpr_tui.tracing import importing

_FULL_COLLECTIONS_RARER_BY = 20


@contextmanager
def tuned_for_tracing() -> Iterator[None]:
    """Young garbage goes as promptly as ever. Only the scans of everything become rarer.

    Each of those reads all of JAX and every equation so far, none of which is garbage.
    """
    young, middle, old = gc.get_threshold()
    tuned = young, middle, old * _FULL_COLLECTIONS_RARER_BY
    gc.set_threshold(*tuned)
    importing.after_jax(_age_everything)
    try:
        yield
    finally:
        if gc.get_threshold() == tuned:  # Otherwise the user's code has chosen its own.
            gc.set_threshold(young, middle, old)


def _age_everything() -> None:
    """Move JAX's objects to the oldest generation, without the two scans on the way there."""
    gc.freeze()
    gc.unfreeze()
