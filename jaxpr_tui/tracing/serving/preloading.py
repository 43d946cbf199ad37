"""A spare process: it imports libraries ahead, and hides each until the target imports it.

By then the user's code may have set a variable, or patched something that the library would have
read. So the process goes on only if all is as it was, and otherwise gives way to a new one.
"""

from __future__ import annotations

import copy
import importlib
import importlib.machinery
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, NoReturn

from jaxpr_tui.protocol.messages import LibraryImport, Unfit
from jaxpr_tui.tracing.jax_compat import hooks
from jaxpr_tui.tracing.python import code_owners, used_files
from jaxpr_tui.tracing.serving import user_statements
from jaxpr_tui.tracing.serving.import_log import ImportLog, is_of_a_library
from jaxpr_tui.tracing.user_code import collector, importing

# Half the libraries import it, in any order, and it reads nothing that a trace depends on.
_NEVER_HIDDEN = "numpy"
_OWN_MODULES = ("target.resolving", "convert.converter", "kept.kept_trace")


class _Hidden(NamedTuple):
    """What one import has brought."""

    position: int
    wanted: LibraryImport
    modules: dict[str, Any]
    variables: dict[str, str]  # The environment after it, since a library may set some.


class _StartsBackend(BaseException):
    """A spare process must hold no device."""


class Preloaded:
    """It is the finder and the loader of the hidden modules."""

    def __init__(self, give_way: Callable[[Unfit], NoReturn]) -> None:
        self._give_way = give_way
        self._hidden: list[_Hidden] = []
        self._names: set[str] = set()  # Of all modules that were imported ahead.
        self._files: list[str] = []
        self._started_ns = 0
        self._log: ImportLog | None = None
        self._settings: dict[str, Any] = {}

    # Ahead of the target

    @collector.paused()
    def load(self, imports: Sequence[LibraryImport], log: ImportLog) -> None:
        self._log, self._started_ns = log, time.time_ns()
        path, directory, before = sys.path[:], os.getcwd(), set(sys.modules)
        with _without_backend() as attempts:
            for position, wanted in enumerate(imports):
                try:
                    is_fit = self._import(position, wanted, log) and not attempts
                except BaseException:  # A new process will say what is wrong, if anything is.
                    is_fit = False
                if not is_fit:
                    self._give_way(Unfit(position, is_lasting=True))
        self._settings = _settings()
        self._names = set(sys.modules) - before
        self._files = [it for name in self._names if (it := code_owners.file_of(sys.modules[name]))]
        for hidden in reversed(self._hidden):
            _hide(hidden.modules)
        sys.path[:] = path
        os.chdir(directory)
        _set_variables(log.first_variables)
        sys.meta_path.insert(0, self)
        collector.age_everything()

    def _import(self, position: int, wanted: LibraryImport, log: ImportLog) -> bool:
        """False if it does what cannot be hidden."""
        variables = {**log.first_variables, **dict(wanted.variables)}
        _set_variables({key: text for key, text in variables.items() if text is not None})
        sys.path[:] = wanted.path
        os.chdir(wanted.directory)
        before, settings = set(sys.modules), _settings()
        importlib.import_module(wanted.module)
        for own in _OWN_MODULES if "jax" in sys.modules else ():
            importlib.import_module(f"jaxpr_tui.tracing.{own}")
        new = [name for name in list(sys.modules) if name not in before and _is_to_hide(name)]
        if wanted.module in new:
            modules = {name: sys.modules[name] for name in new}
            self._hidden.append(_Hidden(position, wanted, modules, dict(os.environ)))
        has_changed_settings = {**_settings(), **settings} != _settings()
        has_loaded_users_code = bool(code_owners.loaded_text)
        return not (
            has_changed_settings or has_loaded_users_code or (new and wanted.module not in new)
        )

    # While the target is traced

    def check_files(self) -> None:
        """Before any code of the user's runs: no library may have been edited or replaced."""
        files, self._files = self._files, []
        if any(map(self._has_changed, files)):
            self._give_way(Unfit(0, is_lasting=False))

    def _has_changed(self, path: str) -> bool:
        try:
            return os.stat(path).st_ctime_ns >= self._started_ns
        except OSError:
            return os.path.isabs(path)

    def finish(self) -> None:
        """Once it is traced. From here on it never gives way, since a run could have effects.

        A library that the target no longer imports may have registered something with JAX.
        """
        for hidden in self._hidden:
            if hidden.wanted.module.partition(".")[0] != "jax":
                self._give_way(Unfit(hidden.position, is_lasting=False))

        while self._hidden:
            self._reveal_next()

    def find_spec(self, name: str, _path: Any = None, _target: Any = None) -> Any:
        if not any(name in hidden.modules for hidden in self._hidden):
            return None
        hidden = self._hidden[0]
        assert self._log is not None
        if self._log.surroundings(name) != hidden.wanted:
            self._give_way(Unfit(hidden.position, is_lasting=False))
        has_other_settings = "jax" in sys.modules and _settings() != self._settings
        # A change deep in a module cannot be seen, but the user's code that could make it can.
        if has_other_settings or user_statements.may_have_acted():
            self._give_way(Unfit(hidden.position, is_lasting=True))
        self.check_shadows()
        spec = copy.copy(hidden.modules[name].__spec__)
        spec.loader = self
        return spec

    def check_shadows(self) -> None:
        """A file of the user's may have the name of a module that was imported ahead."""
        for directory in used_files.directories if self._names else ():
            with suppress(OSError):
                names = {entry.removesuffix(".py") for entry in os.listdir(directory)}
                if any(_is_module_in(directory, name) for name in names & self._names):
                    self._give_way(Unfit(0, is_lasting=True))

    def create_module(self, _spec: Any) -> None:
        """Python makes an empty one, and `exec_module` puts the real one in its place."""

    def exec_module(self, _module: Any) -> None:
        _set_variables(self._hidden[0].variables)
        self._reveal_next()

    def _reveal_next(self) -> None:
        hidden = self._hidden.pop(0)
        sys.modules.update(hidden.modules)
        for parent, attribute, module in _as_attributes(hidden.modules):
            setattr(parent, attribute, module)
        code_owners.owner.cache_clear()


