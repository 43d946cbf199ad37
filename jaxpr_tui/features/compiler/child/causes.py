"""Which equation needs a collective that XLA has inserted, and for which of its operands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from jaxpr_tui.program.model import Aval, Sharding
from jaxpr_tui.xla.linking import LinkedInstruction, LinkedModule
from jaxpr_tui.xla.shapes import Array

_PLACING = ("reshard", "sharding_constraint", "mesh_cast")

Spec = tuple[tuple[str, ...], ...]  # For each dimension, the mesh axes that split it.


class Causes:
    def __init__(self, linked: LinkedModule, chosen: Mapping[int, Sharding]) -> None:
        """`chosen` has the shardings that XLA gave the results of equations, by path."""
        self._linked, self._chosen = linked, chosen

    # Equations

    def reader_of_move(self, row: LinkedInstruction) -> list[int]:
        """XLA may name a move after the equation whose result it moves, and not the reader."""
        linked = self._linked
        makers = linked.nearest_named(row, linked.operands_of)
        readers = linked.nearest_named(row, linked.users_of)
        own = set(row.owners)
        is_makers = any(own.intersection(maker.owners) for maker in makers)
        is_readers = any(own.intersection(reader.owners) for reader in readers)
        if own and all(map(self._moves_nothing, own)):
            return self._first_reader(row, own)
        return readers[0].owners[:1] if is_makers and readers and not is_readers else []

    def _first_reader(self, row: LinkedInstruction, own: set[int]) -> list[int]:
        """Past the copies and conversions that bear the name of the move."""
        pending = self._linked.users_of(row)
        while pending:
            user = pending.pop(0)
            if others := [path for path in user.owners if path not in own]:
                return others[:1]
            pending += self._linked.users_of(user)
        return []

    def _moves_nothing(self, path: int) -> bool:
        if self._linked.operation(path).primitive not in _PLACING:
            return False
        body = self._linked.body_of(path)
        result = body.results_of(self._linked.table.paths.positions[path])[0]
        after = _spec(self._placement(self._aval(path, result)) or self._chosen.get(path))
        return after is not None and after == self._spec_of(path, self.operands(path)[0])

    # Operands

    def split_operands(self, path: int, axes: Sequence[str]) -> tuple[int, ...]:
        """The positions of those that are known to be split along one of the axes."""
        specs = (self._spec_of(path, value) for value in self.operands(path))
        return tuple(
            position
            for position, spec in enumerate(specs)
            if spec and any(axis in axes for dimension in spec for axis in dimension)
        )

    def moved_operand(
        self, row: LinkedInstruction, path: int, axes: Sequence[str], results: Sequence[Array]
    ) -> tuple[int, ...]:
        """The position of the one whose data a gather or an exchange moves. Empty if in doubt."""
        operands, linked = self.operands(path), self._linked
        candidates = self.split_operands(path, axes)
        if len({operands[position] for position in candidates}) == 1:
            return candidates[:1]
        sources = [row]
        while len(earlier := linked.operands_of(sources[-1])) == 1:
            sources += earlier
        makers = {owner for source in sources[1:] for owner in source.owners}
        binder = linked.binder_of(sources[-1].instruction)
        traced = [k for k, it in enumerate(operands) if self._comes_from(path, it, makers, binder)]
        if len({operands[position] for position in traced}) == 1:
            return tuple(traced[:1])
        sizes = sorted(results[-1].shape)
        alike = [
            k for k in candidates if sorted(self._aval(path, operands[k]).shape or ()) == sizes
        ]
        return tuple(alike) if len(alike) == 1 else ()

    def _comes_from(self, path: int, value: int, makers: set[int], binder: int | None) -> bool:
        """Through equations that have no other operand."""
        while value >= 0 and (definer := self._linked.definer(path, value)) is not None:
            if definer in makers:
                return True
            if len(operands := self.operands(definer)) != 1:
                return False
            path, value = definer, operands[0]
        return binder is not None and self._linked.top_binder(path, value) == binder

    def operands(self, path: int) -> Sequence[int]:
        return self._linked.body_of(path).operands_of(self._linked.table.paths.positions[path])

    def _aval(self, path: int, value: int) -> Aval:
        program, body = self._linked.program, self._linked.body_of(path)
        return program.avals[program.literals[~value].aval if value < 0 else body.avals[value]]

    def _placement(self, aval: Aval) -> Sharding | None:
        """An aval tells its splits only along explicit axes."""
        mesh = aval.placement.mesh if aval.placement else None
        return aval.placement if mesh and len(mesh.explicit) == len(mesh.axes) else None

    def _spec_of(self, path: int, value: int) -> Spec | None:
        if value < 0:
            return ()
        if placement := self._placement(self._aval(path, value)):
            return _spec(placement)
        if (definer := self._linked.definer(path, value)) is not None:
            return _spec(self._chosen.get(definer))
        program, binder = self._linked.program, self._linked.top_binder(path, value)
        first = program.bodies[-1].binder_count - len(program.input_placements)
        if binder is None or binder < first:
            return None
        return _spec(program.input_placements[binder - first])


def _spec(sharding: Sharding | None) -> Spec | None:
    """Without the dimensions at its end that nothing splits."""
    if sharding is None or sharding.mesh is None or sharding.unreduced:
        return None
    dimensions = [axes for axes in sharding.spec if axes is not None]
    if len(dimensions) < len(sharding.spec):
        return None
    while dimensions and not dimensions[-1]:
        dimensions.pop()
    return tuple(dimensions)
