"""One program as a user has arranged it. A command that cannot be done raises a `UserError`."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from jaxpr_tui.analysis import flow, masks, query
from jaxpr_tui.analysis.group_figures import group_figures, variables_of
from jaxpr_tui.analysis.groups import GROUPINGS, Grouping, first_grouping
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.matching import search, typos
from jaxpr_tui.analysis.numbers import Equation, Item, Row, Value
from jaxpr_tui.analysis.query import added_terms
from jaxpr_tui.program import attachments, read_files
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.limits import SMALL_PROGRAM
from jaxpr_tui.program.model import Attachment, Frame, Program
from jaxpr_tui.render import overlays
from jaxpr_tui.render.listing import Listing, Matches
from jaxpr_tui.render.notation import Notation, layers
from jaxpr_tui.render.outline import Key, Outline
from jaxpr_tui.render.selection import USE, Selection
from jaxpr_tui.view.tree.analysed import Analysed
from jaxpr_tui.view.tree.history import Bookmark, History
from jaxpr_tui.view.tree.state import Tree, TreeState

_FIRST_SCREEN = 18  # Rows.


def find(lens: Lens, text: str) -> Matches | None:
    """None for an empty query."""
    if not (terms := query.parse(text)):
        return None
    items = search(lens, terms)
    return Matches(text.strip(), items, text.strip(), tuple(typos(lens.flat, text)))


class _BeforeSearch(NamedTuple):
    tree: TreeState
    matches: Matches | None


class Explorer:
    """Apart from the tree, its fields are replaced and never changed in place."""

    def __init__(self, program: Program, grouping: Grouping | None = "tree") -> None:
        """A `grouping` of None follows the program's size. A partial one opens on its error."""
        self.program, self.analysed = program, Analysed(program)
        self.flat, self.dead = self.analysed.flat, self.analysed.dead
        lens = Lens(self.flat, self.dead, attachments=attachments.records(program))
        self.sources = {found.kind: found for found in program.attachments}  # Of those records.
        grouping = grouping or first_grouping(
            program, 0 if program.failure else self.flat.equation_count
        )
        self.tree = Tree(self.analysed.outline(grouping), lens)
        self.tree.move_to(self._first_place())
        self.start = self.tree.state().cursor  # Where it has opened.
        self.filter: Matches | None = None
        self.slice: Matches | None = None
        self.matches: Matches | None = None
        self.matched_rows: Mask = b""
        self.selection: Selection | None = None
        self.unwrapped: dict[Value, int] = {}  # How many tracers have come off each variable.
        self.is_unwrapping = False
        self.history = History()
        self._before_search: _BeforeSearch | None = None
        if program.failure and self.outline.size and not program.read_from:
            self.tree.reveal(Row(self.outline.size - 1))
            for item in reversed(self.flat.suspects):
                self.go_to(item)

    def _first_place(self) -> int:
        """The layers of a model, if it has any on the first screen."""
        folds = map(self.outline.folds.get, self.tree.visible[:_FIRST_SCREEN])
        is_large = self.flat.equation_count > SMALL_PROGRAM
        repeats = (
            index
            for index, fold in enumerate(folds)
            if is_large and fold and fold.noun == "repeat" and fold.is_large_in(self.flat)
        )
        return next(repeats, 0)

    def copy(self) -> Explorer:
        twin = copy.copy(self)
        vars(twin).update(tree=self.tree.copy())
        return twin

    def adopt(self, other: Explorer) -> None:
        self.tree.adopt(other.tree)
        vars(self).update(vars(other), tree=self.tree)

    def prepare(self) -> None:
        """Build, while nobody waits, what drawing would otherwise build on first use."""
        if any(self.outline.folds[row].kind != "list" for row in self.outline.headings):
            self.lens.build_sizes()
        if self.outline.grouping != "tree":
            group_figures(self.lens)
        for overlay in overlays.active(self.lens):
            overlay.prepare(self.lens)

    # What it shows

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
    def listing(self) -> Listing:
        tree = self.tree
        return Listing(
            tree.lens,
            tree.outline,
            tree.shown,
            filter=self.filter.label if self.filter else "",
            slice=self.slice.label if self.slice else "",
            selection=self.selection,
            unwrapped=self.unwrapped,
            matches=self.matches.label if self.matches else None,
            matched_rows=self.matched_rows,
            cursor=tree.row,
            zoom=tree.zooms[-1] if tree.zooms else None,
        )

    @property
    def item(self) -> Item | None:
        row = self.tree.row
        return None if row is None else self.outline.item(row)

    @property
    def line(self) -> Frame | None:
        """If the cursor's row is a line of source."""
        fold = None if self.tree.row is None else self.outline.folds.get(self.tree.row)
        return fold.frame if fold else None

    @property
    def equation(self) -> Equation | None:
        """The equation that best stands for the cursor's row, whatever its kind."""
        if self.tree.row is None or not self.flat.equation_count:
            return None
        flat, item = self.flat, self.outline.items[self.tree.row]
        if (equation := flat.equation_at(item)) is not None:
            return equation
        site, value = flat.site_of_item(item), flat.value_at(item)
        if value is not None and (slot := next(flat.reading_slots(value), None)) is not None:
            return flat.readers[slot]
        if not site.equations:
            return site.holder
        return site.equations[-1 if value is None else 0]

    # Places

    def go_to(self, item: Item) -> None:
        if not self.lens.present[item]:
            raise user_error("DCE has removed that row. D brings it back.")
        self.tree.reveal(self.outline.row_of(item))

    def _here(self, page: Any) -> Bookmark:
        state, selected = self.tree.state(), self.selection.value if self.selection else None
        return Bookmark(state.cursor, state.zooms, selected, self.slice, page)

    @contextmanager
    def jumping(self, page: Any = None) -> Iterator[None]:
        """Record the place that is left, and the page that is open there, unless it is refused."""
        place = self._here(page)
        yield
        self.history = self.history.left(place)

    def travel(self, forward: bool, page: Any) -> Any:
        """Returns the page that was open at the place that it comes to."""
        place, self.history = self.history.travelled(forward, self._here(page))
        if place.slice is not self.slice:
            self.slice = place.slice
            self.apply_filters()
        if place.zooms != self.tree.state().zooms:
            self.tree.restore(self.tree.state()._replace(cursor=place.cursor, zooms=place.zooms))
        if place.cursor and self.lens.present[place.cursor.item]:
            self.tree.reveal(self.outline.row_at(place.cursor))
        self.select(place.selected)
        return place.page

    def zoom_in(self) -> None:
        row = self.tree.row
        if row is None or row not in self.outline.folds:
            raise user_error("Enter zooms into a body or a group, and this row has none.")
        if self.tree.shown.find(1, row + 1, self.outline.end(row)) < 0:
            raise user_error("Nothing inside it is shown.")
        self.tree.zoom_in(row)

    # What is hidden

    def apply_filters(
        self, dce: bool | None = None, records: Mapping[str, Any] | None = None
    ) -> None:
        """Look again through the filter and the slice."""
        cuts = [matches.items for matches in (self.filter, self.slice) if matches]
        only = masks.both(cuts[0], cuts[-1]) if cuts else None
        dce = self.lens.dce if dce is None else dce
        records = self.lens.attachments if records is None else records
        self.tree.look_through(Lens(self.flat, self.dead, dce, only, records))
        self._mark_again()

    def attach(self, attachment: Attachment) -> None:
        kind = attachment.kind
        self.sources = {**self.sources, kind: attachment}
        self.apply_filters(records={**self.lens.attachments, kind: attachments.unpack(attachment)})
        if kind in added_terms() and (self.filter or self.matches):  # Its words now count.
            self.filter = self.filter and find(self.lens, self.filter.query)
            if self.matches and self.matches.query:
                self.matches = find(self.lens, self.matches.query)
            self.apply_filters()

    def detach(self, kind: str) -> None:
        self.sources = {other: found for other, found in self.sources.items() if other != kind}
        self.apply_filters(records={k: r for k, r in self.lens.attachments.items() if k != kind})

    def toggle_dce(self) -> None:
        if self.program.failure:
            raise user_error("DCE is off: a partial program has no outputs to start from.")
        if not self.dead.known and self.program.read_from:
            raise user_error("DCE is for a jaxpr, and XLA has removed the dead code of its HLO.")
        if not self.dead.known:
            raise user_error("JAX gave no verdict on this program's dead code.")
        self.apply_filters(not self.lens.dce)

    def set_filter(self, text: str, dce: bool | None = None) -> None:
        self.filter = find(self.lens, text)
        if self.matches and self.matches.query == text.strip():
            self.matches = None  # Every row would be marked.
        self.apply_filters(dce)

    def slice_from(self, forward: bool) -> None:
        value, graph = self.select_or_default(), self.analysed.dependencies
        items, is_approximate = graph.forward(value) if forward else graph.backward(value)
        for output in self.flat.returned.get(value, ()):
            items[self.flat.item_of_output(output)] = 1
        name = self.flat.name(value)
        label = f"what depends on {name}" if forward else f"what {name} depends on"
        self.slice = Matches(f"{label} (approximate)" if is_approximate else label, items)
        self.apply_filters()

    def regroup(self) -> None:
        following = (GROUPINGS.index(self.outline.grouping) + 1) % len(GROUPINGS)
        outline, state = self.analysed.outline(GROUPINGS[following]), self.tree.state()
        fold = self.outline.folds.get(self.tree.row or Row(0))
        if fold and fold.kind == "group":
            # The cursor stays on a group that both groupings have.
            around = map(
                outline.folds.__getitem__, outline.ancestors(outline.row_of(fold.key.item))
            )
            same = (other.key for other in around if other.label == fold.label)
            state = state._replace(cursor=next(same, Key(fold.key.item)))
        self.rearrange(state, outline.grouping)

    def rearrange(self, state: TreeState, grouping: Grouping) -> None:
        self.tree.restore(state, self.analysed.outline(grouping))
        self._mark_again()

    def _mark_again(self) -> None:
        self.highlight(self.matches)
        if self.selection:
            self.selection = Selection(self.lens, self.outline, self.selection.value)

    def undo_one(self) -> bool:
        """Drop whatever hides or marks the most. Says whether there was anything."""
        if self.slice or self.filter:
            self.filter = self.filter if self.slice else None
            self.slice = None
            self.apply_filters()
        elif self.matches:
            self.highlight(None)
        elif self.selection:
            self.select(None)
            self.unwrapped = {}
        elif self.tree.zooms:
            with self.jumping():
                self.tree.zoom_out()
        else:
            return False
        return True

    # Matches

    def highlight(self, matches: Matches | None) -> None:
        self.matches = matches
        self.matched_rows = self.tree.rows_of(matches.items) if matches else b""

    def go_to_match(self, step: int) -> None:
        """A step of 0 may stay on the cursor's row."""
        if self.matches is None:
            raise user_error("Nothing has been searched for. / searches.")
        if (row := self._marked_row(self.matched_rows, 1, step)) is None:
            raise user_error(
                " ".join(self.matches.typos)
                or f"Nothing that is shown matches {self.matches.label}."
            )
        self.tree.reveal(row)

    def _marked_row(self, rows: Mask, mark: int, step: int, is_by_line: bool = False) -> Row | None:
        """So many marks on from the cursor, going round at either end."""
        if not (total := rows.count(mark)):
            return None
        row: int = self.tree.row or 0
        if is_by_line and step > 0:
            row = self.outline.end(Row(row)) - 1
        if step == 0:
            row, step = row - 1, 1
        for _ in range((abs(step) - 1) % total + 1):
            near = rows.find(mark, row + 1) if step > 0 else rows.rfind(mark, 0, row)
            row = near if near >= 0 else (rows.find(mark) if step > 0 else rows.rfind(mark))
        return Row(row)

    def preview_search(self, text: str) -> bool:
        """Show its first match from where the search began. Says whether it found none."""
        matches, before = find(self.lens, text), self._before_search
        self.cancel_search()
        self._before_search = before or _BeforeSearch(self.tree.state(), self.matches)
        if matches is None:
            return False
        self.highlight(matches)
        if 1 in self.matched_rows:
            self.go_to_match(0)
        return 1 not in self.matched_rows

    def cancel_search(self) -> None:
        before, self._before_search = self._before_search, None
        if before and self.tree.state() != before.tree:
            self.tree.restore(before.tree)
        if before:
            self.highlight(before.matches)

    def end_search(self, text: str) -> None:
        """An empty text searches for the last one again."""
        previewed = self.matches if self._before_search else None
        self.cancel_search()
        is_known = previewed is not None and previewed.query == text.strip() != ""
        self.highlight((previewed if is_known else find(self.lens, text)) or self.matches)
        with self.jumping():
            self.go_to_match(0 if text.strip() else 1)

    # Variables

    def select(self, value: Value | None, is_unwrapping: bool = False) -> None:
        self.selection = None if value is None else Selection(self.lens, self.outline, value)
        self.is_unwrapping = is_unwrapping

    def variables(self) -> list[Value]:
        if self.item is not None:
            return self.notation.variables(self.item)
        fold = None if self.tree.row is None else self.outline.folds[self.tree.row]
        return variables_of(self.lens, *fold.equations) if fold and fold.kind == "group" else []

    @property
    def variable(self) -> Value | None:
        """The selected variable, or else the first on the cursor's row."""
        return self.selection.value if self.selection else next(iter(self.variables()), None)

    def select_or_default(self) -> Value:
        if (value := self.variable) is None:
            raise user_error("This row has no variable.")
        if self.selection is None:
            self.select(value)
        return value

    def step_selection(self, step: int) -> None:
        if not (variables := self.variables()):
            raise user_error("This row has no variable.")
        here = -1 if step > 0 else 0
        if self.selection and self.selection.value in variables:
            here = variables.index(self.selection.value)
        self.select(variables[(here + step) % len(variables)])

    def go_to_definition(self) -> None:
        value = self.select_or_default()
        if (item := self.flat.definition(value)) is None:
            raise user_error(f"Nothing defines {self.flat.name(value)}: this jaxpr is corrupt.")
        if self._reads_lines and self.lens.present[item]:
            self._go_to_line_of(self.outline.row_of(item))
        else:
            self.go_to(item)

    @property
    def _reads_lines(self) -> bool:
        """Someone who is on a folded line or group is taken to lines, and not to equations."""
        row = self.tree.row
        fold = None if row is None else self.outline.folds.get(row)
        return (
            row is not None and bool(fold and fold.kind == "group") and not self.tree.is_open(row)
        )

    def _go_to_line_of(self, row: Row) -> None:
        line = self.outline.line_around(row)
        is_folded = line is not None and not self.tree.is_open(line) and self.tree.shown[row]
        self.tree.reveal(line if line is not None and is_folded else row)

    def go_to_use(self, step: int) -> None:
        value = self.select_or_default()
        assert self.selection is not None
        is_on_line = self._reads_lines and self.line is not None
        if (row := self._marked_row(self.selection.marks, USE, step, is_on_line)) is None:
            raise user_error(f"{self.flat.name(value)} is never used.")
        if self._reads_lines:
            self._go_to_line_of(row)
        else:
            self.tree.reveal(row)

    def origins(self) -> list[flow.ValueSource]:
        found = flow.origins(self.flat, self.select_or_default())
        return [origin for origin in found if self.lens.present[origin.item]]

    def unwrap(self, step: int) -> None:
        value = self.select_or_default()
        name, stack = self.flat.name(value), layers(self.flat, value)
        self.is_unwrapping = True
        if not stack:
            cause = read_files.without_tracers(self.program)
            raise user_error(cause or f"No tracer was recorded for {name}.")
        depth = self.unwrapped.get(value, 0) + step
        self.unwrapped = {**self.unwrapped, value: max(0, min(depth, len(stack) - 1))}
        if depth >= len(stack):
            advice = "T wraps it again." if stack[1:] else "No other was recorded."
            raise user_error(f"{stack[-1].type} is the innermost tracer of {name}. {advice}")
