"""Ending a script in the middle, so that what it has written, or is writing, is not lost."""

import _thread
import ctypes
import gc
import io
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from jaxpr_tui.program.text import counted
from jaxpr_tui.tracing.jax_compat import ranks
from jaxpr_tui.tracing.python import code_owners

PATIENCE = 30.0  # Seconds, for all threads together.
_DAEMON_GRACE = 1.0  # For a daemon thread that has no file open, such as a heartbeat.
_FLUSH_PATIENCE = 5.0  # A pipe may be full.
_STANDSTILL = 2.0
_TICK = 0.05
_FILES = (io.TextIOWrapper, io.BufferedIOBase, io.FileIO)
_COMPRESSED = ("GzipFile", "BZ2File", "LZMAFile")
# By module, the class whose file is unreadable until it is closed.
_ARCHIVES = {"zipfile": "ZipFile", "tarfile": "TarFile", "shelve": "Shelf", "h5py": "File"}
# Where a pool's thread, or a loader's, waits for something to do.
_IDLE = {
    ("concurrent.futures.thread", "_worker"),
    ("multiprocessing.pool", "worker"),
    ("multiprocessing.pool", "_handle_tasks"),
}
_IDLE_ANYWHERE = {
    ("queue", "get"),
    ("queue", "put"),
    ("concurrent.futures.process", "wait_result_broken_or_wakeup"),
    ("multiprocessing.pool", "_wait_for_updates"),
    ("multiprocessing.connection", "recv"),
}

_awaited: set[int | None] = set()
_standing_since: dict[tuple[int, int], float] = {}
_is_impatient = threading.Event()


def stop_waiting() -> None:
    _is_impatient.set()


def finish_callbacks() -> None:
    """Earlier calls may still be running, with a log or a checkpoint to write."""
    with suppress(Exception):  # One of them has failed, which the script would have learnt later.
        sys.modules["jax"].effects_barrier()


def park_if_awaited() -> None:
    """For a thread that is about to call a jitted function: its work is the script's going on."""
    if threading.get_ident() in _awaited:
        _awaited.discard(threading.get_ident())
        threading.Event().wait()


def let_threads_finish(
    tell: Callable[[str], None], note: Callable[[str], None], with_main: bool
) -> None:
    """`tell` is for what is under way, and `note` for how it ended."""
    own = [threading.current_thread(), *([] if with_main else [threading.main_thread()])]
    threads = [thread for thread in threading.enumerate() if thread not in own]
    _awaited.update(thread.ident for thread in threads)
    started, has_told = time.monotonic(), False
    working = _at_work(threads, 0.0)
    while working and not _is_impatient.is_set():
        # The main thread of a called-off rank gets as long as JAX would give it if a rank left.
        patience = ranks.PATIENCE if threading.main_thread() in working else PATIENCE
        if (waited := time.monotonic() - started) >= patience:
            break
        if waited > _DAEMON_GRACE + 3 * _TICK and not has_told:
            has_told = True
            tell(f"Waiting up to {patience:.0f} s for {_named(working)} to finish")
        time.sleep(_TICK)
        working = _at_work(threads, waited) or _at_work_after_a_tick(threads, waited)
    _awaited.clear()
    seconds = time.monotonic() - started
    if working:
        note(f"After {seconds:.0f} s, {_named(working)} had not finished, and will not.")
    elif has_told:
        note(f"The script's threads were given time to finish, and took {seconds:.0f} s.")


def _at_work_after_a_tick(threads: list[threading.Thread], waited: float) -> list[threading.Thread]:
    """One may just have handed its work on to another."""
    time.sleep(_TICK)
    return _at_work(threads, waited)


def _named(threads: list[threading.Thread]) -> str:
    return f"{counted(len(threads), 'thread')} of the script"


def _at_work(threads: list[threading.Thread], waited: float) -> list[threading.Thread]:
    frames = sys._current_frames()

    def is_at_work(thread: threading.Thread) -> bool:
        if thread.ident not in _awaited or (frame := frames.get(thread.ident or 0)) is None:
            return False
        if thread is threading.main_thread():
            return not _stands_in_jax(frame)
        stack = _stack(frame)
        names = [(it.f_globals.get("__name__"), it.f_code.co_name) for it in stack]
        if names[0] in _IDLE or _IDLE_ANYWHERE.intersection(names):
            return False
        return not thread.daemon or waited < _DAEMON_GRACE or any(map(_has_file_open, stack))

    return list(filter(is_at_work, threads))


def _stands_in_jax(frame: FrameType) -> bool:
    """For the main thread, which may wait for a collective that a stopped rank will never join."""
    place = id(frame), frame.f_lasti
    if place not in _standing_since:
        _standing_since.clear()
    seconds = time.monotonic() - _standing_since.setdefault(place, time.monotonic())
    return seconds > _STANDSTILL and code_owners.owner(frame.f_code.co_filename) in ("jax", "tool")


def _stack(frame: FrameType | None) -> list[FrameType]:
    stack = []
    while frame is not None:
        stack.append(frame)
        frame = frame.f_back
    return stack


def _has_file_open(frame: FrameType) -> bool:
    files = (it for it in list(frame.f_locals.values()) if issubclass(type(it), _FILES))
    return any(not file.closed and file.writable() for file in files)


def flush_files(is_last: bool) -> None:
    """A compressed file can only be read once it is closed, so the last flush closes those."""
    done = _thread.allocate_lock()
    done.acquire()

    def flush() -> None:
        try:
            _flush(is_last)
        finally:
            done.release()

    _thread.start_new_thread(flush, ())
    done.acquire(timeout=_FLUSH_PATIENCE)


def _flush(is_last: bool) -> None:
    logging = sys.modules.get("logging")
    kinds = (*_FILES, logging.Handler) if logging else _FILES
    found = gc.get_objects()
    if is_last:
        _close_archives(found)
    wanted = {kind for kind in set(map(type, found)) if issubclass(kind, kinds)}
    # Each writes into the next: a handler, text, a compressor, a buffer.
    for item in sorted((it for it in found if type(it) in wanted), key=_depth):
        with suppress(Exception):  # It may be closed, or not writable, or the script's own class.
            item.flush()
            if is_last and type(item).__name__ in _COMPRESSED and item.writable():
                item.close()
    ctypes.CDLL(None).fflush(None)


def _close_archives(found: list[object]) -> None:
    """A zip that was opened for appending has lost even its old index until then."""
    classes = (getattr(sys.modules.get(module), name, None) for module, name in _ARCHIVES.items())
    kinds = tuple(filter(None, classes))
    wanted = {kind for kind in set(map(type, found)) if issubclass(kind, kinds)}
    archives: list[Any] = [item for item in found if type(item) in wanted]
    for archive in archives:
        with suppress(Exception):  # A thread may still be writing one of its members.
            archive.close()


def _depth(item: object) -> int:
    if not issubclass(type(item), _FILES):
        return 0
    if issubclass(type(item), io.TextIOWrapper):
        return 1
    return 2 if type(item).__name__ in _COMPRESSED else 3
