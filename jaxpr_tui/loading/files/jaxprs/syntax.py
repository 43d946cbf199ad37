"""The bodies of a printed jaxpr as the text has them, before they are linked to each other."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from jaxpr_tui.program.model import Column, column

BODY = "\0"  # In the text of params, in place of each body that is written out there.
# The name of a result that nothing reads. If a jit's result is one, JAX gives that name to the
# variable inside its body too, and there it is read.
DROPPED = "_"
_MOST_DROPPED = 100


@dataclass(eq=False)
class PrintedBody:
    """Its columns are those of a `Body`. They refer to the tables of its `Printed`."""

    const_count: int = 0
    input_count: int = 0
    names: list[str] = field(default_factory=list)
    avals: Column = field(default_factory=column)
    operations: Column = field(default_factory=column)
    positions: Column = field(default_factory=column)  # In the text, on the line of its comment.
    operand_starts: Column = field(default_factory=lambda: column([0]))
    operands: Column = field(default_factory=column)
    result_starts: Column = field(default_factory=lambda: column([0]))
    results: Column = field(default_factory=column)
    outputs: Column = field(default_factory=column)
    atoms: dict[str, int] = field(default_factory=dict)  # What each word stands for, so far.
    dropped: list[int] = field(default_factory=list)
    has_refs: bool = False

    def bind(self, name: str, aval: int) -> int:
        value = len(self.names)
        if name == DROPPED:
            self.dropped.append(value)
        else:
            self.atoms[name] = value
        self.names.append(name)
        self.avals.append(aval)
        return value

    def count_binders(self, consts: int, inputs: int) -> None:
        self.const_count, self.input_count = consts, inputs

    def note_a_ref(self) -> None:
        self.has_refs = True

    def likeliest_dropped(self, aval: int) -> tuple[int, bool]:
        """The one that is meant where a `_` is read, and whether no other could be."""
        recent = self.dropped[-_MOST_DROPPED:]
        alike = [it for it in recent if self.avals[it] == aval] or recent
        return alike[-1], len(alike) == 1

    def end_equation(self, operation: int, position: int) -> None:
        """Its operands and its results have been appended."""
        self.operations.append(operation)
        self.positions.append(position)
        self.operand_starts.append(len(self.operands))
        self.result_starts.append(len(self.results))

    def drop_last_equation(self) -> None:
        for by_equation in (
            self.operations,
            self.positions,
            self.operand_starts,
            self.result_starts,
        ):
            by_equation.pop()
        del self.operands[self.operand_starts[-1] :], self.results[self.result_starts[-1] :]


class Lets(dict[str, PrintedBody]):
    """The shared bodies of one jaxpr. One may be named before it is defined."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__


class PrintedOperation(NamedTuple):
    """All but the first two fields are empty where the params alone decide what it does."""

    primitive: str
    params: str
    held: tuple[PrintedBody, ...] = ()
    lets: Lets | None = None
    operands: tuple[int, ...] = ()  # Their avals, like the next.
    results: tuple[int, ...] = ()
    is_cut: bool = False


class Gap(NamedTuple):
    """The first place at which a part of the jaxpr is missing."""

    position: int
    words: str  # They go before "line N".


class Printed(NamedTuple):
    top: PrintedBody
    operations: list[PrintedOperation]
    avals: list[str]
    literals: list[tuple[str, int]]
    gap: Gap | None
    guessed: list[int]  # The positions at which one of several `_` is read.
    passed_over: list[int]  # The positions of other output that has come between its lines.
