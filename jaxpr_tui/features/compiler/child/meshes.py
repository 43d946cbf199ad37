"""From XLA's numbers of devices to the axes of the user's mesh."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import Any

import jax
import numpy as np

from jaxpr_tui.program.model import Mesh, Sharding
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.avals import describe_sharding
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_IOTA = r"\[([\d,]+)\](?:T\(([\d,]+)\))?"


def mesh_of(kept: KeptTrace, devices: int) -> Mesh | None:
    """The first one that the program names, and that has all of its devices."""
    trace, program = kept.trace, kept.program
    equations = (equation for body in kept.bodies() for equation in jaxprs.opened(body).eqns)
    params = (value for equation in equations for value in equation.params.values())
    for group in (trace.in_shardings, trace.placements, trace.out_shardings, [trace.mesh], params):
        for value in group:
            mesh = value.mesh if isinstance(value, jax.sharding.NamedSharding) else value
            is_mesh = isinstance(mesh, (jax.sharding.Mesh, jax.sharding.AbstractMesh))
            if is_mesh and not mesh.empty and mesh.size == devices:
                whole = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
                return (describe_sharding(whole) or Sharding()).mesh
    return next((aval.placement.mesh for aval in program.avals if aval.placement), None)


def _numbers(text: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", text)))


def _iota(sizes: str, order: str | None) -> Any:
    ids = np.arange(np.prod(_numbers(sizes))).reshape(_numbers(sizes))
    return ids.transpose(_numbers(order)) if order else ids


def groups_in(text: str, devices: int) -> Any:
    """A row of devices for each group of a collective. None for a form that is not known."""
    if found := re.search(rf"replica_groups=\[([\d,]+)\]<={_IOTA}", text):
        return _iota(found[2], found[3]).reshape(_numbers(found[1]))
    if found := re.search(
        r"(?:replica_groups|source_target_pairs)=\"?\{((?:\{[\d,]*\},?)*)\}", text
    ):
        groups = [_numbers(group) for group in re.findall(r"\{[\d,]+\}", found[1])]
        return (
            np.array(groups or [list(range(devices))]) if len(set(map(len, groups))) < 2 else None
        )
    found = re.search(
        r"replica_groups=mesh\[([^\]]*)\](?:, device_ids=\((.*?)\))? ?\{([^}]*)\}", text
    )
    if found is None:
        return None
    sizes = {name: int(size) for name, size in re.findall(r"'([^']*)'=(\d+)", found[1])}
    ids = np.arange(devices)
    if found[2]:
        iota = re.search(_IOTA, found[2].rpartition("<=")[2])
        ids = _iota(iota[1], iota[2]) if iota else np.array(_numbers(found[2]))
    # A part of an axis is written with the size of what lies before it, and its own: 'data':(1)2.
    parts = [
        (name, int(before or 1), int(size or sizes[name]))
        for name, before, size in re.findall(r"'([^']*)'(?::\((\d+)\)(\d+))?", found[3])
    ]
    pieces = []
    for name, size in sizes.items():
        edges = (edge for it, before, own in parts if it == name for edge in (before, before * own))
        pieces += [(name, low, high // low) for low, high in pairwise(sorted({1, size, *edges}))]
    used = [pieces.index(part) for part in parts if part[2] > 1]
    grid = np.moveaxis(ids.reshape([size for *_, size in pieces]), used, range(len(used)))
    return grid.reshape(np.prod(grid.shape[: len(used)], dtype=int), -1).T


def axes_along(groups: Any, mesh: Mesh) -> tuple[str, ...]:
    """Those whose coordinate differs within a row, the slowest to change first."""
    coordinates = np.unravel_index(groups, [size for _, size in mesh.axes])
    changes = {
        name: np.count_nonzero(np.diff(coordinate, axis=1))
        for (name, _), coordinate in zip(mesh.axes, coordinates, strict=True)
    }
    return tuple(sorted(filter(changes.__getitem__, changes), key=changes.__getitem__))


def sharding_in(text: str, rank: int, mesh: Mesh) -> Sharding | None:
    """Of an instruction with one result. None if it has none, or one that is not known."""
    if re.search(r"sharding=\{(mesh\[[^\]]*\], )?replicated\}", text):
        return Sharding(mesh, ((),) * rank)
    if found := re.search(r"sharding=\{mesh\[[^\]]*\], \[([^\]:]*)\]\}", text):
        dimensions = re.findall(r"\{[^}]*\}", found[1])
        spec = tuple(tuple(re.findall(r"'([^']*)'", dimension)) for dimension in dimensions)
        sharding = Sharding(mesh, spec)
        return None if sharding.has_stray_axis else sharding
    pattern = (
        rf"sharding=\{{devices=\[([\d,]+)\](?:<={_IOTA}|([\d,]+))( last_tile_dim_replicate)?\}}"
    )
    if (found := re.search(pattern, text)) is None:
        return None
    ids = np.array(_numbers(found[4])) if found[4] else _iota(found[2], found[3])
    tiles = ids.reshape(_numbers(found[1]))
    rows = (np.moveaxis(tiles, axis, -1).reshape(-1, tiles.shape[axis]) for axis in range(rank))
    spec = tuple(axes_along(groups, mesh) for groups in rows)
    sizes = dict(mesh.axes)
    parts = tuple(np.prod([sizes[axis] for axis in axes]) for axes in spec)
    return Sharding(mesh, spec) if parts == tiles.shape[:rank] else None
