"""The tracing process starts here, by path, in a Python that need not have this package."""

import importlib.util
import os
import signal
import sys
import time

# Seconds for multiprocessing's resource tracker, which ignores SIGTERM, to remove the semaphores
# and the shared memory of the processes that have been ended.
_GRACE = 2.0


def guard(lifeline: int, pipes: list[int]) -> None:
    """Leave a process behind that ends this whole group when the UI dies, however it dies.

    A thread could not: it would wait for the interpreter while a target hangs in C.
    """
    leader, middle = os.getpid(), os.fork()
    if middle:
        os.waitpid(middle, 0)
        os.close(lifeline)
        return
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # These are for the script.
        signal.signal(number, signal.SIG_IGN)
    if os.fork():  # The guard is an orphan, so that a script's `os.wait()` never waits for it.
        os._exit(0)
    for pipe in (0, 1, 2, *pipes):
        os.close(pipe)
    os.read(lifeline, 1)
    try:
        os.kill(leader, signal.SIGKILL)
        os.killpg(0, signal.SIGTERM)
        time.sleep(_GRACE)
    finally:
        os.killpg(0, signal.SIGKILL)


def import_package(features: list[str]) -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry not in (here, os.path.realpath(here))]
    package = os.path.dirname(os.path.dirname(here))
    spec = importlib.util.spec_from_file_location("jaxpr_tui", os.path.join(package, "__init__.py"))
    assert spec and spec.loader
    sys.modules["jaxpr_tui"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["jaxpr_tui"])

    from jaxpr_tui.extension import installed

    installed.install(features)


def check_itself(subject: str, jax_directory: str, *features: str) -> None:
    import_package(list(features))
    if jax_directory not in sys.path:
        sys.path.insert(0, jax_directory)
    from jaxpr_tui.tracing.serving import probes

    probes.main(subject)


def main() -> None:
    requests, events, lifeline = map(int, sys.argv[1:4])
    guard(lifeline, [requests, events])
    for pipe in (requests, events):
        os.set_inheritable(pipe, False)
    import_package(sys.argv[4:])
    del sys.argv[1:]
    from jaxpr_tui.tracing.serving.server import Server

    # A script gets a `__main__` of its own, and this one must outlive that.
    sys.modules["jaxpr_tui.tracing.serving.boot"] = sys.modules["__main__"]
    with os.fdopen(requests, "rb") as reader, os.fdopen(events, "wb") as writer:
        Server(reader, writer).main()


if __name__ == "__main__":
    if sys.argv[1] == "self-check":
        check_itself(*sys.argv[2:])
    else:
        main()
