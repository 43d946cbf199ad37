"""All that is worked out about a program once, and holds however it is looked at."""

from __future__ import annotations

from jaxpr_tui.analysis.dead_code import DeadCode
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.groups import Grouping
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.program.lazy import lazy
from jaxpr_tui.program.model import Program
from jaxpr_tui.render.outline import Outline


class Analysed:
    def __init__(self, program: Program) -> None:
        self.flat = Flat(program)
        self.flat.build_indexes()
        self.dead = DeadCode(self.flat)
        self._outlines: dict[Grouping, Outline] = {}

    def outline(self, grouping: Grouping) -> Outline:
        if grouping not in self._outlines:
            self._outlines[grouping] = Outline(self.flat, grouping)
        return self._outlines[grouping]

    @lazy
    def dependencies(self) -> Dependencies:
        return Dependencies(self.flat)
