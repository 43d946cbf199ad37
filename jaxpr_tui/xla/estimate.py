"""The bytes that a module needs, by the order of its instructions, for want of XLA's own."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from jaxpr_tui.xla import hlo_text, shapes
from jaxpr_tui.xla.assignments import Assignment
from jaxpr_tui.xla.heap import LiveBuffer
from jaxpr_tui.xla.hlo_text import Computation, Instruction, Module

# The results of these are the buffers of their operands.
_PASSING = {"tuple", "bitcast", "opt-barrier", "while", "add-dependency"}
# These need all of an operand while they write. Any other can write over one that it reads last.
_NOT_IN_PLACE = {"dot", "convolution", "custom-call", "copy", "transpose", "call", "conditional"}
_RUNNING = {"while", "call", "conditional"}
_OUTSIDE = -1  # In place of a buffer that belongs to a caller, or is a constant.


class _Peak(NamedTuple):
    size: int
    buffers: list[LiveBuffer]


def estimated(module: Module, backend: str) -> Assignment:
    peaks: dict[str, _Peak] = {}
    for computation in _running(module):
        peaks[computation.name] = _Liveness(computation, backend).peak(peaks)
    entry, reused = module.entry, set(hlo_text.aliases(module).values())
    parameters = [it for it in entry.instructions.values() if it.opcode == "parameter"]
    root, peak = entry.instructions[entry.root], peaks[entry.name]
    ends = [array for it in (*parameters, root) for array in shapes.arrays_in(it.shape)]
    return Assignment(
        arguments=sum(sum(_sizes(it, backend)) for it in parameters),
        outputs=sum(_sizes(root, backend)),
        temporaries=peak.size,
        aliased=sum(sum(_sizes(it, backend)) for it in parameters if it.parameter_number in reused),
        on_host=sum(array.stored_size for array in ends if array.space == shapes.HOST),
        live=peak.buffers,
        is_estimate=True,
    )


def _running(module: Module) -> list[Computation]:
    """Those whose instructions have buffers of their own, with the callers last."""
    names = {module.entry.name}
    for computation in reversed(module.computations.values()):
        for it in computation.instructions.values() if computation.name in names else ():
            names.update(it.callees if it.base in _RUNNING else ())
    return [it for it in module.computations.values() if it.name in names]


def _sizes(instruction: Instruction, backend: str) -> list[int]:
    return [shapes.size_on_device(it, backend) for it in shapes.arrays_in(instruction.shape)]


class _Liveness:
    """Of one computation. What it is given and what it returns is its caller's to count."""

    def __init__(self, computation: Computation, backend: str) -> None:
        self._computation, self._backend = computation, backend
        self._held: dict[str, list[int]] = {}  # By instruction, the buffer of each of its arrays.
        self._buffers: list[LiveBuffer] = []
        self._made: dict[int, list[int]] = defaultdict(list)  # By time.
        self._last_read: dict[int, int] = {}
        for time, instruction in enumerate(computation.instructions.values()):
            read = [it for reference in instruction.references for it in self._of(reference)]
            self._last_read.update(dict.fromkeys(read, time))
            self._held[instruction.name] = self._results(instruction, read, time)
        for buffer in self._held.get(computation.root, ()):
            if buffer != _OUTSIDE:
                self._buffers[buffer] = LiveBuffer(0, [])

    def _of(self, reference: str) -> list[int]:
        name, _, index = reference.partition("#")
        instruction = self._computation.instructions.get(name)
        if instruction is None or name not in self._held:
            return []
        if not index:
            return self._held[name]
        return self._held[name][shapes.arrays_of_element(instruction.shape, index)]

    def _results(self, instruction: Instruction, read: list[int], time: int) -> list[int]:
        sizes, opcode = _sizes(instruction, self._backend), instruction.opcode
        if opcode in ("parameter", "constant"):
            return [_OUTSIDE] * len(sizes)
        if opcode in _PASSING:
            return read
        if opcode == "get-tuple-element" and instruction.operands:
            index = instruction.attribute(r"index=(\d+)") or ""
            return self._of(f"{instruction.operands[0]}#{index}")
        if instruction.is_sequel:
            return read[-len(sizes) :] if instruction.base != "copy" else read[: len(sizes)]
        is_update = "dynamic-update-slice" in instruction.name.replace("_", "-") + opcode
        if is_update and len(sizes) == 1:
            return [it for it in read if it == _OUTSIDE or self._buffers[it].size == sizes[0]][:1]
        # The result of an asynchronous one begins with its operands.
        passed = read if instruction.shape.startswith("((") and instruction.phase else []
        for size in sizes[len(passed) :]:
            self._made[time].append(len(self._buffers))
            self._last_read[len(self._buffers)] = time
            self._buffers.append(LiveBuffer(size, [instruction.name]))
        return [*passed, *self._made[time]]

    def peak(self, inner: dict[str, _Peak]) -> _Peak:
        freed: dict[int, list[int]] = defaultdict(list)
        for buffer, time in self._last_read.items():
            if buffer != _OUTSIDE:
                freed[time].append(buffer)
        live, most, none = 0, 0, _Peak(0, [])
        moment, inside, overwritten = -1, none, set[int]()
        for time, instruction in enumerate(self._computation.instructions.values()):
            live += sum(self._buffers[it].size for it in self._made[time])
            callees = instruction.callees if instruction.base in _RUNNING else []
            held = max((inner[name] for name in callees), key=lambda it: it.size, default=none)
            reused = self._overwritten(instruction, self._made[time], freed[time])
            if (now := live + held.size - sum(self._buffers[it].size for it in reused)) > most:
                most, moment, inside, overwritten = now, time, held, reused
            live -= sum(self._buffers[it].size for it in freed[time])
        made = (it for time in range(moment + 1) for it in self._made[time])
        own = [it for it in made if self._last_read[it] >= moment and it not in overwritten]
        return _Peak(most, [*(self._buffers[it] for it in own), *inside.buffers])

    def _overwritten(self, instruction: Instruction, made: list[int], freed: list[int]) -> set[int]:
        is_fusion = instruction.opcode == "fusion"
        if instruction.opcode in _NOT_IN_PLACE or (is_fusion and "=kLoop" not in instruction.rest):
            return set()
        sizes = {self._buffers[it].size for it in made[:1]}
        return set([it for it in freed if it not in made and self._buffers[it].size in sizes][:1])
