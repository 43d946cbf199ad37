"""Making a program that has arrived ready for the screen, in threads."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from jaxpr_tui.program.model import Program
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.startup import StartupOptions
from jaxpr_tui.view.tasks import Tasks, Work
from jaxpr_tui.view.tree.carry_over import Correspondence, carry_over
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.steps import TreeChange, TreeChanges

_TAG = "arrival"
_CARRYING = "Finding your place in the new trace"


def opened(program: Program, startup: StartupOptions) -> Explorer:
    explorer = Explorer(program, startup.view)
    if startup.filter or startup.dce:
        explorer.set_filter(startup.filter, startup.dce)
    explorer.prepare()
    return explorer


class Arrival:
    """Indexes a new program. Until a retrace is ready, the last view stays and takes the keys."""

    def __init__(
        self, loaded: LoadedPrograms, startup: StartupOptions, tasks: Tasks, steps: TreeChanges
    ) -> None:
        self._loaded, self._startup, self._tasks, self._steps = loaded, startup, tasks, steps
        self._under_way: object = None  # The bodies or the retrace that was last begun.

    def restart(self) -> None:
        self._tasks.drop(_TAG)
        self._steps.drop(_TAG)
        self._under_way = None

    def advance(
        self, on_retrace: Callable[[], None], on_give_up: Callable[[], None], may_swap: bool
    ) -> None:
        """Begin whatever is due. `on_give_up` is for a first opening that the user cancels."""
        loaded, loading = self._loaded, self._loaded.loading
        if loading and loading.has_arrived:
            if not may_swap:
                self.restart()
            elif self._under_way is not loading:
                self.restart()
                self._under_way = loading
                self._take_retrace(on_retrace)
        elif (
            loaded.program and not loaded.explorer and self._under_way is not loaded.program.bodies
        ):
            self._under_way = loaded.program.bodies  # A script's counts replace the program itself.
            compute = partial(opened, loaded.program, self._startup)
            keep = partial(loaded.keep_explorer, loaded.index)
            self._tasks.start(_TAG, Work("Indexing the program", compute, keep, on_give_up))

    def _take_retrace(self, on_retrace: Callable[[], None]) -> None:
        loaded, startup, previous = self._loaded, self._startup, self._loaded.explorer
        index, program = loaded.arrival() or (0, None)

        def take(explorer: Explorer | None) -> None:
            self._under_way = None
            loaded.take_retrace(index, explorer)
            on_retrace()

        def give_up() -> None:
            if loaded.is_remembered:  # It must not stay, since questions would be about the other.
                take(None)
            else:
                loaded.abandon_retrace(None)

        if program is None or previous is None or previous.program.failure or program.failure:
            self._steps.give_up()
            take(None)
            return
        old = previous.analysed

        def compare() -> tuple[Explorer, Correspondence]:
            new = opened(program, startup)
            return new, Correspondence(old, new.analysed)

        def carry(compared: tuple[Explorer, Correspondence]) -> None:
            def act(explorer: Explorer) -> Explorer:
                carry_over(explorer, *compared)
                return compared[0]

            self._steps.add(TreeChange(act, _CARRYING, take, _TAG, give_up), previous)

        self._tasks.start(_TAG, Work(_CARRYING, compare, carry, give_up))
