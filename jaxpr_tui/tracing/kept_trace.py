"""What the tracing process keeps of a trace, to answer questions about it."""

from __future__ import annotations

from typing import Any

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.tracing.internals.jits import JitTrace
from jaxpr_tui.tracing.scripts.keeping import KeptBodies


class KeptTrace:
    """`bodies` are the jaxprs behind the bodies of `program`, with the top level last."""

    def __init__(
        self, program: Program, trace: JitTrace, bodies: list[Any], may_hold_arrays: bool
    ) -> None:
        self.program = program
        self.trace = trace._replace(jaxpr=None, captured=())
        self._bodies: list[Any] | None = None
        self._loosely_kept: KeptBodies | None = None
        if program.failure is None and may_hold_arrays:
            self._bodies = bodies
        elif program.failure is None:
            self._loosely_kept = KeptBodies(bodies)

    def hold(self) -> None:
        """Once a script has ended, there is no harm in keeping its arrays."""
        if self._loosely_kept:
            self._bodies, self._loosely_kept = self._loosely_kept.best(), None

    def bodies(self) -> list[Any]:
        if self._bodies is None:
            raise user_error("The script has freed this program. --stop-at would keep it.")
        return self._bodies
