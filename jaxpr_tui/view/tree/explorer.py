"""One program as a user has arranged it. A command that cannot be done raises a `UserError`."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from jaxpr_tui.analysis import flow, masks, query
from jaxpr_tui.analysis.dead_code import DeadCode
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.groups import GROUPINGS, Grouping
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.matching import matches
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.render.notation import Notation, layers
from jaxpr_tui.render.outline import Key, Outline
from jaxpr_tui.render.selection import USE, Selection
from jaxpr_tui.view.tree.state import Tree


class Matches(NamedTuple):
    """A set of items, with what to call it and the query that gives it, if there is one."""

    label: str
    items: Mask
    query: str = ""


class Explorer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.flat = Flat(program)
        self.dead = DeadCode(self.flat)
        self.outline_by: Callable[[Grouping], Outline] = cache(lambda by: Outline(self.flat, by))
        self.tree = Tree(self.outline_by("nesting"), Lens(self.flat, self.dead))
        self.filter: Matches | None = None
        self.slice: Matches | None = None
        self.found: Matches | None = None
        self.found_rows: Mask = b""
        self.selection: Selection | None = None
        self.unwrapped: dict[int, int] = {}  # How many tracers have come off each variable.
        self.is_unwrapping = False
        self.is_arranged = False  # Whether the options of the command line have been applied.
        if program.failure and self.outline.size:
            self.tree.reveal(self.outline.size - 1)
            for item in reversed(self.flat.suspects):
                self.go_to(item)

    @property
    def lens(self) -> Lens:
        return self.tree.lens

    @property
    def outline(self) -> Outline:
        return self.tree.outline

    @property
    def notation(self) -> Notation:
        return Notation(self.lens, self.selection, self.unwrapped)

    @property
    def item(self) -> int | None:
        row = self.tree.row
        return None if row is None else self.outline.item(row)

    @property
    def equation(self) -> int | None:
        """The equation that best stands for the cursor's row, whatever its kind."""
        if self.tree.row is None or not self.flat.equation_count:
            return None
        flat, item = self.flat, self.outline.items[self.tree.row]
        if item < flat.equation_count:
            return item
        if item < flat.first_output_item:
            if (slot := next(flat.reading_slots(item - flat.equation_count), None)) is not None:
                return flat.readers[slot]
            site = flat.site_of_value(item - flat.equation_count)
            return site.start if site.equations else site.holder
        site = flat.site_of_output(item - flat.first_output_item)
        return site.equations[-1] if site.equations else site.holder

    def go_to(self, item: int) -> None:
        if not self.lens.present[item]:
            raise user_error("DCE has removed that row. D brings it back.")
        self.tree.reveal(self.outline.row_of(item))

    def return_to(self, cursor: Key | None, zooms: tuple[Key, ...]) -> None:
        tree = self.tree
        if zooms != tree.posture().zooms:
            tree.assume(tree.posture()._replace(cursor=cursor, zooms=zooms))
        if cursor and self.lens.present[cursor.item]:
            tree.reveal(self.outline.row_at(cursor))

    # What is shown

    def look(self, dce: bool | None = None) -> None:
        """Apply the filter and the slice."""
        cuts = [found.items for found in (self.filter, self.slice) if found]
        only = masks.both(cuts[0], cuts[-1]) if cuts else None
        dce = self.lens.dce if dce is None else dce
        self.tree.look_through(Lens(self.flat, self.dead, dce, only))
        self._mark_again()

    def toggle_dce(self) -> None:
        if self.program.failure:
            raise user_error("DCE is off: a partial program has no outputs to start from.")
        if not self.dead.known:
            raise user_error("JAX gave no verdict on this program's dead code.")
        self.look(not self.lens.dce)

    def regroup(self) -> None:
        following = (GROUPINGS.index(self.outline.grouping) + 1) % len(GROUPINGS)
        outline, posture = self.outline_by(GROUPINGS[following]), self.tree.posture()
        if (fold := self.outline.folds.get(self.tree.row or 0)) and fold.kind == "group":
            # The cursor stays on a group that both groupings have.
            around = (
                outline.folds[row] for row in outline.ancestors(outline.row_of(fold.key.item))
            )
            same = (other.key for other in around if other.label == fold.label)
            posture = posture._replace(cursor=next(same, Key(fold.key.item)))
        self.tree.assume(posture, outline)
        self._mark_again()

    def _mark_again(self) -> None:
        self.highlight(self.found)
        if self.selection:
            self.selection = Selection(self.lens, self.outline, self.selection.value)

    def find(self, text: str) -> Matches | None:
        terms = query.parse(text)
        return (
            Matches(text.strip(), matches(self.flat, self.dead, terms), text.strip())
            if terms
            else None
        )

    def set_filter(self, text: str) -> None:
        self.filter = self.find(text)
        self.look()

    def cut(self, forward: bool) -> None:
        value, graph = self.chosen(), self._dependencies
        items, approximate = graph.forward(value) if forward else graph.backward(value)
        for output in self.flat.returned.get(value, ()):
            items[self.flat.first_output_item + output] = 1
        name = self.flat.name(value)
        label = f"what depends on {name}" if forward else f"what {name} depends on"
        self.slice = Matches(label + " (approximate)" * approximate, items)
        self.look()

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies(self.flat)

    # Matches

    def highlight(self, found: Matches | None) -> None:
        self.found = found
        self.found_rows = self.tree.rows_of(found.items) if found else b""

    def next_match(self, step: int) -> int:
        """A step of 0 may stay on the cursor's row."""
        if self.found is None:
            raise user_error("Nothing has been searched for. / searches.")
        if (row := self._next_row(self.found_rows, 1, step)) is None:
            raise user_error(f"Nothing that is shown matches {self.found.label}.")
        return row

    def _next_row(self, rows: Mask, mark: int, step: int) -> int | None:
        here = self.tree.row or 0
        if step < 0:
            choices = rows.rfind(mark, 0, here), rows.rfind(mark)
        else:
            choices = rows.find(mark, here + step), rows.find(mark)
        return next((row for row in choices if row >= 0), None)

    # Variables

    def select(self, value: int | None) -> None:
        self.selection = None if value is None else Selection(self.lens, self.outline, value)
        self.is_unwrapping = False

    def variables(self) -> list[int]:
        return [] if self.item is None else self.notation.variables(self.item)

    @property
    def subject(self) -> int | None:
        """The selected variable, or else the first on the cursor's row."""
        return self.selection.value if self.selection else next(iter(self.variables()), None)

    def chosen(self) -> int:
        """Select the subject."""
        if (value := self.subject) is None:
            raise user_error("This row has no variable.")
        if self.selection is None:
            self.select(value)
        return value

    def step_selection(self, step: int) -> None:
        if not (variables := self.variables()):
            raise user_error("This row has no variable.")
        index = 0 if step > 0 else -1
        if self.selection and self.selection.value in variables:
            index = (variables.index(self.selection.value) + step) % len(variables)
        self.select(variables[index])

    def go_to_definition(self) -> None:
        value = self.chosen()
        if (item := self.flat.definition(value)) is None:
            raise user_error(f"Nothing defines {self.flat.name(value)}: this jaxpr is corrupt.")
        self.go_to(item)

    def next_use(self, step: int) -> int:
        value = self.chosen()
        assert self.selection is not None
        if (row := self._next_row(self.selection.marks, USE, step)) is None:
            raise user_error(f"{self.flat.name(value)} is never used.")
        return row

    def origins(self) -> list[flow.Origin]:
        found = flow.origins(self.flat, self.chosen())
        return [origin for origin in found if self.lens.present[origin.item]]

    def unwrap(self, step: int) -> None:
        value = self.chosen()
        name, stack = self.flat.name(value), layers(self.flat, value)
        self.is_unwrapping = True
        if not stack:
            raise user_error(f"No tracer was recorded for {name}.")
        depth = self.unwrapped.get(value, 0) + step
        if depth >= len(stack):
            advice = "T wraps it again." if stack[1:] else "No other was recorded."
            raise user_error(f"{stack[-1].type} is the innermost tracer of {name}. {advice}")
        self.unwrapped[value] = max(depth, 0)
