"""Running a script or a module as `python` would."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import os
import runpy
import sys
import threading
from types import ModuleType

from jaxpr_tui.program.errors import UserError, failed
from jaxpr_tui.program.messages import Job
from jaxpr_tui.program.model import Failure
from jaxpr_tui.tracing import importing, places
from jaxpr_tui.tracing.failures import environment_hint, failure_of


def run_script(job: Job) -> Failure | None:
    sys.argv = [job.target, *job.arguments]
    try:
        _run_module(job.target) if job.is_module else _run_file(job.target)
    except UserError as error:
        return error.failure
    except SystemExit as error:
        return failure_of(error, "The script") if error.code not in (None, 0) else None
    except BaseException as error:
        return failure_of(error, "The script")
    finally:
        # As Python does before it exits: a thread may still be training.
        getattr(threading, "_shutdown", lambda: None)()
    return None


def _run_module(name: str) -> None:
    importing.add_directory(os.getcwd())
    top = importlib.util.find_spec(name.partition(".")[0]) if name[:1].isidentifier() else None
    if top is None:
        raise failed(f"There is no module {name}.", environment_hint() or "Check its name.")
    for place in top.submodule_search_locations or [top.origin or ""]:
        places.claim(place)
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _run_file(written: str) -> None:
    if os.path.isdir(written):
        runpy.run_path(written, run_name="__main__")
        return
    path = importing.existing_file(written)
    places.claim(path)
    importing.add_directory(os.path.dirname(os.path.realpath(path)))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__file__=path, __loader__=loader, __builtins__=builtins, __cached__=None)
    importing.keep_text(path)
    exec(loader.source_to_code(loader.get_data(path), path), vars(module))
