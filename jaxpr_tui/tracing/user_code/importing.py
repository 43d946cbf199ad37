"""Finding and importing the user's module, which must happen before JAX is imported.

A module may set `JAX_PLATFORMS` or `XLA_FLAGS` in its first lines.
"""

from __future__ import annotations

import gc
import importlib
import importlib.machinery
import importlib.util
import os
import pkgutil
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from jaxpr_tui.program.errors import suggestion, usage_error, user_error
from jaxpr_tui.program.source_text import read_source
from jaxpr_tui.tracing.jax_compat.hooks import drop_own_frames
from jaxpr_tui.tracing.python import code_owners, used_files
from jaxpr_tui.tracing.user_code.failures import environment_hint, running_user_code

_by_path: dict[str, ModuleType] = {}
pinned_text: dict[str, str] = {}  # What is imported in place of these files.
_after_jax: list[Callable[[], None]] = []
_BYTECODE_RESOLUTION = 2.0


def add_directory(directory: str) -> None:
    if directory not in used_files.directories or directory not in sys.path[:1]:
        sys.path.insert(0, directory)
        used_files.directories.append(directory)


def keep_text(path: str) -> None:
    path = os.path.abspath(path)
    code_owners.loaded_text[path] = pinned_text.get(path) or read_source(path) or ""
    used_files.note(path)


def after_jax(call: Callable[[], None]) -> None:
    if "jax" in sys.modules:
        call()
    else:
        _after_jax.append(call)


def watch_imports() -> None:
    """Keep the text of the user's modules, and notice when JAX is imported."""
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def get_fresh_code(self: Any, name: str) -> Any:
        is_recent = False
        try:
            with suppress(Exception):  # At worst the source is read later, and may have changed.
                if name.partition(".")[0] != "jax" and code_owners.owner(self.path) == "user":
                    keep_text(self.path)
                    is_recent = time.time() - os.path.getmtime(self.path) < _BYTECODE_RESOLUTION
            if text := pinned_text.get(os.path.abspath(self.path)):
                return self.source_to_code(text, self.path)
            # Cached bytecode is checked to the second, and would hide a quick second edit.
            if is_recent:
                return self.source_to_code(self.get_data(self.path), self.path)
            return get_code(self, name)
        except BaseException as error:
            drop_own_frames(error)
            raise

    def create_module(self: Any, spec: Any) -> None:
        if spec.name == "jax":
            self.exec_module = _executing_jax(self.exec_module)

    loader.get_code, loader.create_module = get_fresh_code, create_module


def _executing_jax(exec_module: Callable[[ModuleType], None]) -> Callable[[ModuleType], None]:
    def execute(module: ModuleType) -> None:
        path, collects = sys.path[:], gc.isenabled()
        # A user's `queue.py` or `token.py` must not replace what JAX imports.
        for directory in filter(sys.path.__contains__, used_files.directories):
            sys.path.remove(directory)
        gc.disable()  # JAX makes a few hundred thousand objects here, and no garbage.
        try:
            exec_module(module)
        except BaseException as error:
            drop_own_frames(error)
            raise
        finally:
            sys.path[:] = path
            if collects:
                gc.enable()
        code_owners.owner.cache_clear()
        while _after_jax:
            _after_jax.pop()()

    return execute


def _prefer_checkout(own: str, other: str) -> None:
    """Wherever the path leads into the other checkout, this one's counterpart comes first."""

    def counterpart(entry: str) -> list[str]:
        is_foreign = _within(entry, other) and not (_within(entry, own) and _within(own, other))
        if not is_foreign or code_owners.owner(os.path.join(entry, "m.py")) != "user":
            return []
        return [os.path.normpath(os.path.join(own, os.path.relpath(entry, other)))]

    # An editable install may have a finder of its own, which is asked after the path.
    found = [it for entry in sys.path for it in counterpart(os.path.realpath(entry))]
    for directory in reversed(dict.fromkeys([*found, own, os.path.join(own, "src")])):
        if os.path.isdir(directory):
            add_directory(directory)


def _within(path: str, directory: str) -> bool:
    return os.path.commonpath([path, directory]) == directory


