"""Every row that the tree can show under one grouping, as flat columns in reading order."""

from __future__ import annotations

import os
import re
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from itertools import compress, count, groupby
from typing import Literal, NamedTuple, cast

from jaxpr_tui.analysis import groups
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.groups import Grouping
from jaxpr_tui.analysis.numbers import Equation, Item, Row
from jaxpr_tui.program.model import column
from jaxpr_tui.program.nesting import Descent, descend

NO_ROW = Row(-1)
_SHORT_LIST = 6
_MANY_ROWS = 16
_SMALL_BODY = 12  # Groups would outnumber its equations.
_DEEPEST_PATH = 20
_PATH_PART = re.compile(r"\[[^\]]*\]|\.?[^.\[]+|.", re.DOTALL)


class Key(NamedTuple):
    """Names a row under any grouping. A fold without an item of its own has its first one."""

    item: Item
    tag: str = ""


@dataclass(slots=True)
class Fold:
    """A row that has rows inside it."""

    kind: Literal["holder", "body", "group", "list"]
    key: Key
    label: str
    depth: int
    contents: range  # The equations inside it, or the items of a list.
    noun: str = ""  # What a list holds, or the kind of a group.
    has_groups: bool = False
    end: int = 0  # One past its last row.

    @property
    def equations(self) -> tuple[Equation, Equation]:
        """The first inside it, and one past the last. Not for a list."""
        return Equation(Item(self.contents.start)), Equation(Item(self.contents.stop))


