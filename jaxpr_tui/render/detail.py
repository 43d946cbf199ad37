"""All that is known about a row and a variable. A long list is written only where it is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.devices import devices
from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.group_figures import last_result
from jaxpr_tui.analysis.names import input_path, python_names
from jaxpr_tui.analysis.numbers import Atom, Equation, Item, Output, Slot, Value, as_value
from jaxpr_tui.program import read_files
from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.model import Frame, Param
from jaxpr_tui.program.text import counted, size_text
from jaxpr_tui.render import detail_parts, group_columns, overlays, tracer_boxes
from jaxpr_tui.render.listing import Listing
from jaxpr_tui.render.notation import Notation, layers
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.param_defaults import is_default
from jaxpr_tui.render.rows import MARKS, input_notes
from jaxpr_tui.render.selection import DEFINITION, USE, Selection
from jaxpr_tui.render.spans import DOT, SPACE, Highlighter, Line, Span, cut, rule, wrap

_INLINE = 8  # A longer list goes to the end of the pane, so that it hides nothing else.
_NO_TRACERS = "None was recorded: the variable was captured, cached, or made by JAX from another."
_NO_PREVIEW = f"kept only for a known array of at most {MAX_PREVIEW_ELEMENTS} elements"


class DetailLine(NamedTuple):
    spans: Line
    kind: Literal["text", "title", "box"] = "text"


class Style(NamedTuple):
    highlight: Highlighter
    width: int
    edge: str  # The role of the rules.
    is_roomy: bool  # Whether a blank line goes before each title.
    shows_defaults: bool = False  # Of params.


class Detail:
    """A sequence of entries, each of one or more lines. `variable` is whose tracers are shown."""

    def __init__(
        self, listing: Listing, variable: Value | None, is_unwrapping: bool, style: Style
    ) -> None:
        self._listing, self._lens, self._flat = listing, listing.lens, listing.lens.flat
        self._notation = Notation(listing.lens, listing.selection, listing.unwrapped)
        self._variable, self._style, self._width = variable, style, style.width
        self._head: list[DetailLine] = []
        # The title of each long list, and its lines. Not a bound method, which would be a cycle.
        self._lists: list[tuple[str, int, Callable[[Detail, int], Iterable[Line]]]] = []
        if is_unwrapping:
            self._tracers(is_asked=True)
        if listing.selection:
            self._selection(listing.selection)
        self._cursor()
        is_on_item = listing.cursor is not None and listing.outline.item(listing.cursor) is not None
        if not is_unwrapping and (is_on_item or listing.selection):
            self._tracers(is_asked=False)
        self.size = len(self._head) + sum(1 + length for _, length, _ in self._lists)

    def entry(self, index: int) -> list[DetailLine]:
        if index < len(self._head):
            return [self._head[index]]
        index -= len(self._head)
        for title, length, entry in self._lists:
            if index == 0:
                return self._title_lines([Span(title, "heading")])
            if index <= length:
                return list(map(DetailLine, entry(self, index - 1)))
            index -= 1 + length
        raise IndexError(index)

    # Writing

    def _title_lines(self, parts: Line) -> list[DetailLine]:
        title = DetailLine(rule(parts, self._width, self._style.edge), "title")
        return [DetailLine([]), title] if self._style.is_roomy and self._head else [title]

    def _title(self, *parts: Span) -> None:
        self._head += self._title_lines(list(parts))

    def _add(self, lines: Iterable[Line]) -> None:
        self._head += map(DetailLine, lines)

    def _field(self, label: str, *value: Span) -> None:
        self._add(detail_parts.field(label, list(value), self._width))

    def _remark(self, text: str, role: str = "dim") -> None:
        self._add(wrap([Span(text, role)], self._width))

    def _list(
        self, title: str, length: int, entry: Callable[[Detail, int], Iterable[Line]]
    ) -> None:
        if length > _INLINE:
            self._lists.append((title, length, entry))
            self._remark(f"{title}: listed below")
            return
        for index in range(length):
            self._add(entry(self, index))

    def _type(self, atom: Atom) -> Line:
        return detail_parts.type_line(self._flat.aval(atom))

    # The selection

    def _selection(self, selection: Selection) -> None:
        value, flat = selection.value, self._flat
        uses = Span(f" · {counted(selection.use_count, 'use')}", "dim")
        self._title(self._notation.name(value, "definition"), uses)
        self._add(wrap(self._type(value), self._width, 2))
        if called := python_names(flat, value):
            self._field("in Python", Span(", then ".join(called), "path"))
        for overlay in overlays.active(self._lens):
            self._add(overlay.section(self._lens, flat.item_of_value(value), self._width))
        if not selection.is_present:
            self._remark("DCE has removed it.", "warning")
        if selection.definition is not None:
            self._add([self._link(DEFINITION, selection.definition, "")])
        if flat.is_binder(value):
            self._feeders(value)
        for output in flow.yielding_outputs(flat, value):
            call = flat.site_of_output(output).call
            label = Span(f" in {call.label}" if call else "", "dim")
            self._field("  from", self._notation.name(flat.outputs[output]), label)
        self._list(
            f"uses of {flat.name(value)}",
            len(selection.uses),
            lambda detail, index: [detail._use(*selection.uses[index])],
        )

    def _use(self, item: Item, positions: Sequence[int]) -> Line:
        noun = "output" if self._flat.equation_at(item) is None else "operand"
        noun += "s" if len(positions) > 1 else ""
        numbers = ", ".join(map(str, positions[:_INLINE]))
        return self._link(USE, item, f"{noun} {numbers}{'…' if positions[_INLINE:] else ''}")

    def _link(self, mark: int, item: Item, position: str) -> Line:
        flat = self._flat
        line = [MARKS[mark], Span(" defined " if mark == DEFINITION else " used    ", "dim")]
        if (equation := flat.equation_at(item)) is not None:
            primitive = flat.operation(equation).primitive
            line += [Span(f"{equation} ", "dim"), Span(primitive, "primitive")]
        elif (value := flat.value_at(item)) is not None:
            is_input = value in flat.site_of_value(value).inputs
            line.append(Span("input " if is_input else "const", "keyword"))
            line.append(Span(flat.path(value) or flow.role(flat, value), "path"))
        else:
            line.append(Span("returned", "keyword"))
        if position:
            line.append(Span(f", {position}", "dim"))
        return [span._replace(click=("go", item)) for span in cut(line, self._width)]

    def _feeders(self, binder: Value) -> None:
        flat, (_, later) = self._flat, self._notation.feeders(binder)
        for slot in flow.feeding_slots(flat, binder):
            holder = flat.readers[slot]
            slots = self._lens.slots(holder)
            position = f"operand {slots.index(slot)}" if slot in slots else "a pruned operand"
            where = Span(f", {position} of {flat.operation(holder).primitive}", "dim")
            name = self._notation.name(flat.operands[slot], "echo")
            self._field("  first" if later else "  fed by", name, where)
        for atom in later:
            value, by = as_value(atom), ""
            if value is not None and flat.definers[value] >= 0:
                by = f", from {flat.operation(flat.definers[value]).primitive}"
            name = self._notation.name(atom, "echo")
            self._field("  then", name, Span(f"{by}, in later iterations", "dim"))
        call = flat.site_of_value(binder).call
        if call and call.kind == "unlinked":
            self._remark("What feeds it is not known.")

    def _tracers(self, is_asked: bool) -> None:
        if (value := self._variable) is None:
            return
        stack, depth = layers(self._flat, value), self._listing.unwrapped.get(value, 0)
        if len(stack) < 2 and not is_asked:
            return
        count = Span(f" · {depth + 1} of {len(stack)}" if stack else "", "dim")
        self._title(Span(f"tracers of {self._flat.name(value)}", "heading"), count)
        if not stack:
            self._remark(read_files.without_tracers(self._flat.program) or _NO_TRACERS)
            return
        self._add(tracer_boxes.peeled(stack[:depth], self._width))
        self._head += (
            DetailLine(line, "box") for line in tracer_boxes.boxes(stack[depth:], self._width)
        )
        if is_asked:
            self._add(tracer_boxes.explanation(stack[: depth + 1], self._width))

    # The cursor's row

    def _cursor(self) -> None:
        row, outline, flat = self._listing.cursor, self._listing.outline, self._flat
        if row is None:
            return
        if (item := outline.item(row)) is None:
            self._heading(outline.folds[row])
            return
        selection = self._listing.selection
        for overlay in overlays.active(self._lens):
            is_above = selection is not None and flat.item_of_value(selection.value) == item
            if not is_above and (lines := overlay.section(self._lens, item, self._width)):
                self._title(Span(overlay.title(self._lens), "heading"))
                self._add(lines)
        if (equation := flat.equation_at(item)) is not None:
            self._equation(equation)
        elif (value := flat.value_at(item)) is not None:
            self._binder(value)
        elif (output := flat.output_at(item)) is not None:
            self._output(output)

    def _equation(self, equation: Equation) -> None:
        operation = self._lens.operation(equation)
        self._title(Span(operation.primitive, "primitive"), Span(f" · equation {equation}", "dim"))
        if not self._lens.dead.live[equation]:
            self._remark("Dead: no output or effect needs it.", "warning")
        if operation.effects:
            self._field("effects", Span(", ".join(operation.effects), "warning"))
        for site in self._flat.bodies_of.get(equation, ()):
            self._roles(site)
        self._params(operation.params)
        results, slots = self._lens.results(equation), self._lens.slots(equation)
        self._list(
            counted(len(results), "result"), len(results), lambda d, i: d._result(results[i])
        )
        self._list(counted(len(slots), "operand"), len(slots), lambda d, i: d._operand(slots[i]))
        self._source(equation)

    def _params(self, params: Sequence[Param]) -> None:
        folded = [] if self._style.shows_defaults else list(filter(is_default, params))
        self._add(detail_parts.params([it for it in params if it not in folded], self._width))
        if folded:
            self._remark(f"{counted(len(folded), 'default param')}: Tab shows")

    def _roles(self, site: Site) -> None:
        if site.call is None or not site.call.roles:
            return
        roles, first = site.call.roles, site.first_value
        present = Counter(roles[value - first] for value in self._lens.values(site.inputs))
        if counts := [f"{number} {role}" for role, number in present.items() if role]:
            self._field(f"{site.call.label} takes", Span(" · ".join(counts)))

    def _result(self, value: Value) -> Iterator[Line]:
        name = self._notation.name(value, "definition")
        line = [Span("out ", "keyword"), name, SPACE, *self._type(value)]
        if called := python_names(self._flat, value):
            line += [DOT, Span(", ".join(called), "path")]
        return wrap(line, self._width, 4)

    def _operand(self, slot: Slot) -> Iterator[Line]:
        flat, atom = self._flat, self._flat.operands[slot]
        line = [Span("in  ", "keyword"), self._notation.name(atom), SPACE, *self._type(atom)]
        binders = flow.fed_binders(flat, slot)
        if binders and (role := flow.role(flat, binders[-1])):
            line += [DOT, Span(role, "param")]
        value = as_value(atom)
        if value is not None and (
            name := input_path(flat, value) or "".join(python_names(flat, value)[-1:])
        ):
            line += [DOT, Span(name, "path")]
        return wrap(line, self._width, 4)

    def _source(self, equation: Equation, line: Frame | None = None) -> None:
        flat = self._flat
        whole_line = line and line._replace(column=0, end_line=line.line, end_column=0)
        place = whole_line or flat.provenance.frame(flat.stacks[equation]), flat.scopes[equation]
        title, *lines = detail_parts.source(flat, *place, self._style.highlight, self._width)
        self._title(*title)
        self._add(lines)

    def _binder(self, value: Value) -> None:
        flat, site = self._flat, self._flat.site_of_value(value)
        kind = f"input {site.inputs.index(value)}" if value in site.inputs else "const"
        self._title(Span(kind, "keyword"), self._owner(site))
        if self._variable != value or not self._listing.selection:
            self._add(wrap([self._notation.name(value), SPACE, *self._type(value)], self._width, 2))
            self._feeders(value)
        if path := flat.path(value):
            self._field("name", Span(path, "path"))
        if value in flat.top.inputs and (
            notes := input_notes(flat.program, site.inputs.index(value))
        ):
            self._remark(" · ".join(notes), "warning")
        if value not in site.inputs:
            preview = site.body.const_previews[value - site.first_value]
            missing = _NO_PREVIEW if site.body.const_contents else "not kept in this file"
            self._field("value", Span(preview, "literal") if preview else Span(missing, "dim"))

    def _output(self, output: Output) -> None:
        site, atom = self._flat.site_of_output(output), self._flat.outputs[output]
        position = output - site.first_output
        self._title(Span(f"output {position}", "keyword"), self._owner(site))
        self._add(wrap([self._notation.name(atom), SPACE, *self._type(atom)], self._width, 2))
        if name := site.body.output_names[position]:
            self._field("name", Span(name, "path"))
        for value in self._notation.destinations(output):
            meaning = "in the next iteration" if self._flat.is_binder(value) else "outside"
            self._field("becomes", self._notation.name(value, "echo"), Span(f" {meaning}", "dim"))

    def _owner(self, site: Site) -> Span:
        name = self._flat.operation(site.holder).primitive if site.call else self._flat.program.name
        return Span(f" of {name}", "dim")

    def _heading(self, fold: Fold) -> None:
        if fold.frame:
            self._source(fold.equations[0], fold.frame)
        else:
            self._title(Span(fold.label or f"{fold.noun}s", "heading"))
        count = self._lens.count(Item(fold.contents.start), Item(fold.contents.stop))
        words = counted(count, fold.noun if fold.kind == "list" else "equation")
        if fold.kind != "list":
            size, is_known = self._lens.result_bytes(*fold.equations)
            summed = ", ".join(filter(None, ["in all", devices(self._lens).words]))
            words += f", whose results take {size_text(size if is_known else None)} {summed}"
        self._remark(words, "")
        for sentence in group_columns.sentences(self._lens, fold) if fold.kind == "group" else ():
            if not (fold.frame and sentence.startswith(group_columns.GIVES)):
                self._remark(sentence, "")
        if fold.frame:
            self._variables_of(fold)
        self._remark("Space folds or unfolds it, and Enter zooms in.")
        if fold.kind == "group" and not fold.frame:
            self._source(fold.equations[0])

    def _variables_of(self, line: Fold) -> None:
        if (result := last_result(self._lens, *line.equations)) is None:
            return
        self._add(self._result(result))
        for overlay in overlays.active(self._lens):
            self._add(overlay.section(self._lens, self._flat.item_of_value(result), self._width))
