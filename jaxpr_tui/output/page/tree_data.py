"""The tree's rows and details, as the tables that page.js reads.

Equal spans and equal blocks of lines are stored once, which keeps a large page quick to open.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from itertools import accumulate
from typing import Any

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.group_figures import variables_of
from jaxpr_tui.analysis.names import input_path, python_names
from jaxpr_tui.analysis.numbers import Atom, Item, Row, as_value
from jaxpr_tui.program.table import Table
from jaxpr_tui.program.text import escape_controls
from jaxpr_tui.render import detail_parts, group_columns, overlays, tracer_boxes
from jaxpr_tui.render.folding import starts_open
from jaxpr_tui.render.highlighting import highlight
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.render.notation import UNLIMITED, layers
from jaxpr_tui.render.rows import Rows
from jaxpr_tui.render.spans import Line, Span

_ROW_WIDTH, _PANE_WIDTH = 110, 44
_NONE = -1
_ITEM, _HEADING, _LINE = range(3)  # The kinds of row.


class TreeData:
    """`listing` has its dead code. Where DCE changes a row, that row has a second form."""

    def __init__(self, listing: Listing) -> None:
        self._listing, self._flat, self._outline = listing, listing.lens.flat, listing.outline
        self._before = list(accumulate(listing.shown, initial=0))  # Rows shown before each.
        self._texts: Table[str] = Table()
        self._roles: Table[str] = Table()
        self._spans: Table[tuple[int, int, int]] = Table()
        self._blocks: Table[tuple[tuple[int, ...], ...]] = Table({(): 0})
        self._atoms: Table[Atom] = Table()

    def number_of(self, item: Item) -> int | None:
        """Among the page's rows. None if the filter hides it."""
        return self.number_of_row(self._outline.row_of(item))

    def number_of_row(self, row: Row) -> int | None:
        return self._before[row] if any(self._listing.shown[row : row + 1]) else None

    def data(self) -> dict[str, Any]:
        whole, outline, lens = self._listing, self._outline, self._listing.lens
        pruned = whole.through(lens.with_dce(True))
        writers, shown_count = [Rows(it, 0, highlight) for it in (whole, pruned)], lens.count()
        rows, second_forms = [], {}
        blocks = _Blocks(self, whole)
        for number, row in enumerate(map(Row, masks.members(whole.shown))):
            form, fold = self._form(whole, writers[0], row, blocks), outline.folds.get(row)
            item = outline.item(row)
            equation = None if item is None else self._flat.equation_at(item)
            end = self._before[fold.end] if fold else 0
            is_open = bool(fold and starts_open(outline, lens, row, shown_count))
            label = _NONE if equation is None else equation
            kind = _ITEM if item is not None else _LINE if fold and fold.frame else _HEADING
            place = [outline.depth(row), label, kind, end, int(is_open), pruned.shown[row]]
            rows.append([*place, *form])
            may_differ = fold or equation is None or equation in lens.dead.operations
            if may_differ and pruned.shown[row] and pruned.lens.dce:
                second = self._form(pruned, writers[1], row, blocks)
                if second != form:
                    second_forms[number] = second
        atoms = [self._atom(atom, blocks) for atom in list(self._atoms)]
        return {
            "rows": rows,
            "pruned": second_forms,
            "atoms": atoms,
            "blocks": list(self._blocks),
            "spans": [number for span in self._spans for number in span],
            "texts": list(self._texts),
            "roles": list(self._roles),
        }

    def line(self, line: Line) -> tuple[int, ...]:
        return tuple([self._span(span) for span in line if span.text])

    def block(self, lines: Iterable[Line]) -> int:
        return self._blocks[tuple(map(self.line, lines))]

    def _span(self, span: Span) -> int:
        is_variable = span.click is not None and span.click[0] == "select"
        atom = self._atoms[Atom(int(span.click[1]))] if span.click and is_variable else _NONE
        return self._spans[self._texts[escape_controls(span.text)], self._roles[span.role], atom]

    def _form(self, listing: Listing, writer: Rows, row: Row, blocks: _Blocks) -> list[Any]:
        """Its two halves, what it defines and reads, and the blocks of its details."""
        flat, lens, item = self._flat, listing.lens, self._outline.item(row)
        defines: Iterable[Atom] = ()
        reads: Iterable[Atom] = ()
        details, fold = [], self._outline.folds.get(row)
        if fold and fold.kind == "group":
            named = variables_of(lens, *fold.equations)
            defines, reads = named[:1], named[1:] if fold.frame else ()
            figures = [[Span(it)] for it in group_columns.sentences(lens, fold)]
            details.append(self.block(figures))
        if item is not None:
            if (equation := flat.equation_at(item)) is not None:
                defines, reads = lens.results(equation), lens.operands(equation)
                operation = lens.dead.operations.get(equation) if lens.dce else None
                details.append(
                    blocks.params(flat.operations[equation] if operation is None else operation)
                )
                details.append(blocks.source(flat.stacks[equation], flat.scopes[equation]))
            elif (value := flat.value_at(item)) is not None:
                defines = [value]
            elif (output := flat.output_at(item)) is not None:
                reads = [flat.outputs[output]]
            for overlay in overlays.active(lens):
                if lines := overlay.section(lens, item, _PANE_WIDTH):
                    details.append(self.block([[Span(overlay.title(lens), "heading")], *lines]))
        atoms = ([self._atoms[atom] for atom in side] for side in (defines, reads))
        return [*map(self.line, writer.halves(row, _ROW_WIDTH)), *atoms, details]

    def _atom(self, atom: Atom, blocks: _Blocks) -> list[int]:
        """Its letter, its user's name, the blocks of its type and tracers, and its hidden uses."""
        flat, value = self._flat, as_value(atom)
        letter, kind = self._texts[escape_controls(flat.name(atom))], blocks.type(flat.aval(atom))
        if value is None:
            return [letter, _NONE, kind, 0, 0]
        lens = self._listing.lens
        readers = {use.item for use in lens.uses(value)} if lens.is_narrowed else ()
        called = input_path(flat, value) or ", ".join(python_names(flat, value))
        return [
            letter,
            self._texts[escape_controls(called)],
            kind,
            blocks.tracers(layers(flat, value)),
            sum(1 for item in readers if not lens.shown[item]),
        ]


class _Blocks:
    """The number of each block of details, which is written once."""

    def __init__(self, data: TreeData, listing: Listing) -> None:
        flat, block = listing.lens.flat, data.block
        self.params = cache(
            lambda number: block(detail_parts.operation(flat.program.operations[number]))
        )
        self.type = cache(lambda aval: block([detail_parts.type_line(aval)]))
        self.tracers = cache(lambda stack: block(tracer_boxes.peeled(stack, _PANE_WIDTH)))
        self.source = cache(
            lambda stack, scope: block(
                detail_parts.source(flat, flat.provenance.frame(stack), scope, highlight, UNLIMITED)
            )
        )