def _parts(paths: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [tuple(_PATH_PART.findall(path)[:_DEEPEST_PATH]) for path in paths]


class Outline:
    """Each row has an item and a parent, which is -1 at the top. It never changes once built."""

    def __init__(self, flat: Flat, grouping: Grouping) -> None:
        self.flat, self.grouping = flat, grouping
        self.items = cast("MutableSequence[Item]", column())
        self.parents = cast("MutableSequence[Row]", column())
        self.folds: dict[Row, Fold] = {}  # By row, in reading order.
        self._equation_rows = cast("MutableSequence[Row]", column())
        self._other_rows: dict[Item, Row] = {}
        self._path_parts: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        self._runs: dict[int, list[tuple[groups.Path, int]]] = {}
        descend(self._add_site(flat.top, NO_ROW))
        self.size = len(self.items)
        self.headings = [row for row, fold in self.folds.items() if fold.kind != "holder"]
        self._heading_rows = {self.folds[row].key: row for row in self.headings}

    def row_of(self, item: Item) -> Row:
        equation = self.flat.equation_at(item)
        return self._other_rows[item] if equation is None else self._equation_rows[equation]

    def row_at(self, key: Key) -> Row:
        return self._heading_rows[key] if key in self._heading_rows else self.row_of(key.item)

    def key(self, row: Row) -> Key:
        return self.folds[row].key if row in self.folds else Key(self.items[row])

    def item(self, row: Row) -> Item | None:
        """None for a heading."""
        return None if self.key(row).tag else self.items[row]

    def end(self, row: Row) -> int:
        return self.folds[row].end if row in self.folds else row + 1

    def depth(self, row: Row) -> int:
        parent = self.parents[row]
        return self.folds[parent].depth + 1 if parent >= 0 else 0

    def ancestors(self, row: Row) -> list[Row]:
        """Innermost first."""
        rows = []
        while (row := self.parents[row]) >= 0:
            rows.append(row)
        return rows

    def _open(self, parent: Row, fold: Fold) -> Row:
        row = Row(len(self.items))
        self.items.append(fold.key.item)
        self.parents.append(parent)
        fold.depth = self.depth(row)
        self.folds[row] = fold
        if fold.kind == "group" and parent >= 0:
            self.folds[parent].has_groups = True
        return row

    def _close(self, row: Row) -> None:
        fold = self.folds[row]
        fold.end = len(self.items)
        if fold.kind != "list":
            fold.contents = range(fold.contents.start, len(self._equation_rows))

    def _add_site(self, site: Site, parent: Row) -> Descent:
        flat, body = self.flat, site.body
        first = flat.item_of_value(site.first_value)
        inputs = Item(first + len(body.const_previews))
        self._add_list(parent, "const", first, ("",) * len(body.const_previews))
        paths = body.input_names
        if site.call and site.call.roles:
            roles = site.call.roles[len(body.const_previews) :]
            paths = tuple(name or role for name, role in zip(paths, roles, strict=True))
        self._add_list(parent, "input", inputs, paths)
        entered: list[Row] = []  # The rows of the groups around the last equation.
        previous: groups.Path = ()
        done = 0
        for path, length in self._runs_of(site):
            equations = site.equations[done : done + length]
            done += length
            while entered and previous[: len(entered)] != path[: len(entered)]:
                self._close(entered.pop())
            previous = path
            for group in path[len(entered) :]:
                key = Key(equations[0], f"{self.grouping} {len(entered)}")
                fold = Fold("group", key, group.label, 0, range(key.item, 0), group.kind)
                entered.append(self._open(entered[-1] if entered else parent, fold))
            yield from self._add_equations(equations, entered[-1] if entered else parent)
        for row in entered:
            self._close(row)
        first_output = flat.item_of_output(site.first_output)
        self._add_list(parent, "output", first_output, body.output_names)

    def _runs_of(self, site: Site) -> list[tuple[groups.Path, int]]:
        if site.call and len(site.equations) <= _SMALL_BODY:
            return [((), len(site.equations))]
        if site.body_number not in self._runs:
            runs = groups.runs(self.flat.program, site.body, self.grouping)
            self._runs[site.body_number] = list(runs)
        return self._runs[site.body_number]

    def _add_equations(self, equations: Sequence[Equation], parent: Row) -> Descent:
        held, done = self.flat.bodies_of, 0
        for index in compress(count(), map(held.__contains__, paced(equations))):
            self._add_plain(equations[done:index], parent)
            done, holder = index + 1, equations[index]
            self._equation_rows.append(Row(len(self.items)))
            row = self._open(parent, Fold("holder", Key(holder), "", 0, range(holder + 1, 0)))
            for position, site in enumerate(held[holder]):
                label = site.call.label if site.call else ""
                if len(held[holder]) == 1:
                    self.folds[row].label = label
                    yield self._add_site(site, row)
                else:
                    key = Key(holder, f"body {position}")
                    heading = self._open(row, Fold("body", key, label, 0, range(site.start, 0)))
                    yield self._add_site(site, heading)
                    self._close(heading)
            self._close(row)
        self._add_plain(equations[done:], parent)

    def _add_plain(self, equations: Sequence[Equation], parent: Row) -> None:
        rows = range(len(self.items), len(self.items) + len(equations))
        self._equation_rows.extend(paced(cast("Sequence[Row]", rows)))
        self.items.extend(paced(equations))
        self.parents.extend(cast("Sequence[Row]", column([parent]) * len(equations)))

    def _add_list(self, parent: Row, noun: str, first: Item, paths: tuple[str, ...]) -> None:
        if len(paths) <= _SHORT_LIST:
            self._add_members(parent, range(first, first + len(paths)))
            return
        if paths not in self._path_parts:  # A body has the same ones at each of its call sites.
            self._path_parts[paths] = _parts(paths)
        parts = self._path_parts[paths]
        rows = len(list(groupby(path[:1] or index for index, path in enumerate(parts))))
        if rows > _MANY_ROWS or not any(parts):
            self._add_branch(parent, noun, first, parts)
        else:
            self._add_children(parent, noun, first, parts, 0)

    def _add_branch(
        self, parent: Row, noun: str, first: Item, parts: list[tuple[str, ...]]
    ) -> None:
        shared = os.path.commonprefix(parts)
        key, contents = Key(first, f"list {len(shared)}"), range(first, first + len(parts))
        row = self._open(parent, Fold("list", key, "".join(shared), 0, contents, noun))
        if len(parts) <= _SHORT_LIST:
            self._add_members(row, contents)
        else:
            self._add_children(row, noun, first, parts, len(shared))
        self._close(row)

    def _add_children(
        self, parent: Row, noun: str, first: Item, parts: list[tuple[str, ...]], level: int
    ) -> None:
        for part, run in groupby(parts, lambda path: path[level : level + 1]):
            members = list(run)
            if part and len(members) > 1:
                self._add_branch(parent, noun, first, members)
            else:
                self._add_members(parent, range(first, first + len(members)))
            first = Item(first + len(members))

    def _add_members(self, parent: Row, items: range) -> None:
        for item in map(Item, items):
            self._other_rows[item] = Row(len(self.items))
            self.items.append(item)
            self.parents.append(parent)
