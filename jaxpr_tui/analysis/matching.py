"""The items that a query matches. Each term is decided once per table entry, not per equation."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import compress, count

from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.constants import constant_equations
from jaxpr_tui.analysis.dead_code import DeadCode
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.names import input_path
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.parameters import argument_of
from jaxpr_tui.analysis.query import (
    COMPARISONS,
    READ_BY_TERM,
    Term,
    added_terms,
    glob,
    parse,
    question_of,
    unknown_primitives,
)
from jaxpr_tui.program import read_files
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Aval, Column, Frame, Operation
from jaxpr_tui.program.primitives import is_callback
from jaxpr_tui.program.source_text import traced_line


def search(lens: Lens, terms: Sequence[Term]) -> Mask:
    """Equations, and the inputs and outputs whose names hold every term."""
    flat = lens.flat
    found: list[Mask] = []
    for term in terms:
        if lacking := _lacking_for(flat, term):
            raise user_error(*read_files.why_missing(flat.program, lacking))
        mask = (_by_operand if term.of_operands else _matching)(lens, term)
        if term.negated:
            mask = masks.inverse(mask[: flat.equation_count].ljust(flat.equation_count, b"\0"))
        found.append(mask.ljust(flat.item_count, b"\0"))
    return reduce(masks.both, found)


def _lacking_for(flat: Flat, term: Term) -> str:
    """A name may be an input's, and plain text anything at all, so those are always tried."""
    is_told = flat.program.read_from and term.kind not in ("text", "name")
    return read_files.first_missing(
        flat.program, READ_BY_TERM.get(term.kind, ()) if is_told else ()
    )


def _matching(lens: Lens, term: Term) -> Mask:
    if kind := _answered(lens, term):
        found: Mask = added_terms()[kind].find(lens, term)
        return found
    if term.bound is not None:
        return b""
    if term.kind != "text":
        return _equations(lens.flat, lens.dead, term)
    return _text(lens.flat, term.text)


def _answered(lens: Lens, term: Term) -> str | None:
    """The kind of question whose answer, which is in the lens, decides this term."""
    kind = question_of(term)
    return kind if kind in lens.attachments else None


def _by_operand(lens: Lens, term: Term) -> Mask:
    """A term about types or names is asked of the operand, and any other of where it comes from."""
    flat, literals = lens.flat, bytes(len(lens.flat.program.literals))
    chosen: Mask
    if holds := _about_aval(term):
        flags = bytes(bool(holds(aval)) for aval in flat.program.avals)
        chosen = masks.looked_up(flags, flat.avals)
        literals = bytes(flags[literal.aval] for literal in flat.program.literals)
    elif term.kind == "name":
        chosen = _named(flat, term.text)
    elif term.kind == "text" and not _answered(lens, term):
        chosen = _described(flat, term.text)
    else:
        items = _matching(lens, term).ljust(flat.item_count + 1, b"\0")
        # The last of the items stands for the -1 of a value that no equation defines.
        made = masks.looked_up(items, flat.definers)
        chosen = masks.either(made, items[flat.equation_count : flat.first_output_item])
    # A literal's `~n` counts from the end.
    slots = masks.looked_up(bytes(chosen) + literals[::-1], flat.operands)
    for slot in lens.dead.dropped_slots if lens.dce else ():
        slots[slot] = 0
    return masks.of(compress(paced(flat.readers), slots), flat.equation_count)


def _named(flat: Flat, pattern: str) -> bytearray:
    """The values with such a Python name or path."""
    flags = bytes(any(glob(pattern, name) for name in it) for it in flat.program.python_names)
    chosen = bytearray()
    for site in flat.sites:
        numbers = site.body.python_names
        chosen += masks.looked_up(flags, numbers) if numbers else bytes(len(site.body.names))
        for binder in site.binders:
            path = input_path(flat, binder).removesuffix("[i]")
            names = filter(None, (path, argument_of(path), flat.path(binder)))
            if any(glob(pattern, name) for name in names):
                chosen[binder] = 1
    return chosen


