"""What makes up XLA's bytes on a device, and what became of each donated input."""

from __future__ import annotations

from jaxpr_tui.features.compiler.record.hlo import NONE, Buffer, Donation
from jaxpr_tui.xla import hlo_text, linking, shapes
from jaxpr_tui.xla.heap import LiveBuffer
from jaxpr_tui.xla.hlo_text import Instruction
from jaxpr_tui.xla.linking import LinkedInstruction, LinkedModule


def parameters(linked: LinkedModule) -> dict[int, tuple[int, Instruction]]:
    """By its number, the binder of each. JAX leaves out the inputs that nothing reads."""
    found = {}
    for instruction in linked.module.entry.instructions.values():
        if instruction.opcode == "parameter":
            known = linked.binder_of(instruction)
            found[instruction.parameter_number] = NONE if known is None else known, instruction
    return found


def size_on_device(instruction: Instruction, backend: str) -> int:
    return sum(shapes.size_on_device(it, backend) for it in shapes.arrays_in(instruction.shape))


def live(linked: LinkedModule, temporaries: list[LiveBuffer], backend: str) -> tuple[Buffer, ...]:
    """All that the device holds at the peak."""
    aliases = hlo_text.aliases(linked.module)
    reused = set(aliases.values())
    buffers = [
        Buffer("argument", size_on_device(instruction, backend), NONE, binder, number in reused)
        for number, (binder, instruction) in parameters(linked).items()
    ]
    root = linked.by_name[linked.module.entry.root]
    makers = linked.operands_of(root) if root.instruction.opcode == "tuple" else []
    for position, array in enumerate(shapes.arrays_in(root.instruction.shape)):
        if position not in aliases:
            maker = makers[position] if position < len(makers) else root
            output = Buffer("output", shapes.size_on_device(array, backend))
            buffers.append(_charged(output, linked, [maker]))
    for size, writers, _, is_at_peak in temporaries:
        rows = [linked.by_name[name] for name in writers if name in linked.by_name]
        buffers.append(_charged(Buffer("temporary", size, is_at_peak=is_at_peak), linked, rows))
    return tuple(buffer for buffer in buffers if buffer.size)


def _charged(buffer: Buffer, linked: LinkedModule, writers: list[LinkedInstruction]) -> Buffer:
    """A loop's carry begins as a nameless fill, and is charged to the kernel that writes it."""
    kernels = (
        row for row in writers if row.owners and row.kind in (linking.KERNEL, linking.LIBRARY)
    )
    for row in (*kernels, *writers):
        if owners := linked.owners_or_near(row):
            return buffer._replace(path=owners[0], is_borrowed=not row.owners)
    return buffer


def donations(linked: LinkedModule) -> tuple[Donation, ...]:
    program, module = linked.program, linked.module
    top, aliases = program.bodies[-1], hlo_text.aliases(module)
    by_binder = {binder: (number, it) for number, (binder, it) in parameters(linked).items()}
    outputs = shapes.arrays_in(module.entry.instructions[module.entry.root].shape)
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
        shard = [array[:2] for array in shapes.arrays_in(instruction.shape)]
        alike = [position for position, array in enumerate(outputs) if [array[:2]] == shard]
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
        found.append(Donation(binder, stored_size(instruction), why))
    return tuple(found)


def stored_size(instruction: Instruction) -> int:
    return sum(array.stored_size for array in shapes.arrays_in(instruction.shape))
