"""The detail pane. Its lines are made only as far as it has been scrolled."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from jaxpr_tui.analysis import flow
from jaxpr_tui.program.limits import MAX_PREVIEW_ELEMENTS
from jaxpr_tui.program.source_text import traced_line, traced_text
from jaxpr_tui.program.text import counted, size_text
from jaxpr_tui.render.code import NO_FRAME, code_line, unindented
from jaxpr_tui.render.notation import layers
from jaxpr_tui.render.outline import Fold
from jaxpr_tui.render.selection import DEFINITION, USE, Selection
from jaxpr_tui.render.spans import (
    SPACE,
    Highlighter,
    Line,
    Span,
    cut,
    fit,
    joined,
    plain,
    rule,
    wrap,
)
from jaxpr_tui.render.tracer_boxes import boxes
from jaxpr_tui.view.scroller import Scroller
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.rows import MARKS, place

_INLINE = 8  # A longer list goes to the end of the pane, so that it hides nothing else.
_TWO_COLUMNS = 76
_NO_TRACERS = "None was recorded: the variable was captured, cached, or made by JAX from another."
_NO_PREVIEW = f"kept only for a known array of at most {MAX_PREVIEW_ELEMENTS} elements"
_DOT = Span(" · ", "dim")


class DetailPane(Scroller):
    """It has no cursor of its own, and learns its length only when its end comes into view."""

    def __init__(self) -> None:
        super().__init__()
        self._subject: object = None

    @property
    def size(self) -> int:
        return 1 << 40

    def move_to(self, index: int) -> None:
        self.cursor = self.top = max(0, index)

    def scroll(self, by: int) -> None:
        self.move(by)

    def point(self, line: int) -> None:
        pass

    def follow(self, explorer: Explorer) -> None:
        subject = explorer.tree.row, explorer.selection, explorer.is_unwrapping
        if subject != self._subject:
            self._subject = subject
            self.move_to(0)

    def draw(
        self, explorer: Explorer, highlight: Highlighter, width: int, height: int, has_focus: bool
    ) -> list[Line]:
        columns = 2 if width >= _TWO_COLUMNS and height < 16 else 1
        each, self.height = (width - 2 * columns) // columns, height * columns
        writer = _Writer(explorer, highlight, each, "focus" if has_focus else "rule")
        lines = list(islice(writer.lines(is_roomy=height >= 16), self.top + self.height + 1))
        self.move_to(min(self.top, len(lines) - self.height))
        lines = lines[self.top :]
        if columns == 2 and not has_focus:
            lines = _unbroken(lines, height)
        if len(lines) > self.height > 1:
            lines[self.height - 1] = [
                Span("↓ more" + ": Tab comes here, j scrolls" * (not has_focus), "dim")
            ]
        lines += [[]] * self.height
        return [
            [
                span
                for line in lines[y : self.height : height]
                for span in (SPACE, *fit(line, each + 1))
            ]
            for y in range(height)
        ]


def _unbroken(lines: list[Line], height: int) -> list[Line]:
    """Move a section to the second column, where the break would part a box or a title."""
    starts = [plain(line)[:1] for line in lines]
    title = max((y for y, start in enumerate(starts[:height]) if start == "─"), default=0)
    is_parted = height < len(lines) and (title == height - 1 or starts[height] in tuple("╭│╰"))
    return (
        [*lines[:title], *[[]] * (height - title), *lines[title:]] if title and is_parted else lines
    )


class _Writer:
    def __init__(self, explorer: Explorer, highlight: Highlighter, width: int, edge: str) -> None:
        self.explorer, self.flat, self.lens = explorer, explorer.flat, explorer.lens
        self.notation = explorer.notation
        self._highlight, self._width, self._edge = highlight, width, edge
        self._postponed: list[Iterator[Line]] = []

    def lines(self, is_roomy: bool) -> Iterator[Line]:
        for number, line in enumerate(self._sections()):
            if is_roomy and number and line[:1] == [Span("─ ", self._edge)]:
                yield []
            yield line

    def _sections(self) -> Iterator[Line]:
        explorer = self.explorer
        if explorer.is_unwrapping:
            yield from self._tracers()
        if explorer.selection:
            yield from self._selection(explorer.selection)
        if (item := explorer.item) is not None:
            yield from (
                self._equation(item) if item < self.flat.equation_count else self._boundary(item)
            )
        elif explorer.tree.row is not None:
            yield from self._heading(explorer.outline.folds[explorer.tree.row])
        if not explorer.is_unwrapping:
            yield from self._tracers()
        for section in self._postponed:
            yield from section

    def _title(self, *parts: Span) -> Line:
        return rule(list(parts), self._width, self._edge)

    def _field(self, label: str, *value: Span) -> Iterator[Line]:
        return wrap([Span(f"{label} ", "dim"), *value], self._width, 2)

    def _remark(self, text: str, role: str = "dim") -> Iterator[Line]:
        return wrap([Span(text, role)], self._width)

    def _list(self, title: str, length: int, lines: Iterator[Line]) -> Iterator[Line]:
        def titled() -> Iterator[Line]:
            yield self._title(Span(title, "heading"))
            yield from lines

        if length <= _INLINE:
            return lines
        self._postponed.append(titled())
        return self._remark(f"{title}: listed below")

    def _type(self, atom: int) -> Line:
        aval = self.flat.aval(atom)
        size = "size unknown" if aval.nbytes is None else size_text(aval.nbytes)
        facts = filter(None, [size, "weak type" * aval.weak, aval.sharding])
        return joined([[Span(aval.text, "aval")], *([Span(fact, "dim")] for fact in facts)], _DOT)

    # The selection

    def _selection(self, selection: Selection) -> Iterator[Line]:
        value, flat = selection.value, self.flat
        uses = Span(f" · {counted(selection.use_count, 'use')}", "dim")
        yield self._title(self.notation.name(value, "definition"), uses)
        yield from wrap(self._type(value), self._width, 2)
        if not selection.is_present:
            yield from self._remark("DCE has removed it.", "warning")
        if selection.definition is not None:
            yield self._link(DEFINITION, selection.definition, "")
        if flat.is_binder(value):
            yield from self._feeders(value)
        for output in flow.yielding_outputs(flat, value):
            call = flat.site_of_output(output).call
            label = Span(f" in {call.label}" if call else "", "dim")
            yield from self._field("  from", self.notation.name(flat.outputs[output]), label)
        yield from self._list(
            f"uses of {flat.name(value)}", len(selection.uses), self._uses(selection)
        )

    def _uses(self, selection: Selection) -> Iterator[Line]:
        for item, positions in selection.uses.items():
            noun = "operand" if item < self.flat.equation_count else "output"
            numbers = ", ".join(map(str, positions[:_INLINE])) + "…" * (len(positions) > _INLINE)
            yield self._link(USE, item, f"{noun}{'s' * (len(positions) > 1)} {numbers}")

    def _link(self, mark: int, item: int, position: str) -> Line:
        line = [MARKS[mark], Span(" defined " if mark == DEFINITION else " used    ", "dim")]
        if item < self.flat.equation_count:
            line += [
                Span(f"{item} ", "dim"),
                Span(self.flat.operation(item).primitive, "primitive"),
            ]
        elif item >= self.flat.first_output_item:
            line.append(Span("returned", "keyword"))
        else:
            value = item - self.flat.equation_count
            is_input = value in self.flat.site_of_value(value).inputs
            line.append(Span("input " if is_input else "const", "keyword"))
            line.append(Span(self.flat.path(value) or flow.role(self.flat, value), "path"))
        line += [Span(f", {position}", "dim")] * bool(position)
        return [span._replace(click=("go", item)) for span in cut(line, self._width)]

    def _feeders(self, binder: int) -> Iterator[Line]:
        flat, (_, later) = self.flat, self.notation.feeders(binder)
        for slot in flow.feeding_slots(flat, binder):
            holder = flat.readers[slot]
            slots = self.lens.slots(holder)
            position = f"operand {slots.index(slot)}" if slot in slots else "a pruned operand"
            where = Span(f", {position} of {flat.operation(holder).primitive}", "dim")
            name = self.notation.name(flat.operands[slot], "echo")
            yield from self._field("  first" if later else "  fed by", name, where)
        for atom in later:
            definer = flat.definers[atom] if atom >= 0 else -1
            by = f", from {flat.operation(definer).primitive}" if definer >= 0 else ""
            name = self.notation.name(atom, "echo")
            yield from self._field("  then", name, Span(f"{by}, on later trips", "dim"))
        call = flat.site_of_value(binder).call
        if call and call.kind == "unlinked":
            yield from self._remark("What feeds it is not known.")

    def _tracers(self) -> Iterator[Line]:
        if (value := self.explorer.subject) is None:
            return
        stack, depth = layers(self.flat, value), self.explorer.unwrapped.get(value, 0)
        count = Span(f" · {depth + 1} of {len(stack)}" if stack else "", "dim")
        yield self._title(Span(f"tracers of {self.flat.name(value)}", "heading"), count)
        yield from boxes(stack, depth, self._width) if stack else self._remark(_NO_TRACERS)

    # The cursor's row

    def _equation(self, equation: int) -> Iterator[Line]:
        operation = self.lens.operation(equation)
        yield self._title(
            Span(operation.primitive, "primitive"), Span(f" · equation {equation}", "dim")
        )
        if not self.lens.dead.live[equation]:
            yield from self._remark("Dead: no output or effect needs it.", "warning")
        if operation.effects:
            yield from self._field("effects", Span(", ".join(operation.effects), "warning"))
        for site in self.flat.bodies_of.get(equation, ()):
            roles = Counter(
                filter(None, (flow.role(self.flat, v) for v in self.lens.values(site.inputs)))
            )
            if site.call and roles:
                counts = " · ".join(f"{number} {role}" for role, number in roles.items())
                yield from self._field(f"{site.call.label} takes", Span(counts))
        for param in operation.params:
            if param.text != "None":
                yield from self._field(param.name, Span(param.text))
            if param.note:
                yield from self._field(" ", Span(param.note, "param"))
        if unset := [param.name for param in operation.params if param.text == "None"]:
            yield from self._field(", ".join(unset), Span("None"))
        results, slots = self.lens.results(equation), self.lens.slots(equation)
        yield from self._list(counted(len(results), "result"), len(results), self._results(results))
        yield from self._list(counted(len(slots), "operand"), len(slots), self._operands(equation))
        yield from self._source(equation)

    def _results(self, results: Sequence[int]) -> Iterator[Line]:
        for value in results:
            name = self.notation.name(value, "definition")
            yield from wrap(
                [Span("out ", "keyword"), name, SPACE, *self._type(value)], self._width, 4
            )

    def _operands(self, equation: int) -> Iterator[Line]:
        flat = self.flat
        for slot in self.lens.slots(equation):
            atom = flat.operands[slot]
            line = [Span("in  ", "keyword"), self.notation.name(atom), SPACE, *self._type(atom)]
            binders = flow.fed_binders(flat, slot) if equation in flat.bodies_of else []
            if binders and (role := flow.role(flat, binders[-1])):
                line += [_DOT, Span(role, "param")]
            if atom in flat.top.inputs and flat.path(atom):
                line += [_DOT, Span(flat.path(atom), "path")]
            yield from wrap(line, self._width, 4)

    def _source(self, equation: int) -> Iterator[Line]:
        flat, stack = self.flat, self.flat.stacks[equation]
        frame = flat.provenance.frame(stack)
        function = Span(f" in {frame.function}" if frame else "", "dim")
        yield self._title(Span(place(flat, stack) or "source", "heading"), function)
        if frame is None:
            yield from self._remark(NO_FRAME)
        else:
            file = flat.program.files[frame.file]
            if (text := traced_line(file, frame.line)) is not None:
                coloured = self._highlight(text[:400], "python")[0]
                yield from wrap(
                    unindented(code_line(coloured, text, frame.line, frame)), self._width, 2
                )
            if remark := traced_text(file)[1]:
                yield from self._remark(remark, "warning")
        if flat.is_backward(equation):
            yield from self._remark("The backward pass of this line.", "backward")
        if scope := flat.provenance.scopes[flat.scopes[equation]].text:
            yield from self._field("scope", Span(scope))

    def _boundary(self, item: int) -> Iterator[Line]:
        flat = self.flat
        if item >= flat.first_output_item:
            yield from self._output(item - flat.first_output_item)
            return
        value = item - flat.equation_count
        site = flat.site_of_value(value)
        kind = f"input {value - site.inputs.start}" if value in site.inputs else "const"
        yield self._title(Span(kind, "keyword"), Span(f" of {self._owner(site.holder)}", "dim"))
        if self.explorer.subject != value or not self.explorer.selection:
            yield from wrap([self.notation.name(value), SPACE, *self._type(value)], self._width, 2)
            yield from self._feeders(value)
        if path := flat.path(value):
            yield from self._field("name", Span(path, "path"))
        notes = flat.program.input_notes
        if notes and value in flat.top.inputs and (note := notes[value - site.inputs.start]):
            yield from self._remark(note, "warning")
        if value not in site.inputs:
            preview = site.body.const_previews[value - site.first_value]
            shown = Span(preview, "literal") if preview else Span(_NO_PREVIEW, "dim")
            yield from self._field("value", shown)

    def _output(self, output: int) -> Iterator[Line]:
        site, atom = self.flat.site_of_output(output), self.flat.outputs[output]
        position = output - site.first_output
        owner = Span(f" of {self._owner(site.holder)}", "dim")
        yield self._title(Span(f"output {position}", "keyword"), owner)
        yield from wrap([self.notation.name(atom), SPACE, *self._type(atom)], self._width, 2)
        if name := site.body.output_names[position]:
            yield from self._field("name", Span(name, "path"))
        for value in self.notation.destinations(output):
            meaning = "on the next trip" if self.flat.is_binder(value) else "outside"
            name_span = self.notation.name(value, "echo")
            yield from self._field("becomes", name_span, Span(f" {meaning}", "dim"))

    def _owner(self, holder: int) -> str:
        return self.flat.operation(holder).primitive if holder >= 0 else self.flat.program.name

    def _heading(self, fold: Fold) -> Iterator[Line]:
        yield self._title(Span(fold.label or f"{fold.noun}s", "heading"))
        start, stop = fold.contents.start, fold.contents.stop
        if fold.kind == "list":
            yield from self._remark(counted(self.lens.count(start, stop), fold.noun), "")
        else:
            size, is_known = self.lens.result_bytes(start, stop)
            yield from self._remark(counted(self.lens.count(start, stop), "equation"), "")
            yield from self._field(
                "their results take", Span(size_text(size if is_known else None))
            )
        yield from self._remark("Space folds it, and Enter zooms in.")
        if fold.kind == "group":
            yield from self._source(start)
