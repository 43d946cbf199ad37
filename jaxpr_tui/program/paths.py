"""How an attachment names an equation at one call site of its body."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxpr_tui.program.codec import Malformed
from jaxpr_tui.program.model import Call, Column, Program, column

TOP = -1  # In place of a path, for the top level.
# One path, spelt out: a call and a position for each level. It is empty for the top level.
Address = tuple[int, ...]


class Paths(NamedTuple):
    """Path `k` is equation `positions[k]` of body `calls[k]` of the equation `parents[k]`.

    A parent comes before its children. `Flat.equations_at` gives the number of each equation.
    """

    parents: Column
    calls: Column
    positions: Column


class PathTable:
    """Numbers the paths of one program as they are asked for."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.paths = Paths(column(), column(), column())
        self._bodies = column()
        self._numbers: dict[tuple[int, int, int], int] = {}

    def held_by(self, path: int) -> list[int]:
        """The bodies that the equation holds."""
        if path == TOP:
            return [len(self._program.bodies) - 1]
        return [call.body for call in self._calls(self._bodies[path], self.paths.positions[path])]

    def body_of(self, path: int) -> int:
        """The one that the equation lies in."""
        return self._bodies[path]

    def _calls(self, body: int, position: int) -> tuple[Call, ...]:
        operation = self._program.bodies[body].operations[position]
        return self._program.operations[operation].calls

    def child(self, parent: int, call: int, position: int) -> int:
        key = parent, call, position
        if key not in self._numbers:
            self._numbers[key] = len(self._bodies)
            self._bodies.append(self.held_by(parent)[call])
            for path_column, entry in zip(self.paths, key, strict=True):
                path_column.append(entry)
        return self._numbers[key]

    def of(self, place: Address) -> int:
        path = TOP
        for call, position in zip(place[::2], place[1::2], strict=True):
            path = self.child(path, call, position)
        return path

    def call_sites(self) -> Iterator[tuple[int, int, int]]:
        """Every body at every call site: its number, its holder's path, and which call it is."""
        pending = [TOP]
        while pending:
            holder = pending.pop()
            for call, body in enumerate(self.held_by(holder)):
                yield body, holder, call
                positions = range(len(self._program.bodies[body].operations))
                holders = [position for position in positions if self._calls(body, position)]
                pending += [self.child(holder, call, position) for position in holders]


def address_of(paths: Paths, path: int) -> Address:
    address: Address = ()
    while path != TOP:
        address, path = (paths.calls[path], paths.positions[path], *address), paths.parents[path]
    return address


def calls_at(program: Program, address: Address) -> tuple[Call, ...]:
    """The bodies that the equation at this address holds."""
    calls: tuple[Call, ...] = (Call("", len(program.bodies) - 1, "call"),)
    for call, position in zip(address[::2], address[1::2], strict=True):
        calls = program.operations[program.bodies[calls[call].body].operations[position]].calls
    return calls


def check_range(numbers: Sequence[int], lowest: int, end: int) -> None:
    if numbers and not lowest <= min(numbers) <= max(numbers) < end:
        raise Malformed("dangling reference in an attachment")


def validate(paths: Paths) -> None:
    """A path that leads to no equation is harmless, and is only left without one."""
    if not len(paths.parents) == len(paths.calls) == len(paths.positions):
        raise Malformed("the columns of the paths differ in length")
    if not all(TOP <= parent < number for number, parent in enumerate(paths.parents)):
        raise Malformed("dangling or cyclic path reference")
    if min(paths.calls, default=0) < 0 or min(paths.positions, default=0) < 0:
        raise Malformed("dangling path reference")
