"""Each of two programs as small integers that are equal where the programs are."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, Value
from jaxpr_tui.program.chosen_names import mesh_axes
from jaxpr_tui.program.model import WITHHELD, Aval, Body, Literal, Operation, Param, Program, column
from jaxpr_tui.program.sharing import literal_digest, param_digest
from jaxpr_tui.program.table import Table

_ParamName = tuple[str, str]  # A primitive, and one of its params.


_LEFT_OUT = {"None", "()"}  # Some of the printer's rules leave these out.
# An object or a body, which a trace describes in its own words.
_REWORDED = re.compile(r"\b_?[A-Z]\w+[.(]|‹\d+ bodies›")
_REPEATED = re.compile(r"\((.+),\) × (\d+)")  # How a trace writes a tuple of equal items.
_SIGNIFICANT_BITS = {"f32": 24, "f16": 11, "bf16": 8}


class Terms(NamedTuple):
    """What both programs have recorded in the same way."""

    has_digests: bool  # They cover bytecode and JAX's classes, so both versions must agree.
    has_details: bool  # Neither comes from release 0.1.
    settings: frozenset[str]  # The names in an equation's context that both know.
    skipped: frozenset[_ParamName]  # Params whose texts differ and cannot be trusted to matter.
    has_large_literals: bool  # Whether the elements of all those are known.
    has_printed_one: bool = False  # One is a trace, and the other what JAX's printer has written.
    has_axes: bool = True  # Neither withholds the name of a mesh axis.

    def type_of(self, aval: Aval) -> object:
        """What is compared of it. JAX does not print which types are weak."""
        if (self.has_printed_one or not self.has_axes) and aval.dtype:
            return aval.dtype, aval.shape, aval.is_ref
        return aval.marked


class Side:
    """One of the two programs. Its tokens come from a table that it shares with the other."""

    def __init__(self, lens: Lens, tokens: Table[object], terms: Terms) -> None:
        self.lens, self.flat, self.program = lens, lens.flat, lens.flat.program
        self.terms, self._tokens = terms, tokens
        has_placements = terms.has_digests and terms.has_axes and not terms.has_printed_one
        self.avals = [
            tokens[terms.type_of(aval), aval.placement_text if has_placements else ""]
            for aval in self.program.avals
        ]
        self.literals = [
            tokens[self._number(literal), self.avals[literal.aval]]
            for literal in self.program.literals
        ]
        self._operations: dict[int, tuple[int, int]] = {}
        self._lines: dict[int, list[str]] = {}
        self._exact = column([-1]) * self.flat.equation_count  # -1 until it is asked for.

    def _number(self, literal: Literal) -> str:
        if literal.contents is None and not self.terms.has_large_literals:
            return ""
        if self.terms.has_printed_one:
            return _rounded(literal.text, self.program.avals[literal.aval].dtype)
        return literal_digest(literal if self.terms.has_details else literal._replace(contents=""))

    def bodies(self, equation: Equation) -> list[Site]:
        """Those that are compared. JAX does not print the index maps of a Pallas kernel."""
        sites = self.flat.bodies_of.get(equation, [])
        if self.terms.has_printed_one and self.lens.operation(equation).primitive == "pallas_call":
            return [site for site in sites if not site.call or site.call.kind != "aside"]
        return sites

    def params(self, operation: Operation) -> list[Param]:
        """Those that are compared, with no digest that is not."""
        name, terms = operation.primitive, self.terms
        params = [param for param in operation.params if (name, param.name) not in terms.skipped]
        if terms.has_printed_one:
            params = [param._replace(text=_written_out(param.text)) for param in params]
        return params if terms.has_digests else [param._replace(digest="") for param in params]

    def context(self, operation: Operation) -> list[Param]:
        known = [setting for setting in operation.context if setting.name in self.terms.settings]
        return known if self.terms.has_digests else [s._replace(digest="") for s in known]

    def operation_tokens(self, operation: Operation) -> tuple[int, int]:
        """One for its primitive with its params, and one for its context."""
        if id(operation) not in self._operations:
            params, context = map(_contents, (self.params(operation), self.context(operation)))
            tokens = self._tokens[operation.primitive, params], self._tokens[context]
            self._operations[id(operation)] = tokens
        return self._operations[id(operation)]

    def aval_tokens(self, values: Sequence[Value]) -> list[int]:
        return [self.avals[self.flat.avals[value]] for value in values]

    def exact(self, equation: Equation) -> int:
        """Equal for equations that differ at most in the variables that they read."""
        if self._exact[equation] < 0:
            literals = [self.literals[~a] if a < 0 else -1 for a in self.lens.operands(equation)]
            avals = self.aval_tokens(self.lens.results(equation))
            key = (
                *self.operation_tokens(self.lens.operation(equation)),
                len(avals),
                *avals,
                *literals,
            )
            self._exact[equation] = self._tokens[key]
        return self._exact[equation]

    def lines(self, file: int) -> list[str]:
        """Of the copy of a source file that the program holds."""
        if file not in self._lines:
            self._lines[file] = (self.program.files[file].text or "").split("\n")
        return self._lines[file]

    def primitive(self, equation: Equation) -> str:
        return self.flat.operation(equation).primitive


def _written_out(text: str) -> str:
    repeated = _REPEATED.fullmatch(text)
    return f"({', '.join([repeated[1]] * int(repeated[2]))})" if repeated else text


def _rounded(text: str, dtype: str | None) -> str:
    """JAX prints the digits of a Python float, and a trace the fewest that give its dtype's."""
    try:
        fraction, exponent = math.frexp(float(text))
    except ValueError:
        return text
    if dtype not in _SIGNIFICANT_BITS or not math.isfinite(fraction):
        return text
    bits = _SIGNIFICANT_BITS[dtype]
    return repr(math.ldexp(round(math.ldexp(fraction, bits), 0), exponent - bits))


