"""The collectives of a module, each once, however its backend wraps, fuses or combines them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from jaxpr_tui.xla import shapes
from jaxpr_tui.xla.hlo_text import HOLDERS, Computation, Instruction, Module
from jaxpr_tui.xla.shapes import Array
from jaxpr_tui.xla.trip_counts import trip_count

_KINDS = re.compile(
    r"all-reduce|all-gather|reduce-scatter|(?:ragged-)?all-to-all"
    r"|collective-(?:permute|broadcast|reduce)"
)
WRITTEN = re.compile(  # JAX's primitives.
    r"(unreduced_)?(psum\w*|pmax|pmin|ppermute|pbroadcast|all_gather\w*|reduce_scatter)"
    r"|(ragged_)?all_to_all"
)
# A TPU spreads one collective over a chain of fusions, each of which holds a copy of it.
_CHAIN_ID = r'chain_id="(\d+)"'
_LATER_IN_A_CHAIN = re.compile(r"async[-_]collective[-_](fusion|update|done)")
_FUSED_SCATTER = "all-reduce-scatter"


class Exchange(NamedTuple):
    instruction: Instruction
    kind: str
    results: tuple[Array, ...]
    times: int | None  # How often it runs in a call. None inside a loop of unknown length.
    least_times: int  # With each such loop counted once.


def kind_of(instruction: Instruction) -> str:
    """Empty unless it moves data between devices. Both halves of an asynchronous one have it."""
    base = instruction.base
    if _KINDS.fullmatch(base):
        return base
    if base == "recv" and "is_host_transfer=true" not in instruction.rest:
        return "collective-permute"  # XLA takes one apart into `send` and `recv`, to overlap it.
    return base if ", replica_groups=" in instruction.rest and base not in HOLDERS else ""


def exchanges(
    module: Module, other_count: Callable[[Instruction], int | None] = lambda _: None
) -> list[Exchange]:
    """`other_count` is asked about a loop whose length the HLO does not tell."""
    runs = _runs(module, other_count)
    callers = {name: it for it in _instructions(module) for name in it.callees}
    found, chains = [], set()
    for computation in module.computations.values():
        if computation not in runs:
            continue
        caller, own = callers.get(computation.name), computation.instructions.values()
        ends = {name: it for it in own if it.opcode.endswith("-done") for name in it.operands}
        for instruction in computation.instructions.values():
            if not (kind := kind_of(instruction)) or instruction.is_sequel:
                continue
            shape = _result_shape(instruction, ends.get(instruction.name))
            if caller and caller.base == "fusion":
                chain = instruction.attribute(_CHAIN_ID), instruction.attribute(r"channel_id=(\d+)")
                if chain in chains if chain[0] else _is_later_in_a_chain(caller, computation):
                    continue
                chains.add(chain)
                if kind == "all-reduce" and computation.name.startswith(_FUSED_SCATTER):
                    kind, shape = "reduce-scatter", computation.instructions[computation.root].shape
            least, is_known = runs[computation]
            results = shapes.arrays_in(shape)
            found.append(Exchange(instruction, kind, results, least if is_known else None, least))
    return found


def _instructions(module: Module) -> list[Instruction]:
    return [it for each in module.computations.values() for it in each.instructions.values()]


def _is_later_in_a_chain(fusion: Instruction, fused: Computation) -> bool:
    is_end = any("AsyncCollectiveDone" in it.rest for it in fused.instructions.values())
    return is_end or any(map(_LATER_IN_A_CHAIN.match, (fusion.name, fused.name)))


def _runs(
    module: Module, other_count: Callable[[Instruction], int | None]
) -> dict[Computation, tuple[int, bool]]:
    """How often each computation runs at least, and whether that is all. Callers stand last."""
    runs = {module.entry: (1, True)}
    for computation in reversed(module.computations.values()):
        if computation not in runs:
            continue
        times, is_known = runs[computation]
        for holder in (it for it in computation.instructions.values() if it.held):
            count: int | None = 1 if is_understood(holder) else None
            if holder.base == "while":
                count = trip_count(module, computation, holder)
                count = other_count(holder) if count is None else count
            for key, name in holder.held:
                own = 1 if count is None else count + (key == "condition")
                before, was_known = runs.get(module.computations[name], (0, True))
                is_all = was_known and is_known and count is not None
                runs[module.computations[name]] = min(before + times * own, 1 << 62), is_all
    return runs


def _result_shape(instruction: Instruction, end: Instruction | None) -> str:
    """That of an asynchronous one also holds its operands."""
    if instruction.base == "recv":
        return shapes.elements_of(instruction.shape)[0]
    if instruction.phase != "start":
        return instruction.shape
    if end:
        return end.shape
    parts = shapes.elements_of(instruction.shape)  # It is done in the loop's next iteration.
    is_bare = instruction.base == "all-reduce" and not instruction.shape.startswith("((")
    return instruction.shape if is_bare or len(parts) < 2 else parts[1]


# These hold a function of their elements: attention one of its scores, and cumsum its addition.
_OF_ELEMENTS = ("custom-call", "scan")


def is_understood(holder: Instruction) -> bool:
    return holder.base in HOLDERS


def not_understood(module: Module) -> tuple[str, ...]:
    """A sentence for all that may keep a total of this module too low."""
    holders = (it for it in _instructions(module) if it.held and not is_understood(it))
    opcodes = dict.fromkeys(
        it.opcode for it in holders if it.base not in _OF_ELEMENTS or _holds_any(module, it)
    )
    found = [f"XLA's {it} is not understood, so what it holds counts once." for it in opcodes]
    if module.unread:
        others = f", nor {len(module.unread) - 1:,} more" if module.unread[1:] else ""
        found.append(f"Line {module.unread[0]:,} of the HLO is not understood{others}.")
    return tuple(found)


def _holds_any(module: Module, holder: Instruction) -> bool:
    inside = (
        it for name in holder.callees for it in module.computations[name].instructions.values()
    )
    return any(kind_of(it) or (it.held and it.base != "fusion") for it in inside)