def load(target: str, checkouts: tuple[str, ...] = ()) -> tuple[ModuleType, str]:
    """The module of a TARGET, and its expression, which is empty for a bare module."""
    add_directory(os.getcwd())
    if checkouts:
        _prefer_checkout(*checkouts)
    match = re.fullmatch(r"(.*?\.py)::?(.*)|([^:]*)::?(.*)", target.strip(), re.DOTALL)
    place, expression = target, ""
    if match:
        place, expression = match[1] or match[3] or "", match[2] or match[4] or ""
    place = place.strip()
    if place.endswith(".py") or os.sep in place:
        return _load_file(place), expression.strip()
    if match:
        return _load_module(place), expression.strip()
    # In `mymod.f`, the module ends where the next name is no module.
    dotted = re.match(r"[\w.-]*", place)
    names = dotted[0].split(".") if dotted else [""]
    module, used = _load_module(names[0]), 1
    while used < len(names) and _has_submodule(module, names[used]):
        used += 1
        module = _load_module(".".join(names[:used]))
    return module, place[len(".".join(names[:used])) :].removeprefix(".")


def _has_submodule(package: ModuleType, name: str) -> bool:
    path = getattr(package, "__path__", None)
    return bool(path and name and importlib.machinery.PathFinder.find_spec(name, list(path)))


def _load_module(name: str) -> ModuleType:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):
        raise usage_error(
            f"{name!r} is no module or file.", "A TARGET is mymod:f or path/file.py:f."
        )
    if os.path.isfile(f"{name}.py") and "." not in name:
        return _load_file(f"{name}.py")
    with running_user_code(f"Importing {name}"):
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not error.name or not f"{name}.".startswith(f"{error.name}."):
                raise
            used_files.note_missing(error.name)
            parent, _, missing = error.name.rpartition(".")
            path = getattr(sys.modules.get(parent), "__path__", []) if parent else None
            near = suggestion(missing, (found.name for found in pkgutil.iter_modules(path)))
            hint = environment_hint() or "Run this from its directory, or write path/file.py:NAME."
            raise user_error(f"There is no module {error.name}.{near}", hint) from None
    top = sys.modules.get(name.partition(".")[0])
    for place in getattr(top, "__path__", None) or [getattr(module, "__file__", None)]:
        code_owners.claim(place)
    return module


def existing_file(path: str) -> str:
    absolute = os.path.abspath(os.path.expanduser(path))
    if not os.path.isfile(absolute):
        used_files.note(absolute)
        directory, name = os.path.split(absolute)
        siblings = os.listdir(directory) if os.access(directory + os.sep, os.R_OK) else []
        near = suggestion(name, (sibling for sibling in siblings if sibling.endswith(".py")))
        raise user_error(f"There is no file {path}.{near}", "Check the path.")
    return absolute


def _load_file(written: str) -> ModuleType:
    has_no_suffix = not os.path.isfile(written) and os.path.isfile(f"{written}.py")
    path = existing_file(f"{written}.py" if has_no_suffix else written)
    if path not in _by_path:
        code_owners.claim(path)
        with running_user_code(f"Importing {written}"):
            _by_path[path] = _execute(path)
    return _by_path[path]


def _execute(path: str) -> ModuleType:
    directory, file = os.path.split(path)
    root, names = directory, [os.path.splitext(file)[0]]
    text = read_source(path) or ""
    # Relative imports also work in a directory without `__init__.py`, as a namespace package.
    levels = max(map(len, re.findall(r"^\s*from\s+(\.+)", text, re.MULTILINE)), default=0)
    while os.path.isfile(os.path.join(root, "__init__.py")) or len(names) <= levels:
        root, package = os.path.split(root)
        if not package:
            break
        names.insert(0, package)
    if root != directory and directory not in sys.path:
        sys.path.append(directory)  # Last, since a package's modules often shadow others.
    add_directory(root)
    name = ".".join(names).removesuffix(".__init__")
    is_taken = names[0] in sys.modules or names[0] in sys.stdlib_module_names
    if len(names) > 1 and not any("." in part for part in names):
        module = importlib.import_module(name)
        if os.path.samefile(module.__file__ or os.devnull, path):
            return module
    known = sys.modules.get(name)
    if known and getattr(known, "__file__", None) == path:
        return known
    name = f"_target_{len(_by_path)}_{names[-1]}" if is_taken else names[-1]
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
