"""Avals and shardings as they are shown: without the axes of a mesh that have size 1."""

from __future__ import annotations

import re

from jaxpr_tui.program.model import Aval, Sharding

_SPLIT = re.compile(r"@(\([^()]*\)|[^,\]]+)")


def _trivial_axes(sharding: Sharding | None) -> set[str]:
    axes = sharding.mesh.axes if sharding and sharding.mesh else ()
    return {name for name, size in axes if size == 1}


def aval_text(aval: Aval, marks_weak: bool = False) -> str:
    text = aval.marked if marks_weak else aval.text
    if "@" not in text or not (trivial := _trivial_axes(aval.placement)):
        return text

    def without_trivial(split: re.Match[str]) -> str:
        axes = [axis for axis in split[1].strip("()").split(",") if axis.strip() not in trivial]
        return f"@({','.join(axes)})" if axes[1:] else "".join(f"@{axis}" for axis in axes)

    return _SPLIT.sub(without_trivial, text)


def shown(sharding: Sharding) -> Sharding:
    """A mesh of one device keeps its axes, since nothing else would be left of it."""
    mesh, trivial = sharding.mesh, _trivial_axes(sharding)
    if mesh is None or not trivial or mesh.size == 1 or sharding.verbatim_spec:
        return sharding

    def kept(axes: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(axis for axis in axes if axis not in trivial)

    return sharding._replace(
        mesh=mesh._replace(
            axes=tuple(axis for axis in mesh.axes if axis[0] not in trivial),
            explicit=kept(mesh.explicit),
            manual=kept(mesh.manual),
        ),
        spec=tuple(axes and kept(axes) for axes in sharding.spec),
    )


def of_a_type(placement: Sharding) -> str:
    """On Auto axes every type has an empty spec, which would read as that of a replicated array."""
    sharding = shown(placement)
    mesh = sharding.mesh
    if mesh is None or mesh.explicit or mesh.manual or sharding.parts > 1 or sharding.unknown:
        return sharding.description
    return f"on {mesh.text}" + (f" in {sharding.memory_kind}" if sharding.memory_kind else "")
