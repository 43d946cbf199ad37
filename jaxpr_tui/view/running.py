"""Whether the open program's values are wanted, on which trips, and what waits for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Item
from jaxpr_tui.analysis.values import computed
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.values import KIND as VALUES
from jaxpr_tui.view.answers import Answers
from jaxpr_tui.view.tree.explorer import Explorer

Then = Callable[[], object]


class Running:
    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self.is_wanted = False
        self.last_origin: int | None = None  # Where `!` has last led.
        self._then: Then | None = None

    def want(self, then: Then | None = None) -> None:
        """`then` is called once the tree shows the values, as they are wished for now."""
        self._answers.forget_failure(VALUES)
        self.is_wanted, self._then = True, then

    def drop(self) -> None:
        self.is_wanted, self._then = False, None

    def start_over(self, is_wanted: bool) -> None:
        """Another program is open."""
        self.is_wanted, self._then = is_wanted, None
        self.last_origin = None

    def visit(self, origin: int) -> None:
        self.last_origin = origin

    def due(self, explorer: Explorer) -> Then | None:
        """What has waited, once the values are there. It raises if they cannot be had."""
        known = self._answers.known(VALUES) if self.is_wanted else None
        if known is None or self._answers.is_stale(VALUES):
            return None
        if known.error:
            self.drop()
            raise user_error(known.error)
        if explorer.sources.get(VALUES) is not known:
            return None
        then, self._then = self._then, None
        return then

    # Wishes

    def trip_of(self, lens: Lens, loop: Equation) -> int:
        """The one that it shows, or is about to."""
        shown = computed(lens).loops[loop].shown
        if not self._answers.is_stale(VALUES):
            return shown
        return dict(self._answers.wishes(VALUES).trips).get(lens.flat.place_of(loop), shown)

    def turn(self, lens: Lens, trips: Mapping[Equation, int]) -> None:
        wishes = self._answers.wishes(VALUES)
        chosen = dict(wishes.trips) | {lens.flat.place_of(e): trip for e, trip in trips.items()}
        self._answers.wish(VALUES, wishes._replace(trips=tuple(chosen.items())))
        self.is_wanted = True

    def turn_to(self, lens: Lens, item: Item, trips: tuple[int, ...]) -> None:
        """Of the loops around an item, outermost first."""
        found = computed(lens)
        if found.shown_trips(item) != trips or self._answers.is_stale(VALUES):
            self.turn(lens, dict(zip(found.loops_around(item), trips, strict=False)))

    def check_compiled(self) -> bool:
        """Says whether that is news."""
        wishes = self._answers.wishes(VALUES)
        self._answers.wish(VALUES, wishes._replace(checks_compiled=True))
        return not wishes.checks_compiled
