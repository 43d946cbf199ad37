"""All that Python does when a script ends, in a process that stays to answer questions."""

from __future__ import annotations

import atexit
import gc
import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType, ModuleType
from typing import Any

from jaxpr_tui.tracing import code_owners, objects
from jaxpr_tui.tracing.internals import hooks

_CONTAINERS = (tuple, list, set, frozenset, dict)
_SEARCH_LIMIT = 10_000


def wait_for_threads() -> None:
    internals = vars(threading)
    try:
        internals["_shutdown"]()
    finally:
        internals["_SHUTTING_DOWN"] = False  # Or JAX could import nothing that uses a thread pool.


def run_exit_handlers() -> None:
    with _keeping_jax_usable():
        atexit._run_exitfuncs()


@contextmanager
def _keeping_jax_usable() -> Iterator[None]:
    """JAX's own handler makes any later use of a backend an error, so it is put off."""
    jax = sys.modules.get("jax")
    clean_up = hooks.find("clean_up") if jax else None
    if clean_up:
        atexit.unregister(clean_up)
    yield
    if jax and clean_up:
        jax.distributed.shutdown()  # The script's peers are waiting for this.
        atexit.register(clean_up)


def halt_other_threads() -> None:
    """Python would end them with the process. Before 3.12 there is no way to reach them."""
    own = threading.get_ident()

    def halt(frame: FrameType, *_: Any) -> None:
        # Only in the user's own code is a thread sure to hold no lock that we may need.
        if threading.get_ident() != own and code_owners.owner(frame.f_code.co_filename) == "user":
            threading.Event().wait()

    if sys.version_info >= (3, 12) and threading.active_count() > 1:
        threading.setprofile_all_threads(halt)
        threading.setprofile(None)
        sys.setprofile(None)


def release_objects() -> None:
    """Close what the script has left open. Code and plain data stay, for a lowering rule to use."""
    for name, module in reversed(list(sys.modules.items())):
        if type(module) is not ModuleType:
            continue
        if name == "__main__" or code_owners.is_users_module(module):
            names = vars(module)
            for key in reversed(list(names)):
                if not key.startswith("__") and key in names and _may_need_closing(names[key]):
                    del names[key]
    gc.collect()
    for item in gc.get_objects():
        if issubclass(type(item), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            # It may be closed, or not writable.
            with suppress(OSError, ValueError, RuntimeError):
                item.flush()


def _may_need_closing(root: Any) -> bool:
    pending = [root]
    for _ in range(_SEARCH_LIMIT):
        if not pending:
            return False
        item = pending.pop()
        if type(item) in _CONTAINERS:
            pending += gc.get_referents(item)
        elif not _is_inert(item):
            return True
    return True


def _is_inert(item: Any) -> bool:
    if objects.is_a(item, ModuleType, type, *objects.ATOMS) or objects.is_jax_own(item):
        return True
    is_function = callable(item) and not objects.is_users_class(type(item))
    return is_function or objects.package_of(type(item)) == "numpy"


def leave_if_forked(process: int, error: BaseException | None) -> None:
    """A copy that the script has forked exits as any Python would."""
    if os.getpid() != process:
        raise error or SystemExit
