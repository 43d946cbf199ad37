"""The places in a program into which the user's code can have put a string of its own."""

from __future__ import annotations

from jaxpr_tui.program.model import Program


def everywhere(program: Program) -> str:
    """With JAX's own words between them."""
    params = [*program.settings, *program.structures]
    texts = {program.name, *(scope.text for scope in program.scopes), *mesh_axes(program)}
    for operation in program.operations:
        params += (*operation.params, *operation.context)
        texts.update(call.label for call in operation.calls)
    for body in program.bodies:
        texts.update(body.input_names, body.output_names, body.const_names)
    texts.update(size for it in program.avals for size in it.shape or () if isinstance(size, str))
    texts.update(layer.detail for stack in program.tracer_stacks for layer in stack)
    return "\n".join(texts.union(param.text for param in params))


def freely_chosen(program: Program) -> str:
    """Only those in which a plain word is the user's as well: scopes, keys, tags and axes."""
    top = program.bodies[-1]
    texts = {*top.input_names, *top.output_names, *top.const_names, *mesh_axes(program)}
    texts.update(name for scope in program.scopes for name in scope.names)
    tags = (it for it in program.operations if it.primitive == "name")
    return "\n".join(texts.union(param.text for it in tags for param in it.params))


def mesh_axes(program: Program) -> list[str]:
    placements = [*(aval.placement for aval in program.avals), *program.input_placements]
    meshes = {it.mesh for it in placements if it and it.mesh}
    return sorted({name for mesh in meshes for name, _ in mesh.axes})