def _described(flat: Flat, text: str) -> Mask:
    """The values with this letter or Python name, or with this in their aval or path."""
    holds = _contains(text)
    chosen = masks.looked_up(bytes(bool(holds(it.marked)) for it in flat.program.avals), flat.avals)
    for site in flat.sites:
        for local in compress(count(), map(text.__eq__, paced(site.body.names))):
            chosen[site.first_value + local] = 1
        for binder in site.binders:
            if holds(input_path(flat, binder)):
                chosen[binder] = 1
    return masks.either(chosen, _named(flat, text))


def _by_name(flat: Flat, pattern: str) -> Mask:
    named = _named(flat, pattern)
    mask = masks.of(
        compress(paced(flat.writers), masks.looked_up(named, flat.results)), flat.item_count
    )
    for site in flat.sites:
        for binder in site.binders:
            mask[flat.item_of_value(binder)] = named[binder]
    return mask


def typos(flat: Flat, text: str) -> list[str]:
    return unknown_primitives(parse(text), (it.primitive for it in flat.program.operations))


def matched(lens: Lens) -> list[Equation]:
    """Without the equations that are shown only for what lies inside them."""
    mask = lens.shown if lens.only is None else masks.both(lens.only, lens.present)
    return list(compress(paced(lens.flat.all_equations), mask))


def filtered(lens: Lens, text: str) -> Lens:
    """The lens with a filter, unless the query is empty."""
    terms = parse(text)
    if not terms:
        return lens
    return Lens(lens.flat, lens.dead, lens.dce, search(lens, terms), lens.attachments)


def _spread(table: Iterable[object], keys: Column) -> bytearray:
    flags = bytes(map(bool, table))
    return masks.looked_up(flags, keys) if any(flags) else bytearray(len(keys))


def with_frame(flat: Flat, holds: Callable[[Frame], bool]) -> bytearray:
    """The equations with such a frame anywhere in their stack."""
    frames = set(masks.members(bytes(map(holds, flat.program.frames))))
    return _spread((not frames.isdisjoint(s.frames) for s in flat.provenance.stacks), flat.stacks)


def _with_result(flat: Flat, holds: Callable[[Aval], object]) -> bytearray:
    flags = bytes(bool(holds(aval)) for aval in flat.program.avals)
    if not any(flags):
        return bytearray(flat.equation_count)
    slots = map(flags.__getitem__, map(flat.avals.__getitem__, paced(flat.results)))
    return masks.of(compress(flat.writers, slots), flat.equation_count)


def _contains(text: str) -> Callable[[str], object]:
    """With smart case. `layer_1` does not find `layer_10`."""
    pattern = re.escape(text)
    if re.search(r"[_:\[]\d+$", text):
        pattern += r"(?!\d)"
    return re.compile(pattern, 0 if text != text.lower() else re.IGNORECASE).search


def _equations(flat: Flat, dead: DeadCode, term: Term) -> Mask:
    program, text = flat.program, term.text
    if term.kind == "dead":
        return masks.inverse(dead.live[: flat.equation_count])
    if term.kind == "constant":
        return constant_equations(flat)
    if term.kind == "bwd":
        return _spread((scope.backward for scope in flat.provenance.scopes), flat.scopes)
    if term.kind == "callback":
        return _spread((is_callback(it.primitive) for it in program.operations), flat.operations)
    if term.kind == "name":
        return _by_name(flat, text)
    if term.kind == "prim":
        return _spread((glob(text, o.primitive) for o in program.operations), flat.operations)
    if term.kind == "scope":
        holds = (lambda scope: glob(f"*{text}*", scope)) if "*" in text else _contains(text)
        scopes = flat.provenance.scopes
        return _spread((holds(s.text) or holds("/".join(s.names)) for s in scopes), flat.scopes)
    if term.kind == "file":
        name = text.removeprefix("./")
        pattern = f"*/{name.lstrip('/')}" if name.endswith(".py") else f"*{name}*"
        files = [glob(pattern, f"/{file.path}") for file in program.files]
        return with_frame(flat, lambda f: files[f.file] and term.number in (None, f.line))
    about_aval = _about_aval(term)
    assert about_aval is not None
    return _with_result(flat, about_aval)


