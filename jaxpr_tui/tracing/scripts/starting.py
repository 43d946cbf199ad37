"""Starting a script, a module, a directory or a zip as `python` would."""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import marshal
import os
import pkgutil
import runpy
import sys
from types import CodeType, ModuleType

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.protocol.job import Script
from jaxpr_tui.tracing.python import code_owners, used_files
from jaxpr_tui.tracing.user_code import importing
from jaxpr_tui.tracing.user_code.failures import environment_hint

_BYTECODE_HEADER = 16


def run_script(script: Script) -> None:
    """Raises whatever the script does."""
    sys.argv = [script.script, *script.arguments]
    main = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.modules["__main__"] = main
    if script.is_module:
        _run_module(script.script)
    elif os.path.exists(script.script) and pkgutil.get_importer(os.path.abspath(script.script)):
        _run_container(script.script)
    else:
        _run_file(script.script, main)


def _run_as_main(name: str, sets_argv: bool) -> None:
    # This is the function that the interpreter calls. The public ones put `__main__` back when
    # they return, which is before the script's threads and exit handlers have run.
    vars(runpy)["_run_module_as_main"](name, sets_argv)


def _run_module(name: str) -> None:
    if not getattr(sys.flags, "safe_path", False):
        importing.add_directory(os.getcwd())
    top = importlib.util.find_spec(name.partition(".")[0]) if name[:1].isidentifier() else None
    if top is None:
        used_files.note_missing(name)
        raise user_error(f"There is no module {name}.", environment_hint() or "Check its name.")
    for place in top.submodule_search_locations or ():
        code_owners.claim(place)
    code_owners.claim(top.origin)
    sys.argv[0] = "-m"  # Until the module is found, as its packages see it.
    _run_as_main(name, sets_argv=True)


def _run_container(written: str) -> None:
    path = os.getcwd() if written == "." else os.path.join(os.getcwd(), written)
    if importlib.machinery.PathFinder.find_spec("__main__", [path]) is None:
        raise user_error(f"{written} has no __main__.py.", "Name the script to run.")
    importing.add_directory(path)
    _run_as_main("__main__", sets_argv=False)


def _run_file(written: str, main: ModuleType) -> None:
    code_owners.claim(importing.existing_file(written))
    path = os.path.join(os.getcwd(), os.path.expanduser(written))
    if not getattr(sys.flags, "safe_path", False):
        importing.add_directory(os.path.dirname(os.path.realpath(path)))
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader, __cached__=None)
    data = loader.get_data(path)
    code: CodeType
    if data.startswith(importlib.util.MAGIC_NUMBER):
        code = marshal.loads(data[_BYTECODE_HEADER:])
    else:
        importing.keep_text(path)
        code = loader.source_to_code(data, path)
    exec(code, vars(main))
