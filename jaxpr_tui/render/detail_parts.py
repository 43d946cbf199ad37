"""The parts of an equation's details that the pane and a page have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from jaxpr_tui.analysis.devices import bytes_on_a_device, tells_its_splits
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program import read_files
from jaxpr_tui.program.model import Aval, Frame, Operation, Param
from jaxpr_tui.program.source_text import traced_line, traced_text
from jaxpr_tui.program.text import size_text
from jaxpr_tui.render import shardings
from jaxpr_tui.render.code import code_line, unindented
from jaxpr_tui.render.notation import UNLIMITED
from jaxpr_tui.render.param_defaults import is_default
from jaxpr_tui.render.spans import DOT, Highlighter, Line, Span, joined, wrap


def field(label: str, value: Line, width: int) -> Iterator[Line]:
    return wrap([Span(f"{label} ", "dim"), *value], width, 2)


def type_line(aval: Aval) -> Line:
    facts = ["size unknown" if aval.nbytes is None else size_text(aval.nbytes)]
    if aval.nbytes is not None and aval.placement and (mesh := aval.placement.mesh):
        if mesh.manual and tells_its_splits(mesh) and aval.placement.parts == 1:
            facts[0] += " a device"
        elif tells_its_splits(mesh) and mesh.size > 1:
            facts = [f"{facts[0]} in all", f"{size_text(bytes_on_a_device(aval))} a device"]
        elif mesh.size > 1:
            facts[0] += " in all"
    if aval.weak:
        facts.append("weak type")
    if aval.placement:
        facts.append(shardings.of_a_type(aval.placement))
    return joined(
        [[Span(shardings.aval_text(aval), "aval")], *([Span(fact, "dim")] for fact in facts)], DOT
    )


def params(shown: Sequence[Param], width: int) -> Iterator[Line]:
    for param in shown:
        yield from field(param.name, [Span(param.text)], width)
        if param.note:
            yield from field(" ", [Span(param.note, "param")], width)


def operation(applied: Operation) -> Iterator[Line]:
    """For a reader who cannot unfold the defaults, and so gets their names."""
    yield [Span(applied.primitive, "primitive strong")]
    if applied.effects:
        yield from field("effects", [Span(", ".join(applied.effects), "warning")], UNLIMITED)
    yield from params([param for param in applied.params if not is_default(param)], UNLIMITED)
    if defaults := [param.name for param in applied.params if is_default(param)]:
        yield [Span(f"At their defaults: {', '.join(defaults)}", "dim")]


def source(
    flat: Flat, frame: Frame | None, scope: int, highlight: Highlighter, width: int
) -> Iterator[Line]:
    """The first line is its title."""
    scopes = flat.provenance.scopes[scope]
    function = Span(f" in {frame.function}" if frame else "", "dim")
    yield [Span(flat.provenance.short_place(frame) if frame else "source", "heading"), function]
    if frame is None:
        yield from wrap([Span(read_files.why_no_line(flat.program), "dim")], width)
    else:
        file = flat.program.files[frame.file]
        if (text := traced_line(file, frame.line)) is not None:
            coloured = highlight(text[:400], "python")[0]
            yield from wrap(unindented(code_line(coloured, text, frame.line, frame)), width, 2)
        if remark := traced_text(file)[1]:
            yield from wrap([Span(remark, "warning")], width)
    if scopes.backward:
        yield from wrap([Span("The backward pass of this line.", "backward")], width)
    if scopes.text:
        yield from field("scope", [Span(scopes.text)], width)
