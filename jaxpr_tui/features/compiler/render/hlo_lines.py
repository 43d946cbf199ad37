"""One instruction of the optimized HLO, as a line."""

from __future__ import annotations

from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.features.compiler.analysis.compiled import NAME, CompiledProgram
from jaxpr_tui.render.spans import SPACE, Line, Span, cut
from jaxpr_tui.xla import linking

_LONGEST_SHAPE = 28
_LONGEST_PART = 600  # A tuple can have thousands of members.


def _name(name: str, chosen: str, role: str) -> Span:
    return Span(name, role if name == chosen else "variable", ("select", name))


def _operands(text: str, chosen: str) -> Line:
    names = NAME.findall(text[:_LONGEST_PART])
    if not names:
        return [Span(f"({text[:_LONGEST_PART]})", "literal")]
    line = [span for name in names for span in (Span(", "), _name(name, chosen, "use"))]
    return [Span("("), *line[1:], Span(" …)" if text[_LONGEST_PART:] else ")")]


def _opcode(found: CompiledProgram, row: int, opcode: str) -> Span:
    if found.record.kinds[row] == linking.LIBRARY:
        return Span(found.library(row), "keyword")
    return Span(opcode, "primitive")


def whole(found: CompiledProgram, row: int, chosen: str) -> Line:
    name, shape, opcode, operands, rest = found.brief(row)
    head = [_name(name, chosen, "definition"), Span(" = ", "dim")]
    head += [*cut([Span(shape[:_LONGEST_PART], "aval")], 3 * _LONGEST_SHAPE), SPACE]
    tail = Span(rest[:_LONGEST_PART], "param")
    return [*head, _opcode(found, row, opcode), *_operands(operands, chosen), tail]


def short(found: CompiledProgram, row: int, chosen: str) -> Line:
    name, shape, opcode, operands, _ = found.brief(row)
    head = [_name(name, chosen, "definition"), SPACE]
    head += [*cut([Span(shape[:_LONGEST_PART], "aval")], _LONGEST_SHAPE), SPACE]
    return [*head, _opcode(found, row, opcode), *_operands(operands[:100], chosen)]


def source(flat: Flat, found: CompiledProgram, row: int) -> Line:
    """The line of its main equation."""
    where = next(filter(None, map(flat.source, found.equations_of(row))), None)
    return [Span(where[where.rfind(":") :], "dim")] if where else []
