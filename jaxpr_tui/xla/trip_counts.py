"""How often the body of a `while` runs: as XLA says, or else as its counter shows."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxpr_tui.xla.hlo_text import Computation, Instruction, Module

_UNCHANGED = ("copy", "bitcast", "convert", "opt-barrier")
_MOST_STEPS = 200


class _Sum(NamedTuple):
    """A number, added to an element of the loop's carry if there is one."""

    element: int | None
    number: int


class _Less(NamedTuple):
    left: _Sum
    right: _Sum


class _Scope(NamedTuple):
    computation: Computation
    caller: Instruction | None = None
    outer: _Scope | None = None


def trip_count(module: Module, around: Computation, loop: Instruction) -> int | None:
    if known := loop.attribute(r'"known_trip_count": ?\{"n": ?"(\d{1,18})"'):
        return int(known)
    held = {key: module.computations[name] for key, name in loop.held}
    if not (held.keys() == {"body", "condition"} and loop.references):
        return None
    values, body = _Values(module), held["body"]
    test = values.of(_Scope(held["condition"]), held["condition"].root)
    if not isinstance(test, _Less):
        return None

    def start_and_step(side: _Sum) -> tuple[int, int] | None:
        if side.element is None:
            return side.number, 0
        first = values.of(_Scope(around), loop.references[0], side.element)
        later = values.of(_Scope(body), body.root, side.element)
        if not (isinstance(first, _Sum) and isinstance(later, _Sum)):
            return None
        is_counter = first.element is None and later.element == side.element
        return (first.number + side.number, later.number) if is_counter else None

    counter, limit = start_and_step(test.left), start_and_step(test.right)
    if counter is None or limit is None or counter[1] <= 0 or limit[1] != 0:
        return None
    return max(0, -((counter[0] - limit[0]) // counter[1]))


class _Values:
    def __init__(self, module: Module) -> None:
        self._module, self._steps = module, 0

    def of(self, scope: _Scope, reference: str, element: int | None = None) -> _Sum | _Less | None:
        """None for all that is not so simple."""
        self._steps += 1
        name, _, index = reference.partition("#")
        instruction = scope.computation.instructions.get(name)
        if instruction is None or self._steps > _MOST_STEPS:
            return None
        opcode, operands = instruction.opcode, instruction.references
        if opcode == "get-tuple-element" and operands and not index:
            name, index = operands[0], instruction.attribute(r"index=(\d+)") or ""
        if index:
            is_plain = element is None and re.fullmatch(r"\d{1,9}", index)
            return self.of(scope, name, int(index)) if is_plain else None
        if opcode == "parameter":
            return self._parameter(scope, instruction, element)
        if opcode == "tuple" and element is not None and element < len(operands):
            return self.of(scope, operands[element])
        if opcode in ("fusion", "call") and instruction.held:
            inner = self._module.computations[instruction.callees[0]]
            return self.of(_Scope(inner, instruction, scope), inner.root, element)
        if opcode in _UNCHANGED and operands:
            return self.of(scope, operands[0], element)
        if opcode == "constant" and (number := re.match(r"-?\d{1,18}(?=\))", instruction.rest)):
            return _Sum(None, int(number[0])) if instruction.shape[0] in "su" else None
        return self._binary(scope, instruction) if len(operands) == 2 else None

    def _parameter(
        self, scope: _Scope, parameter: Instruction, element: int | None
    ) -> _Sum | _Less | None:
        if scope.caller is None or scope.outer is None:
            return None if element is None else _Sum(element, 0)
        given = scope.caller.references[parameter.parameter_number :]
        return self.of(scope.outer, given[0], element) if given else None

    def _binary(self, scope: _Scope, instruction: Instruction) -> _Sum | _Less | None:
        is_less = instruction.opcode == "compare" and "direction=LT" in instruction.rest
        if not (is_less or instruction.opcode == "add"):
            return None
        left, right = (self.of(scope, operand) for operand in instruction.references)
        if not (isinstance(left, _Sum) and isinstance(right, _Sum)):
            return None
        if is_less:
            return _Less(left, right)
        if left.element is not None and right.element is not None:
            return None
        element = right.element if left.element is None else left.element
        return _Sum(element, left.number + right.number)
