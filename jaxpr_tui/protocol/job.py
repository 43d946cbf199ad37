"""What the tracing process is asked to load."""

from __future__ import annotations

import shlex
from typing import NamedTuple


class Job(NamedTuple):
    """A target to trace, a script to run or a snapshot to read."""

    target: str
    arguments: tuple[str, ...] = ()
    transforms: str = ""
    axes: tuple[tuple[str, int], ...] = ()
    x64: bool = False
    devices: int | None = None
    python: str | None = None
    directory: str | None = None
    is_snapshot: bool = False
    is_script: bool = False
    is_module: bool = False
    stop_at: str | None = None
    call: int | None = None
    stop_at_nan: bool = False
    # The rest follows from other options, and has no words of its own.
    reads_stdin: bool = False  # Whether no UI needs it.
    will_run: bool = False  # Whether a script's arguments are to be kept however large they are.
    seeks_nan: bool = False  # Whether to keep those of the first call that gives a NaN.
    checkouts: tuple[str, ...] = ()  # For one side of a diff: its own, and the other side's.

    @property
    def stops_at_a_call(self) -> bool:
        return self.stop_at_nan or self.call is not None

    @property
    def title(self) -> str:
        return shlex.join(self.words())

    def words(self) -> list[str]:
        """The command line that asks for this job, without the program's name."""
        options = ["-t", self.transforms] if self.transforms else []
        for name, size in self.axes:
            options += ["--axis", f"{name}={size}"]
        if self.x64:
            options.append("--x64")
        valued = {"--devices": self.devices, "--python": self.python, "--stop-at": self.stop_at}
        for flag, value in (valued | {"--call": self.call}).items():
            options += [flag, str(value)] if value else []
        if self.stop_at_nan:
            options.append("--stop-at-nan")
        if self.is_script:
            module = ["-m"] if self.is_module else []
            return ["run", *options, *module, self.target, *self.arguments]
        return [self.target, *self.arguments, *options]
