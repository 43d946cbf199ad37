"""All that Python does when a script ends, in a process that stays to answer questions."""

from __future__ import annotations

import atexit
import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType, ModuleType
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks
from jaxpr_tui.tracing.python import code_owners, objects
from jaxpr_tui.tracing.scripts import interrupting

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


def halt_other_threads(only_main: bool = False) -> None:
    """Python would end them with the process. Before 3.12 there is no way to reach them."""
    own, main = threading.get_ident(), threading.main_thread().ident

    def halt(frame: FrameType, *_: Any) -> None:
        thread = threading.get_ident()
        is_meant = thread != own and (thread == main or not only_main)
        # Only in the user's own code is a thread sure to hold no lock that we may need.
        if is_meant and code_owners.owner(frame.f_code.co_filename) == "user":
            threading.Event().wait()

    has_work = threading.active_count() > 1 and not (only_main and own == main)
    if sys.version_info >= (3, 12) and has_work:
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
    interrupting.flush_files(is_last=True)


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
