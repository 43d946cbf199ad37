"""The kinds of number that name the parts of a program. Each is an `int` when the code runs."""

from __future__ import annotations

from typing import NewType

# Anything that a row or a mask can refer to: first the equations, then the values, then the
# outputs of every body. `Flat` converts between an item and a value or an output.
Item = NewType("Item", int)
Equation = NewType("Equation", Item)  # In reading order, with every call site expanded.
Atom = NewType("Atom", int)  # An operand: a value, or `~n` for the program's literal `n`.
Value = NewType("Value", Atom)
Output = NewType("Output", int)
Slot = NewType("Slot", int)  # A position in the one column of all operands.
Row = NewType("Row", int)  # A position in an outline, whether or not it is visible.