@contextmanager
def _without_backend() -> Iterator[list[bool]]:
    """It gives the attempts to start one, since a library may swallow the refusal."""
    attempts: list[bool] = []
    is_over = False

    def refuse(*_: Any) -> NoReturn:
        attempts.append(True)
        raise _StartsBackend

    def guard() -> None:
        if not is_over:
            if hooks.find("backends") is None:
                refuse()
            stack.enter_context(hooks.wrapped("backends", lambda _: refuse))

    with ExitStack() as stack:
        importing.after_jax(guard)
        yield attempts
    is_over = True


def _is_module_in(directory: str, name: str) -> bool:
    spec = importlib.machinery.PathFinder.find_spec(name, [directory])
    return bool(spec and spec.origin)


def _is_to_hide(name: str) -> bool:
    top = name.partition(".")[0]
    return top != _NEVER_HIDDEN and (is_of_a_library(name) or is_of_a_library(top))


def _as_attributes(modules: dict[str, Any]) -> list[tuple[Any, str, Any]]:
    """Those whose package came earlier. As its attributes they would be found without an import."""
    found = []
    for name, module in modules.items():
        package, _, attribute = name.rpartition(".")
        if package not in modules and package in sys.modules:
            found.append((sys.modules[package], attribute, module))
    return found


def _hide(modules: dict[str, Any]) -> None:
    for parent, attribute, module in _as_attributes(modules):
        if vars(parent).get(attribute) is module:
            delattr(parent, attribute)
    for name in modules:
        sys.modules.pop(name, None)


def _set_variables(variables: dict[str, str]) -> None:
    for key in set(os.environ) - set(variables):
        del os.environ[key]
    os.environ.update({key: it for key, it in variables.items() if os.environ.get(key) != it})


def _settings() -> dict[str, Any]:
    jax: Any = sys.modules.get("jax")
    return dict(jax.config.values) if jax else {}
