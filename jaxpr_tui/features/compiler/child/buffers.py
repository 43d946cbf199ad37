"""What makes up XLA's bytes on a device, and what became of each donated input."""

from __future__ import annotations

from jaxpr_tui.features.compiler.record.hlo import NONE, Buffer, Donation, Memory
from jaxpr_tui.tracing.compiling.compilation import Compilation
from jaxpr_tui.xla import heap, hlo_text, linking
from jaxpr_tui.xla.hlo_text import Instruction
from jaxpr_tui.xla.linking import LinkedInstruction, LinkedModule


def parameters(compilation: Compilation) -> dict[int, tuple[int, Instruction]]:
    """By its number, the binder of each. JAX leaves out the inputs that nothing reads."""
    found = {}
    for instruction in compilation.linked.module.entry.instructions.values():
        if instruction.opcode == "parameter":
            known = compilation.linked.binder_of(instruction)
            binder = NONE if known is None else known
            found[int(instruction.rest.partition(")")[0])] = binder, instruction
    return found


def memory(compilation: Compilation) -> Memory | None:
    linked, figures = compilation.linked, compilation.compiled.executable.memory_analysis()
    if figures is None:
        return None
    aliases = hlo_text.aliases(linked.module)
    reused = set(aliases.values())
    buffers = [
        Buffer("argument", hlo_text.size_of(instruction.shape), NONE, binder, number in reused)
        for number, (binder, instruction) in parameters(compilation).items()
    ]
    root = linked.by_name[linked.module.entry.root]
    makers = linked.operands_of(root) if root.instruction.opcode == "tuple" else []
    for position, array in enumerate(hlo_text.arrays_in(root.instruction.shape)):
        if position not in aliases:
            maker = makers[position] if position < len(makers) else root
            buffers.append(_charged(Buffer("output", array.size), linked, [maker]))
    for size, writers in heap.live_at_peak(compilation.compiled.assignment):
        rows = [linked.by_name[name] for name in writers if name in linked.by_name]
        buffers.append(_charged(Buffer("temporary", size), linked, rows))
    return Memory(
        figures.argument_size_in_bytes,
        figures.output_size_in_bytes,
        figures.temp_size_in_bytes,
        figures.alias_size_in_bytes,
        tuple(buffer for buffer in buffers if buffer.size),
    )


def _charged(buffer: Buffer, linked: LinkedModule, writers: list[LinkedInstruction]) -> Buffer:
    """A loop's carry begins as a nameless fill, and is charged to the kernel that writes it."""
    kernels = (
        row for row in writers if row.owners and row.kind in (linking.KERNEL, linking.LIBRARY)
    )
    for row in (*kernels, *writers):
        if owners := linked.owners_or_near(row):
            return buffer._replace(path=owners[0], is_borrowed=not row.owners)
    return buffer


def donations(compilation: Compilation) -> tuple[Donation, ...]:
    program, module = compilation.linked.program, compilation.linked.module
    top, aliases = program.bodies[-1], hlo_text.aliases(module)
    by_binder = {binder: (number, it) for number, (binder, it) in parameters(compilation).items()}
    outputs = hlo_text.arrays_in(module.entry.instructions[module.entry.root].shape)
    atoms = (program.literals[~a].aval if a < 0 else top.avals[a] for a in top.outputs)
    results = [program.avals[aval] for aval in atoms]
    found = []
    for binder in (len(top.const_previews) + position for position in program.donated):
        aval = program.avals[top.avals[binder]]
        if binder not in by_binder:
            found.append(
                Donation(binder, aval.nbytes or 0, "nothing reads it, so JAX leaves it out")
            )
            continue
        number, instruction = by_binder[binder]
        shard = hlo_text.arrays_in(instruction.shape)
        alike = [position for position, array in enumerate(outputs) if [array] == shard]
        if len(outputs) == len(results):  # Arrays of two shapes can have shards of one.
            alike = [position for position in alike if results[position].shape == aval.shape]
        if number in aliases.values():
            why = ""
        elif all(result.dtype != aval.dtype for result in results):
            why = f"no result is {aval.dtype}"
        elif all((result.dtype, result.shape) != (aval.dtype, aval.shape) for result in results):
            why = f"no {aval.dtype} result has its shape"
        elif not alike:
            why = "the results of its type are sharded otherwise"
        elif all(position in aliases for position in alike):
            why = "other donated inputs have taken all the results of its type"
        else:
            why = "a result of its type is free, and XLA did not pair them"
        found.append(Donation(binder, hlo_text.size_of(instruction.shape), why))
    return tuple(found)