def _contents(params: list[Param]) -> tuple[tuple[str, str], ...]:
    """A digest leaves out the names and the lines of functions, which a text would not."""
    return tuple(sorted((param.name, param_digest(param)) for param in params))


def compared_sides(old: Lens, new: Lens) -> tuple[Side, Side]:
    terms = _terms(old.flat.program, new.flat.program)
    tokens: Table[object] = Table()
    return Side(old, tokens, terms), Side(new, tokens, terms)


def are_identical(old: Side, new: Side) -> bool:
    """Whether they are numbered alike and agree in every part that a diff compares."""
    before, after = old.program, new.program
    if (old.avals, old.literals, old.lens.dce) != (new.avals, new.literals, new.lens.dce):
        return False
    if old.lens.dce and (before.pruning, before.prunings) != (after.pruning, after.prunings):
        return False
    if len(before.bodies) != len(after.bodies) or len(before.operations) != len(after.operations):
        return False
    for left, right in zip(before.bodies, after.bodies, strict=True):
        if _compared_parts(left) != _compared_parts(right):
            return False
    return all(
        old.operation_tokens(was) == new.operation_tokens(now)
        and [call.body for call in was.calls] == [call.body for call in now.calls]
        for was, now in zip(before.operations, after.operations, strict=True)
    )


def _compared_parts(body: Body) -> tuple[object, ...]:
    binders = body.const_previews, body.const_digests, body.binder_count
    wiring = body.operand_starts, body.operands, body.result_starts, body.results, body.outputs
    return binders, body.operations, body.avals, wiring


def _terms(old: Program, new: Program) -> Terms:
    if old.read_from or new.read_from:
        is_alike, is_mixed = old.read_from == new.read_from, not (old.read_from and new.read_from)
        return Terms(is_alike, True, frozenset(), _unprinted(old, new), False, is_mixed)
    has_details = bool(old.python_version and new.python_version)
    is_same_jax = old.jax_version == new.jax_version
    has_digests = has_details and is_same_jax and old.python_version == new.python_version
    settings = [
        {s.name for o in side.operations for s in o.context if is_same_jax or not s.digest}
        for side in (old, new)
    ]
    skipped: set[_ParamName] = set()
    if not has_digests:
        texts = _texts(old), _texts(new)
        for operation in (*old.operations, *new.operations):
            for param in operation.params:
                # Release 0.1 wrote records in other words, and a function's text is a mere name.
                is_unreliable = param.note or not has_details or WITHHELD in param.text
                name = operation.primitive, param.name
                if param.digest and is_unreliable and texts[0][name] != texts[1][name]:
                    skipped.add(name)
    literals = (*old.literals, *new.literals)
    are_known = has_details and all(it.contents is not None or it.digest for it in literals)
    shared = frozenset(settings[0] & settings[1])
    has_axes = not any(WITHHELD in axis for side in (old, new) for axis in mesh_axes(side))
    return Terms(has_digests, has_details, shared, frozenset(skipped), are_known, has_axes=has_axes)


def _unprinted(old: Program, new: Program) -> frozenset[_ParamName]:
    """The params that JAX's printer or a profile leaves out, or has in other words."""
    if {old.read_from, new.read_from} == {"hlo", "profile"}:
        return frozenset({*_texts(old), *_texts(new)})
    if bool(old.read_from) == bool(new.read_from):
        return frozenset()
    traced, printed = (new, old) if old.read_from else (old, new)
    own, theirs = _texts(traced), _texts(printed)
    inexact = {(it.primitive, p.name) for it in traced.operations for p in it.params if p.digest}
    inexact |= {name for name, texts in theirs.items() if any(map(_REWORDED.search, texts))}
    unlike = {name for name in inexact if own[name] != theirs.get(name)}
    sparse = {
        name
        for name, texts in own.items()
        if texts & _LEFT_OUT and not texts <= theirs.get(name, set())
    }
    return frozenset({*unlike, *sparse, *(own.keys() ^ theirs.keys())})


def _texts(program: Program) -> defaultdict[_ParamName, set[str]]:
    texts: defaultdict[_ParamName, set[str]] = defaultdict(set)
    for operation in program.operations:
        for param in operation.params:
            texts[operation.primitive, param.name].add(param.text)
    return texts
