"""Tuning Python's garbage collector for a target. A script under `run` keeps the defaults."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from jaxpr_tui.tracing.user_code import importing

_YOUNG_COLLECTIONS_RARER_BY = 50
_OLDER_COLLECTIONS_RARER_BY = 10  # On top of that.


@contextmanager
def tuned_for_tracing() -> Iterator[None]:
    """Collect less often: a scan reads all of JAX or the equations so far, and finds no garbage."""
    young, middle, old = gc.get_threshold()
    tuned = young * _YOUNG_COLLECTIONS_RARER_BY, middle * _OLDER_COLLECTIONS_RARER_BY, old
    gc.set_threshold(*tuned)
    importing.after_jax(age_everything)
    try:
        yield
    finally:
        if gc.get_threshold() == tuned:  # Otherwise the user's code has chosen its own.
            gc.set_threshold(young, middle, old)


@contextmanager
def paused() -> Iterator[None]:
    """For our own work, which makes many objects and frees few."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def age_everything() -> None:
    """Move JAX's objects to the oldest generation, without the two scans on the way there."""
    gc.freeze()
    gc.unfreeze()
