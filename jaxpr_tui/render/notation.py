"""Equations, inputs and outputs, each on one line and in JAX's notation."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, filterfalse
from typing import TypeVar

from jaxpr_tui.analysis import flow
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.names import input_path, python_names
from jaxpr_tui.analysis.numbers import Atom, Equation, Item, Output, Value, as_value
from jaxpr_tui.program.model import Layer
from jaxpr_tui.render.selection import Selection
from jaxpr_tui.render.shardings import aval_text
from jaxpr_tui.render.spans import SPACE, Click, Line, Span, cut, joined, width_of

UNLIMITED = sys.maxsize
_Shown = TypeVar("_Shown", bound=Atom)
_COMMA = Span(", ", "dim")
_MOST_NAMED = 4
_LIKE_A_LETTER = re.compile("[a-z]{1,3}")
_LEAST_ROOM = 9  # For a cut summary, and for a cut list of operands.


def layers(flat: Flat, value: Value) -> tuple[Layer, ...]:
    site = flat.site_of_value(value)
    return flat.program.tracer_stacks[site.body.tracers[value - site.first_value]]


def path_end(path: str, room: int) -> Span:
    """The end of a path is what tells it from its neighbours."""
    room = max(room, _LEAST_ROOM)
    return Span(path if len(path) <= room else f"…{path[1 - room :]}", "path")


def _dotted(path: str) -> str:
    """`layers[0]['w']` as `layers.0.w`."""
    return re.sub(r"\['?(\w+)'?\]", r".\1", path)


def _summary(text: str, room: int) -> Line:
    if not text or room < min(len(text) + 2, _LEAST_ROOM):
        return []
    return [Span("[", "param"), *cut([Span(text, "param")], room - 2), Span("]", "param")]


class Notation:
    """Writes items, with the selected variable marked and with `unwrapped` tracers peeled off."""

    def __init__(
        self,
        lens: Lens,
        selection: Selection | None = None,
        unwrapped: Mapping[Value, int] | None = None,
    ) -> None:
        self.lens, self.flat = lens, lens.flat
        self._selected = selection.value if selection else None
        self._echoes = selection.echoes if selection else ()
        self._unwrapped = unwrapped or {}

    def name(self, atom: Atom, when_selected: str = "use") -> Span:
        if as_value(atom) is None:
            return Span(self.flat.name(atom), "literal")
        role = "echo" if atom in self._echoes else "variable"
        role = when_selected if atom == self._selected else role
        return Span(self.flat.name(atom), role, ("select", atom))

    def binding(self, value: Value) -> Line:
        name = self.name(value, "definition")
        if depth := self._unwrapped.get(value):
            layer = layers(self.flat, value)[depth]
            return [
                name,
                Span(f":{layer.aval}‹{layer.type.removesuffix('Tracer')}›", "tracer", name.click),
            ]
        return [name, Span(f":{aval_text(self.flat.aval(value), True)}", "aval", name.click)]

    def item(self, item: Item, room: int = UNLIMITED) -> Line:
        if (equation := self.flat.equation_at(item)) is not None:
            return self._equation(equation, room)
        if (value := self.flat.value_at(item)) is not None:
            return self._binder(value, room)
        output = self.flat.output_at(item)
        return [] if output is None else self._output(output)

    def names(self, item: Item, room: int = UNLIMITED) -> Line:
        """As a comment: what the user calls an equation's results and inputs, as far as that fits.

        None of JAX's letters is in it, since a name of the user's may look like one.
        """
        if (equation := self.flat.equation_at(item)) is None:
            return []
        flat = self.flat
        results = self.lens.results(equation)[:_MOST_NAMED]
        operands = dict.fromkeys(map(as_value, self.lens.operands(equation)[:_MOST_NAMED]))
        made = [(value, name) for value in results for name in python_names(flat, value)[:1]]
        read: list[tuple[Value, str]] = []
        if equation not in flat.bodies_of or len(operands) < _MOST_NAMED:
            read = [
                (it, path) for it in operands if it is not None and (path := input_path(flat, it))
            ]
        line: Line = []
        for named, lead in ((made, ""), (read, "from ")):
            for position, (value, name) in enumerate(named):
                your = "your " if _LIKE_A_LETTER.fullmatch(name) and not made else ""
                words = ", " if position else f"{' ' if line else '  # '}{lead}{lead and your}"
                spare = room - width_of(line) - len(words)
                if spare < min(len(name), _LEAST_ROOM):
                    return line
                name = name if len(name) <= spare else _dotted(name)
                click: Click = "select", value
                line += [Span(words, "dim"), path_end(name, spare)._replace(click=click)]
        return line

    def variables(self, item: Item) -> list[Value]:
        """Those that `item` shows, in order."""
        flat = self.flat
        atoms: list[Atom] = []
        if (equation := flat.equation_at(item)) is not None:
            atoms = [*self.lens.results(equation), *self.lens.operands(equation)]
        elif (value := flat.value_at(item)) is not None:
            first, later = self.feeders(value)
            atoms = [value, *first, *later]
        elif (output := flat.output_at(item)) is not None:
            atoms = [flat.outputs[output], *self.destinations(output)]
        return [Value(atom) for atom in dict.fromkeys(atoms) if atom >= 0]

    def least_width(self, equation: Equation) -> int:
        """Of its row up to the end of the primitive's name, with one result."""
        results = self.lens.results(equation)
        more = len(f" …{len(results):,}") if results[1:] else 0
        first = width_of(self.binding(results[0])) + more + len(" = ") if results else 0
        return first + len(self.lens.operation(equation).primitive) + len("…")

    def feeders(self, binder: Value) -> tuple[list[Atom], list[Atom]]:
        """What a body's argument is on entry, and on later iterations."""
        flat = self.flat
        first = [flat.operands[slot] for slot in flow.feeding_slots(flat, binder)]
        return first, [flat.outputs[output] for output in flow.carried_outputs(flat, binder)]

    def destinations(self, output: Output) -> list[Value]:
        carries, results = flow.destinations(self.flat, output)
        return self.lens.values([*carries, *results])

    def _mentions(self, atoms: Sequence[Atom]) -> Line:
        return joined(([self.name(atom, "echo")] for atom in atoms), _COMMA)

    def _equation(self, equation: Equation, room: int) -> Line:
        operation = self.lens.operation(equation)
        results, operands = self.lens.results(equation), self.lens.operands(equation)
        head = [Span(" = " if results else "", "dim"), Span(operation.primitive, "primitive")]
        summary = _summary(operation.summary, room)
        if len(results) + len(operands) < room:
            left = joined(map(self.binding, results), SPACE)
            right = [span for atom in operands for span in (SPACE, self.name(atom))]
            spare = room - width_of([*left, *head, *right])
            # A holder's summary is its name, which matters more than its operands.
            if spare >= (width_of(summary) if operation.calls else 0):
                return [*left, *head, *_summary(operation.summary, spare), *right]
        if operation.calls:
            first = [*(self.binding(results[0]) if results else ()), *head]
            head += _summary(operation.summary, room - width_of(first) - _LEAST_ROOM)
        room -= width_of(head)
        left = self._some(results, self.binding, room * 2 // 3 if operands else room)
        left = cut(left, max(room - len(" …"), 2))  # Even the aval goes before the primitive.
        right = self._some(operands, lambda atom: [self.name(atom)], room - width_of(left) - 1)
        return [*left, *head, SPACE, *right]

    def _some(self, atoms: Sequence[_Shown], show: Callable[[_Shown], Line], room: int) -> Line:
        """As many as fit, with the selected one among them, and a count of the rest."""

        def is_named(atom: _Shown) -> bool:
            return self.flat.name(atom) != "_"

        kept: list[_Shown] = []
        for atom in chain(filter(is_named, atoms), filterfalse(is_named, atoms)):
            room -= width_of(show(atom)) + 1
            if kept and room < (len(f" …{len(atoms):,}") if len(kept) + 1 < len(atoms) else -1):
                break
            kept.append(atom)
        if self._selected is not None and self._selected not in kept and self._selected in atoms:
            kept[-1] = atoms[atoms.index(self._selected)]
        line, rest = joined(map(show, kept), SPACE), len(atoms) - len(kept)
        return [*line, Span(f" …{rest:,}", "dim")] if rest else line

    def _binder(self, value: Value, room: int) -> Line:
        flat, site = self.flat, self.flat.site_of_value(value)
        is_const = value not in site.inputs
        line = [Span("const " if is_const else "in  ", "keyword"), *self.binding(value)]
        first, later = self.feeders(value)
        if role := flow.role(flat, value):
            line.append(Span(f" {role}", "param"))
        if later:
            line += [Span(" = φ(", "dim"), *self._mentions(first + later), Span(")", "dim")]
        elif first:
            line += [Span(" ← ", "dim"), *self._mentions(first)]
        if is_const and (preview := site.body.const_previews[value - site.first_value]):
            line += [Span(" = ", "dim"), Span(preview, "literal")]
        if path := flat.path(value):
            line += [Span("  "), path_end(path, room - width_of(line) - 2)]
        return line

    def _output(self, output: Output) -> Line:
        site = self.flat.site_of_output(output)
        line = [Span("out ", "keyword"), self.name(self.flat.outputs[output])]
        if destinations := self.destinations(output):
            line += [Span(" → ", "dim"), *self._mentions(destinations)]
        path = site.body.output_names[output - site.first_output]
        if site.call is None and path not in ("", "result"):
            line.append(Span(f"  {path}", "path"))
        return line
