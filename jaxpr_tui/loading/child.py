"""One tracing process: its pipes, its output, and its end."""

from __future__ import annotations

import codecs
import contextlib
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from glob import glob
from importlib.util import find_spec
from typing import IO, Any, NamedTuple

from jaxpr_tui.extension import installed
from jaxpr_tui.program import gpus
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol import messages
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.protocol.messages import Event, Finished, Output, Request

_XLA_LOG_LEVEL = "TF_CPP_MIN_LOG_LEVEL"
_BOOT = os.path.join(os.path.dirname(os.path.dirname(__file__)), "tracing", "serving", "boot.py")
_PIPE_BYTES = 1 << 16
_POLL_MS = 1000  # Another thread may have closed the pipe.
_LAST_WORDS = 1.0  # Seconds to wait for output that a process outside the group may hold open.
_GRACE = 2.0  # Seconds for multiprocessing to remove its semaphores and shared memory.


class Ended(NamedTuple):
    """The other process has gone. Nothing comes after this."""

    failure: Failure | None


Deliver = Callable[[Event | Ended], None]


class Channel:
    """Requests out and events in."""

    def __init__(self, requests: int, events: int, deliver: Deliver) -> None:
        self._requests = os.fdopen(requests, "wb")
        self._deliver = deliver
        self._reader = _start(self._read, os.fdopen(events, "rb"))

    def send(self, request: Request) -> None:
        with contextlib.suppress(OSError, ValueError):  # The reader reports a process that is gone.
            messages.send(self._requests, request)

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while (event := messages.receive(pipe)) is not None:
                assert isinstance(event, Event)
                self._deliver(event)
        self._deliver(Ended(self._cause_of_end()))

    def _cause_of_end(self) -> Failure | None:
        return Failure("The calling process has ended.")

    def close(self, is_awaited: bool, patience: float | None) -> None:
        with contextlib.suppress(OSError):
            self._requests.close()


class Child(Channel):
    """It leads a process group of its own, which ends with it."""

    def __init__(self, job: Job, deliver: Deliver) -> None:
        python = _interpreter(job)
        (their_requests, requests), (events, their_events) = os.pipe(), os.pipe()
        their_lifeline, self._lifeline = os.pipe()
        theirs = (their_requests, their_events, their_lifeline)
        try:
            self._process = subprocess.Popen(
                [python, "-u", _BOOT, *map(str, theirs), *installed.FEATURES],
                stdin=None if job.script and job.script.reads_stdin else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=theirs,
                cwd=job.directory,
                env=_environment(job),
                start_new_session=True,
            )
        except OSError as error:
            for pipe in (requests, events, self._lifeline):
                os.close(pipe)
            raise user_error(
                f"Cannot start {python}: {error.strerror}.", "Check --python."
            ) from None
        finally:
            for pipe in theirs:
                os.close(pipe)
        self._is_script, self._is_foreign = job.script is not None, job.python is not None
        self._has_begun = self.was_stopped = False
        assert self._process.stdout is not None
        self._output, self._reading = self._process.stdout, threading.Lock()
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        os.set_blocking(self._output.fileno(), False)

        def deliver_in_order(event: Event | Ended) -> None:
            self._has_begun = True
            if isinstance(event, Finished):  # What was printed before it is in the pipe by now.
                self._pass_output(deliver)
            deliver(event)

        self._printer = _start(self._relay, deliver)
        self._reaper = _start(self._reap)
        super().__init__(requests, events, deliver_in_order)

    def _relay(self, deliver: Callable[[Event], None]) -> None:
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        while not self._output.closed:
            poller.poll(_POLL_MS)
            self._pass_output(deliver)

    def _pass_output(self, deliver: Callable[[Event], None]) -> None:
        with self._reading, contextlib.suppress(BlockingIOError):
            if self._output.closed:
                return
            if chunk := os.read(self._output.fileno(), _PIPE_BYTES):
                deliver(Output(self._decoder.decode(chunk)))
            else:
                self._output.close()

    def _reap(self) -> None:
        self._process.wait()
        # What it started may hold the pipes open. The resource tracker of multiprocessing ignores
        # SIGTERM, cleans up once the others have gone, and is the last to close the output.
        self._signal_group(signal.SIGTERM)
        self._printer.join(_GRACE)
        self._signal_group(signal.SIGKILL)
        os.close(self._lifeline)

    def _signal_group(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)

    def stop(self, number: int) -> None:
        """Pass a signal on as a terminal would, and kill at the second. Safe in a handler."""
        if self._has_begun and not self.was_stopped:
            self._signal_group(number)
        else:
            self._process.kill()
        self.was_stopped = True

    def _cause_of_end(self) -> Failure | None:
        self._reaper.join(_GRACE + _LAST_WORDS)
        self._printer.join(_LAST_WORDS)
        code, who = self._process.returncode, "The script" if self._is_script else "The target"
        if code is None:
            return Failure(f"{who} closed the pipe to jaxpr-tui, or replaced its own process.")
        if code == 0 and self._is_script:  # It has called os._exit(0), which is a way to succeed.
            return None
        if code >= 0:
            hint = "Check that --python names Python 3.10 or later." if self._is_foreign else ""
            return Failure(f"{who} ended its process with exit code {code}.", hint)
        name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
        hint = "It may have run out of memory." if name == "SIGKILL" else "Its output may say why."
        return Failure(f"{who} was killed by {name}.", "" if self.was_stopped else hint)

    def close(self, is_awaited: bool, patience: float | None) -> None:
        """With patience, a finished script's process gets to exit, and C libraries to flush."""
        try:
            super().close(is_awaited, patience)
            self._reaper.join(patience)
        finally:
            self._process.kill()
        if is_awaited:
            self._reaper.join()
            self._printer.join(_LAST_WORDS)


def _start(work: Callable[..., None], *args: Any) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def _interpreter(job: Job) -> str:
    if job.python is None:
        return sys.executable
    path = os.path.join(job.directory or "", os.path.expanduser(job.python))
    if os.path.isdir(path):
        path = os.path.join(path, "bin", "python")
    found = shutil.which(path) or shutil.which(job.python) or shutil.which(os.path.abspath(path))
    if found is None:
        raise user_error(
            f"There is no Python at {job.python}.", "Name one as in: --python .venv/bin/python"
        )
    return os.path.abspath(found)


def _environment(job: Job) -> dict[str, str]:
    environment = dict(os.environ)
    if not job.script:  # Without it, a script's memory could fragment as it otherwise does not.
        environment.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if job.x64:
        environment["JAX_ENABLE_X64"] = "1"
    if job.devices:
        environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(job.devices)}
    if job.gpu:
        environment |= {gpus.NAME_VARIABLE: job.gpu, gpus.PLUGINS_VARIABLE: plugins_folder()}
        environment["JAX_PLATFORMS"] = "cpu"
        # XLA logs a program that does not fit as "an error in the calculation".
        if environment.get(_XLA_LOG_LEVEL) != "0":  # Importing JAX sets it to 1.
            environment[_XLA_LOG_LEVEL] = "3"
    elif job.python is None and find_spec("jax_cuda13_plugin") and not glob("/dev/nvidia*"):
        # The extra `gpu` has brought the plugin, which prints a traceback without a driver.
        environment.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
    return environment


def plugins_folder() -> str:
    """It holds a CUDA plugin for each version of JAX that the user has installed one for."""
    from platformdirs import user_data_path

    named = os.environ.get(gpus.PLUGINS_VARIABLE)
    return os.path.abspath(named) if named else str(user_data_path("jaxpr-tui") / "cuda")
