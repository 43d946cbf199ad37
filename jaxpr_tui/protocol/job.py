"""What is to be loaded: a source of programs, and the process that traces it."""

from __future__ import annotations

import shlex
from typing import NamedTuple


class Target(NamedTuple):
    """A function to trace, with its ARGs."""

    target: str
    arguments: tuple[str, ...] = ()
    transforms: str = ""
    axes: tuple[tuple[str, int], ...] = ()
    checkouts: tuple[str, ...] = ()  # For one side of a diff: its own, and the other side's.
    # To trace it again as it once was: the text of each of the user's modules, and what came of it.
    texts: tuple[tuple[str, str], ...] = ()
    digest: str = ""

    def words(self, process_options: list[str]) -> list[str]:
        options = ["-t", self.transforms] if self.transforms else []
        for name, size in self.axes:
            options += ["--axis", f"{name}={size}"]
        return [self.target, *self.arguments, *options, *process_options]


class Script(NamedTuple):
    """A script or a module to run, with its own arguments."""

    script: str
    arguments: tuple[str, ...] = ()
    is_module: bool = False
    stop_at: str | None = None
    call: int | None = None
    stop_at_nan: bool = False
    # The rest follows from other options, and has no words of its own.
    reads_stdin: bool = False  # Whether no UI needs it.
    will_run: bool = False  # Whether its arguments are to be kept however large they are.
    seeks_nan: bool = False  # Whether to keep those of the first call that gives a NaN.
    asks: tuple[str, ...] = ()  # The kinds of question to answer at its calls.
    allows_effects: bool = False  # For those.
    # For a job of several processes: the questions that will have a program run, each a kind and a
    # request; the name of that program, if one has been chosen; and the file of -o.
    planned: tuple[tuple[str, str], ...] = ()
    planned_for: str = ""
    output: str = ""

    @property
    def stops_at_a_call(self) -> bool:
        return self.stop_at_nan or self.call is not None

    def words(self, process_options: list[str]) -> list[str]:
        options = ["--stop-at", self.stop_at] if self.stop_at else []
        if self.call:
            options += ["--call", str(self.call)]
        if self.stop_at_nan:
            options.append("--stop-at-nan")
        if self.is_module:
            options.append("-m")
        return ["run", *process_options, *options, self.script, *self.arguments]


class File(NamedTuple):
    """A snapshot, or what JAX or XLA has written: a file, a folder, or `-` for a pipe."""

    path: str

    def words(self, _process_options: list[str]) -> list[str]:
        return [self.path]


class Job(NamedTuple):
    source: Target | Script | File
    x64: bool = False
    devices: int | None = None
    python: str | None = None
    directory: str | None = None
    gpu: str | None = None

    @property
    def target(self) -> Target | None:
        return self.source if isinstance(self.source, Target) else None

    @property
    def script(self) -> Script | None:
        return self.source if isinstance(self.source, Script) else None

    @property
    def file(self) -> File | None:
        return self.source if isinstance(self.source, File) else None

    @property
    def title(self) -> str:
        return shlex.join(self.words())

    def words(self) -> list[str]:
        """The command line that asks for this job, without the program's name."""
        options = ["--x64"] if self.x64 else []
        if self.gpu:
            options += ["--gpu", self.gpu]
        if self.devices:
            options += ["--devices", str(self.devices)]
        if self.python:
            options += ["--python", self.python]
        return self.source.words(options)
