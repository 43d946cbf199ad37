"""Telling our own threads from a script's, whose use of JAX is being watched."""

from __future__ import annotations

import threading


class _ThisThread(threading.local):
    is_ours = False


_thread = _ThisThread()


def claim_thread() -> None:
    _thread.is_ours = True


def is_ours() -> bool:
    return _thread.is_ours
