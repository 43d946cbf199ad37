"""A large input that is whole on every device, beside others that are sharded."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.parameters import argument_of
from jaxpr_tui.analysis.reports.consts import first_reader
from jaxpr_tui.program.text import size_text

_LARGE = 4 << 20  # Bytes.


def find(lens: Lens) -> Iterator[Finding]:
    flat, program = lens.flat, lens.flat.program
    given = program.input_placements or [None] * len(flat.top.inputs)
    places = {
        it: asked or flat.aval(it).placement
        for it, asked in zip(flat.top.inputs, given, strict=True)
    }
    sharded = [value for value, place in places.items() if place and place.parts > 1]
    arguments = [argument_of(flat.path(value)) for value in flat.top.inputs]
    in_part = {argument_of(flat.path(value)) for value in sharded}
    shapes = {flat.aval(value).shape for value in sharded}
    for value, place in places.items() if sharded else ():
        aval, argument = flat.aval(value), argument_of(flat.path(value))
        if not (place and place.mesh and place.mesh.size > 1 and place.parts == 1):
            continue
        if (aval.nbytes or 0) < _LARGE or None in place.spec or place.on_host:
            continue
        # A whole tree that is replicated beside a sharded batch is plain data parallelism.
        is_odd_one_out = (
            argument in in_part or aval.shape in shapes or arguments.count(argument) == 1
        )
        if is_odd_one_out and (reader := first_reader(lens, value)) is not None:
            message = (
                f"{flat.path(value) or 'An input'}, {aval.text}, takes {size_text(aval.nbytes)} on "
                f"each of {place.mesh.size:,} devices, while "
                f"{flat.path(sharded[0]) or 'another'} is sharded."
            )
            yield Finding(frame_of(flat, reader), message, [flat.item_of_value(value)])


CHECK = Check(
    "slow",
    "On a mesh, an input of 4 MiB or more is whole on every device, beside "
    "others that are sharded.",
    "It has often been missed by a rule for sharding, or was made without one, as an optimizer's "
    "state may be. A tree of weights of which none is sharded is data parallelism, and passes.",
    "Give it a PartitionSpec that splits one of its axes.",
    wrong="""
    mesh = jax.sharding.Mesh(jax.devices(), "data")
    rows, whole = (jax.NamedSharding(mesh, jax.P(axis)) for axis in ("data", None))
    f = jax.jit(lambda w, m: w + m, in_shardings=(rows, whole))
    f_args = (jax.ShapeDtypeStruct((2048, 1024), jnp.float32),) * 2
    """,
    right="""
    mesh = jax.sharding.Mesh(jax.devices(), "data")
    rows = jax.NamedSharding(mesh, jax.P("data"))
    f = jax.jit(lambda w, m: w + m, in_shardings=(rows, rows))
    f_args = (jax.ShapeDtypeStruct((2048, 1024), jnp.float32),) * 2
    """,
    find=find,
)
