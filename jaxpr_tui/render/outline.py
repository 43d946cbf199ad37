"""Every row that the tree can show under one grouping, as flat columns in reading order."""

from __future__ import annotations

import heapq
import os
import re
from collections.abc import Iterator, MutableSequence, Sequence
from dataclasses import dataclass
from itertools import compress, count, groupby, islice
from typing import Literal, NamedTuple, cast

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.flat import Flat, Site
from jaxpr_tui.analysis.groups import Grouper, Grouping
from jaxpr_tui.analysis.libraries import followed_files
from jaxpr_tui.analysis.numbers import Equation, Item, Row
from jaxpr_tui.analysis.repeats import Group
from jaxpr_tui.program.model import Frame, column
from jaxpr_tui.program.nesting import Descent, descend

NO_ROW = Row(-1)
_SHORT_LIST = 6
_MANY_ROWS = 16
_SCREENFUL = 30
_FORWARD_COUNTS = 10  # Times as much as the rest, since that pass is the model as it was written.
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
    has_groups: bool = False  # Or a large body, which is as much a part of an outline.
    end: int = 0  # One past its last row.
    parts: Sequence[tuple[Equation, Equation]] = ()  # The equations of each member of a repeat.
    frame: Frame | None = None  # For a group that is one line of source.

    def is_large_in(self, flat: Flat) -> bool:
        return 10 * len(self.contents) > flat.equation_count

    @property
    def equations(self) -> tuple[Equation, Equation]:
        """The first inside it, and one past the last. Not for a list."""
        return Equation(Item(self.contents.start)), Equation(Item(self.contents.stop))


def _parts(paths: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [tuple(_PATH_PART.findall(path)[:_DEEPEST_PATH]) for path in paths]


def _span_of(site: Site, group: Group) -> tuple[Equation, Equation]:
    is_last = group.end == len(site.equations)
    return site.equations[group.start], site.end if is_last else site.equations[group.end]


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
        self._groups: dict[int, list[Group]] = {}
        self._grouper = None
        if grouping != "tree":
            self._grouper = Grouper(flat.program, grouping, followed_files(flat))
        descend(self._add_site(flat.top, NO_ROW))
        self._groups.clear()
        self.size = len(self.items)
        self.first_open = _first_open(self) if self._grouper else set()
        self.headings = [row for row, fold in self.folds.items() if fold.kind != "holder"]
        self._heading_rows = {self.folds[row].key: row for row in self.headings}

    def children(self, row: Row) -> Iterator[Row]:
        """Of the top level, for `NO_ROW`."""
        inside, end = row + 1, self.size if row == NO_ROW else self.end(row)
        while inside < end:
            yield Row(inside)
            inside = self.end(Row(inside))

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

    def line_around(self, row: Row) -> Row | None:
        """The outermost row of a source line that holds this one, within its own body."""
        found = None
        for ancestor in self.ancestors(row):
            if (fold := self.folds[ancestor]).kind in ("holder", "body") and found is not None:
                break
            found = ancestor if fold.frame else found
        return found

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
        self._add_list(parent, "const", first, body.const_names or ("",) * len(body.const_previews))
        paths = body.input_names
        if site.call and site.call.roles:
            roles = site.call.roles[len(body.const_previews) :]
            paths = tuple(name or role for name, role in zip(paths, roles, strict=True))
        self._add_list(parent, "input", inputs, paths)
        whole = Group("", "pass", 0, len(site.equations), self._groups_of(site))
        yield self._add_contents(site, whole, parent, 0)
        first_output = flat.item_of_output(site.first_output)
        self._add_list(parent, "output", first_output, body.output_names)

    def _groups_of(self, site: Site) -> list[Group]:
        if self._grouper is None:
            return []
        if site.body_number not in self._groups:
            self._groups[site.body_number] = self._grouper.groups_of(site.body, bool(site.call))
        return self._groups[site.body_number]

    def _add_contents(self, site: Site, group: Group, parent: Row, level: int) -> Descent:
        done = group.start
        for child in group.children:
            if done < child.start:
                yield from self._add_equations(site.equations[done : child.start], parent)
            key = Key(site.equations[child.start], f"{self.grouping} {level}")
            fold = Fold("group", key, child.label, 0, range(key.item, 0), child.kind)
            row, fold.frame = self._open(parent, fold), child.frame
            if child.kind == "repeat":
                fold.parts = [_span_of(site, member) for member in child.children]
            yield self._add_contents(site, child, row, level + 1)
            self._close(row)
            done = child.end
        yield from self._add_equations(site.equations[done : group.end], parent)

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
                    self.folds[row].has_groups |= self.folds[heading].has_groups
            self._close(row)
            if parent >= 0 and self.folds[row].is_large_in(self.flat):
                self.folds[parent].has_groups = True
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


def _first_open(outline: Outline) -> set[Row]:
    """The large folds whose parts fit on one screen together, beginning with the largest."""
    flat, opened, shown = outline.flat, set[Row](), 0
    candidates: list[tuple[float, Row]] = [(0, NO_ROW)]
    while candidates:
        row = heapq.heappop(candidates)[1]
        children = list(islice(outline.children(row), 2 * _SCREENFUL))
        is_all = row == NO_ROW or len(outline.folds[row].contents) > 0.9 * flat.equation_count
        is_first = len(opened) == 1 and len(children) < 2 * _SCREENFUL
        if shown + len(children) > _SCREENFUL and not (is_all or is_first):
            continue
        opened.add(row)
        shown += len(children)
        for child in filter(outline.folds.__contains__, children):
            fold = outline.folds[child]
            if fold.has_groups and fold.noun != "repeat" and fold.is_large_in(flat):
                scope = flat.provenance.scopes[flat.scopes[fold.equations[1] - 1]]
                weight = _FORWARD_COUNTS if scope.is_forward else 1
                heapq.heappush(candidates, (-weight * len(fold.contents), child))
    return opened