def _about_aval(term: Term) -> Callable[[Aval], object] | None:
    if term.kind == "dtype":
        return lambda aval: glob(term.text, aval.dtype or "")
    if term.kind == "shape":
        dims = term.text.split(",") if term.text else []
        return lambda aval: _has_shape(aval, dims)
    if term.kind in COMPARISONS and term.bound is None:
        compare = COMPARISONS[term.kind]
        return lambda aval: aval.nbytes is not None and compare(aval.nbytes, term.number or 0)
    return None


def _has_shape(aval: Aval, dims: list[str]) -> bool:
    if aval.shape is None or len(aval.shape) != len(dims):
        return False
    return all(dim in ("*", str(size)) for dim, size in zip(dims, aval.shape, strict=True))


def _operation_text(operation: Operation) -> str:
    params = (f"{param.name}={param.text}" for param in operation.params if param.text != "None")
    labels = (call.label for call in operation.calls)
    return "\n".join([operation.primitive, operation.summary, *labels, *params])


def _text(flat: Flat, text: str) -> Mask:
    if binding := re.fullmatch(r"(\w+):(~?\w+\[.*)", text):
        return masks.both(_text(flat, binding[1]), _text(flat, binding[2]))
    program, holds = flat.program, _contains(text)
    found: list[Mask] = [
        _spread(map(holds, map(_operation_text, program.operations)), flat.operations),
        _spread((holds(scope.text) for scope in flat.provenance.scopes), flat.scopes),
        _with_result(flat, lambda aval: holds(aval.marked)),
    ]
    # `tanh` means the primitive, not everything on the line `tanh(x @ w + b)`.
    if all(text.lower() != operation.primitive for operation in program.operations):
        found.append(_in_source(flat, holds))
    mask = bytearray(reduce(masks.either, found).ljust(flat.item_count, b"\0"))
    _mark_names(flat, text, holds, mask)
    return mask


def _in_source(flat: Flat, holds: Callable[[str], object]) -> Mask:
    provenance, files = flat.provenance, flat.program.files
    shown = [provenance.frame(stack) for stack in range(len(provenance.stacks))]

    def line_holds(frame: Frame) -> bool:
        file = files[frame.file]
        place = f"{os.path.basename(file.path)}:{frame.line}"
        return bool(holds(place) or holds(traced_line(file, frame.line) or ""))

    lines = {frame: line_holds(frame) for frame in set(shown) if frame}
    functions = with_frame(flat, lambda f: provenance.is_users(f) and bool(holds(f.function)))
    return masks.either(
        functions, _spread((frame and lines[frame] for frame in shown), flat.stacks)
    )


def _mark_names(flat: Flat, text: str, holds: Callable[[str], object], mask: bytearray) -> None:
    """A variable by its whole name, or an input by its path, with every equation that reads it."""
    named: dict[int, tuple[list[int], list[int]]] = {}
    for site in flat.sites:
        body = site.body
        if site.body_number not in named:
            values: list[int] = []
            if text in paced(body.names):
                values += compress(count(), map(text.__eq__, paced(body.names)))
            first_input = len(body.const_previews)
            values += [first_input + i for i, path in enumerate(body.input_names) if holds(path)]
            named[site.body_number] = (
                values,
                [i for i, p in enumerate(body.output_names) if holds(p)],
            )
        values, outputs = named[site.body_number]
        for value in (flat.all_values[site.first_value + local] for local in values):
            if (definition := flat.definition(value)) is not None:
                mask[definition] = 1
            for slot in flat.reading_slots(value):
                mask[flat.readers[slot]] = 1
        for output in outputs:
            mask[flat.item_of_output(site.outputs[output])] = 1
