"""Whose bytes a figure of the jaxpr counts, where a program lies on several devices."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.program.model import Aval, Mesh


class Devices(NamedTuple):
    number: int | None = 1  # None if there are several, and the avals do not say how many.
    is_split_known: bool = True  # Whether each aval says how much of it a device holds.

    @property
    def words(self) -> str:
        """To follow a figure of bytes. Empty on one device."""
        if self.number == 1:
            return ""
        return f"summed over {'all' if self.number is None else f'{self.number:,}'} devices"

    @property
    def remark(self) -> str:
        return self.words and f"Bytes are {self.words}, with a replicated array counted once."


def devices(lens: Lens) -> Devices:
    return lens.derived(_devices)


def _devices(lens: Lens) -> Devices:
    program = lens.flat.program
    placements = [*(aval.placement for aval in program.avals), *program.input_placements]
    meshes = {placement.mesh for placement in placements if placement and placement.mesh}
    shards = max((site.shards or 1 for site in lens.flat.sites), default=1)
    count = max([shards, *(mesh.size for mesh in meshes)])
    is_left_to_xla = any(it.primitive == "sharding_constraint" for it in program.operations)
    is_left_to_xla |= any(it.name.startswith("sharding of output") for it in program.settings)
    if not meshes and count == 1 and is_left_to_xla:
        return Devices(None, False)
    return Devices(count, bool(meshes) and all(map(tells_its_splits, meshes)))


def tells_its_splits(mesh: Mesh) -> bool:
    """Along an automatic axis, only XLA knows how a value is split."""
    return mesh.size_along({*mesh.explicit, *mesh.manual}) == mesh.size


def bytes_on_a_device(aval: Aval) -> int | None:
    """Inside a `shard_map`, the aval is that of a shard already."""
    if aval.nbytes is None or aval.placement is None:
        return aval.nbytes
    return -(-aval.nbytes // max(aval.placement.parts, 1))


def backend_caveat(backend: str) -> str:
    return "A CPU's figures do not forecast an accelerator's." if backend == "cpu" else ""
