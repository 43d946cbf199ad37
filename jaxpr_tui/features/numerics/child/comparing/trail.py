"""A sketch of each value of a run, and which values each was made of."""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from jaxpr_tui.features.numerics.child import errors, places
from jaxpr_tui.features.numerics.child.comparing import sketches
from jaxpr_tui.features.numerics.record.comparison import Window
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Address
from jaxpr_tui.program.text import number_text
from jaxpr_tui.tracing.interpreter.numbers import widened
from jaxpr_tui.tracing.interpreter.observers import (
    Application,
    Function,
    LiveValue,
    LoopObserver,
    Observer,
    Position,
    RunningLoop,
)
from jaxpr_tui.tracing.jax_compat.arrays import held_aval
from jaxpr_tui.tracing.jax_compat.avals import describe_aval

_NOTE = "node"
_UNCHANGING = {
    *("stop_gradient", "copy", "name", "sharding_constraint", "reshard", "device_put"),
    *("broadcast_in_dim", "squeeze", "expand_dims", "pvary"),
}
_MERGING = {"add", "add_any", "sub", "scatter-add", "scatter_add", "cumsum", "psum", *errors.MOVING}
_SCALING = {"mul", "square", "integer_pow", "sqrt", "convert_element_type"}
_STEPPED_WINDOW, _PAUSES, _AFFORDABLE = 32, 512, 30_000

# A "stretch" is what some iterations gave, of which not all were stepped through.
NodeKind = Literal["input", "const", "literal", "equation", "row", "stacked", "stretch", "branch"]


class Node(NamedTuple):
    kind: NodeKind
    name: str  # A primitive's or an input's, or a literal's text.
    address: Address
    iterations: tuple[int, ...]
    operands: tuple[int, ...]
    shape: tuple[int, ...]  # Without axes of size 1.
    dtype: str
    unit: float  # Of the coarsest rounding that has gone into it.
    level: float  # The RMS of the terms whose rounding it carries. Where they cancel, it is large.
    is_constant: bool
    params: str = ""
    span: range = range(0)  # The iterations of a stretch.
    merges_integers: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype[0] in "fc" or self.dtype == "bf16"


class Trail(NamedTuple):
    nodes: list[Node]  # Each comes after its operands.
    sketches: Any  # A row for each.
    outputs: list[int | None]


class Sketching(Observer):
    """`rounded` are the names of the inputs that were cast for this side."""

    def __init__(self, program: Program, windows: Sequence[Window], rounded: set[str]) -> None:
        self.nodes: list[Node] = []
        self._program, self._windows, self._rounded = program, windows, rounded
        self._sketches = array("d")
        self._identity: Hashable | None = None
        self._literals: dict[Hashable, int | None] = {}
        self._dtypes: dict[Any, str] = {}

    def trail(self, outputs: Sequence[LiveValue]) -> Trail:
        rows = np.frombuffer(self._sketches).reshape(-1, sketches.LENGTH)
        return Trail(self.nodes, rows, list(map(node_of, outputs)))

    def rms(self, number: int) -> float:
        norm = self._sketches[number * sketches.LENGTH + sketches.NORM]
        return norm / math.sqrt(max(self.nodes[number].size, 1))

    def add(
        self,
        kind: NodeKind,
        name: str,
        position: Position,
        operands: Sequence[int | None],
        numbers: Any,
        aval: Any,
        unit: float = 0.0,
        **fields: Any,
    ) -> int | None:
        """Its level is that of a merge of its operands."""
        if numbers is None:
            return None
        known = tuple(it for it in operands if it is not None)
        sources, found = [self.nodes[it] for it in known], sketches.sketch(numbers)
        self._sketches.frombytes(found.tobytes())
        key = getattr(held_aval(aval), "dtype", None) or type(aval)
        if key not in self._dtypes:
            self._dtypes[key] = describe_aval(aval).dtype or "?"
        node = Node(
            kind,
            name,
            position.address,
            position.iterations,
            known,
            sketches.squeezed(numbers.shape),
            self._dtypes[key],
            max([unit, *(source.unit for source in sources)]),
            found[sketches.NORM] / math.sqrt(max(numbers.size, 1)),
            kind != "input" and all(source.is_constant for source in sources),
            **fields,
        )
        # An integer is right or wrong, whatever it was computed from.
        self.nodes.append(node if node.is_float else node._replace(unit=0.0))
        return len(self.nodes) - 1

    def note(
        self,
        value: LiveValue,
        kind: NodeKind,
        name: str,
        position: Position,
        operands: Sequence[int | None],
        **fields: Any,
    ) -> None:
        numbers = errors.numbers_of(value.array, value.aval)
        value.notes[_NOTE] = self.add(kind, name, position, operands, numbers, value.aval, **fields)

    def made(self, value: LiveValue, identity: Hashable | None) -> None:
        self._identity = identity

    def given(self, value: LiveValue, position: Position, name: str) -> None:
        if not name and self._identity in self._literals:
            value.notes[_NOTE] = self._literals[self._identity]
            return
        consts = len(self._program.bodies[-1].const_previews)
        is_input = not position.address and position.binder and position.binder[1] >= consts
        kind: NodeKind = "input" if is_input else "const" if name else "literal"
        is_rounded = not is_input or name in self._rounded
        unit = errors.unit_of(getattr(value.aval, "dtype", None)) * is_rounded
        if not name:
            numbers = errors.numbers_of(value.array, value.aval)
            is_scalar = numbers is not None and numbers.size == 1
            name = number_text(widened(numbers).item(), 7) if is_scalar else "a literal"
        self.note(value, kind, name, position, (), unit=unit)
        if kind == "literal" and self._identity is not None:
            self._literals[self._identity] = node_of(value)

    def applied(self, application: Application) -> None:
        equation, operands = application.equation, list(map(node_of, application.operands))
        name, unit = equation.primitive.name, errors.own_unit(equation)
        if _changes_nothing(application, unit):
            application.results[0].notes[_NOTE] = operands[0]
            return
        body, position = places.along(self._program, application.position.address)[-1]
        params = self._program.operations[body.operations[position]].summary
        for result in application.results:
            self.note(
                result, "equation", name, application.position, operands, unit=unit, params=params
            )
            if (number := node_of(result)) is not None:
                node = self.nodes[number]
                self.nodes[number] = node._replace(
                    level=max(node.level, self._carried_level(node, equation)),
                    merges_integers=name == "convert_element_type" and _merges(application),
                )

    def _carried_level(self, node: Node, equation: Any) -> float:
        pairs = [(self.nodes[it], self.rms(it)) for it in node.operands if self.nodes[it].is_float]
        levels = [source.level for source, _ in pairs]
        ratios = [source.level / rms for source, rms in pairs if rms]
        if not pairs:
            return 0.0
        if node.name in _MERGING:
            return max(levels) if node.name not in ("select_n", "max", "min") else 0.0
        if node.name == "reduce_sum":
            return levels[0] * math.sqrt(pairs[0][0].size / max(node.size, 1))
        if node.name == "dot_general" and len(pairs) == 2:
            summed = equation.params["dimension_numbers"][0][0]
            terms = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            return max(levels[0] * pairs[1][1], levels[1] * pairs[0][1]) * math.sqrt(terms)
        if node.name == "div":
            return node.level * ratios[0] if pairs[0][1] else 0.0
        return node.level * max(ratios, default=0.0) if node.name in _SCALING else 0.0

    def moved(self, old: Sequence[LiveValue], new: Sequence[LiveValue], move: Function) -> None:
        for before, after in zip(old, new, strict=True):
            after.notes[_NOTE] = node_of(before)

    def branched(self, position: Position, index: LiveValue, results: Sequence[LiveValue]) -> None:
        for result in results:
            operands = [node_of(index), node_of(result)]
            self.note(result, "branch", "cond", position, operands, params=str(int(index.array)))

    def follow(self, loop: RunningLoop) -> LoopObserver | None:
        own = [it for it in self._windows if it.outer == loop.position.iterations]
        return _LoopSketching(self, loop, own[-1] if own else None)


def node_of(value: LiveValue) -> int | None:
    return value.notes.get(_NOTE)


def _changes_nothing(application: Application, unit: float) -> bool:
    if len(application.operands) != 1 or len(application.results) != 1:
        return False
    before, after = application.operands[0].aval, application.results[0].aval
    name = application.equation.primitive.name
    if name == "reshape":
        return sketches.squeezed(before.shape) == sketches.squeezed(after.shape)
    if name == "convert_element_type":
        return not unit and errors.is_float(before.dtype) and errors.is_float(after.dtype)
    return name in _UNCHANGING


def _merges(cast: Application) -> bool:
    """Whether it gives different integers the same float."""
    before, after = (errors.numbers_of(it.array, it.aval) for it in (*cast.operands, *cast.results))
    if before is None or after is None or before.size < 2 or not errors.is_float(after.dtype):
        return False
    if before.dtype.kind == "c" or not float(widened(before.flat[-1:])[0]).is_integer():
        return False
    before, after = errors.in_64_bits(before), errors.in_64_bits(after)
    return bool((before != after).any() and (before == np.round(before)).all())


class _LoopSketching(LoopObserver):
    """A long loop runs compiled, and pauses at the same iterations on both sides."""

    def __init__(self, sketching: Sketching, loop: RunningLoop, window: Window | None) -> None:
        self._sketching, self._loop, self._window = sketching, loop, window
        self._name, self._started = loop.equation.primitive.name, loop.equations_applied
        self._is_affordable = False
        # The last carry that has nodes, and its iteration.
        self._known, self._known_at = list(map(node_of, loop.carry)), 0
        self._fixed = [node_of(value) for group in loop.invariants for value in group]
        self._starts: dict[int, list[int | None]] = {0: self._known}  # The carry at each pause.
        self._rows: dict[int, list[int | None]] = {}  # Of each iteration that was stepped through.

    def _next_pause(self, after: int) -> int:
        step = 1 << max(after.bit_length() - 5, 0)
        pause = (after // step + 1) * step
        if (window := self._window) and after < window.stop:
            if after < window.start:
                return min(pause, window.start)
            step = -(-(window.stop - window.start) // _PAUSES)
            return min(pause, window.start + ((after - window.start) // step + 1) * step)
        return pause

    def wants_step(self) -> bool:
        window = self._window
        if window is None or self._loop.iteration != self._known_at:
            return False
        is_narrow = window.stop - window.start <= _STEPPED_WINDOW
        return self._is_affordable or (is_narrow and window.start <= self._known_at < window.stop)

    def next_pause(self) -> int | None:
        return self._next_pause(self._loop.iteration)

    def took_row(self, whole: LiveValue, row: LiveValue, index: int) -> None:
        position = self._loop.position
        inside = position._replace(iterations=(*position.iterations, self._loop.iteration))
        self._sketching.note(row, "row", self._name, inside, [node_of(whole)])

    def selected(self, goes_on: Any, new: LiveValue, old: LiveValue, kept: LiveValue) -> None:
        operands = [node_of(new), node_of(old)]
        self._sketching.note(kept, "branch", self._name, self._loop.position, operands)

    def stepped(self, outputs: Sequence[LiveValue]) -> None:
        loop, count = self._loop, len(self._loop.carry)
        if loop.iteration == 0 and loop.length:
            spent = loop.equations_applied - self._started
            self._is_affordable = spent * loop.length <= _AFFORDABLE
        self._rows[loop.iteration] = list(map(node_of, outputs[count:]))
        self._reach(loop.iteration + 1, list(map(node_of, outputs[:count])))

    def _reach(self, iteration: int, carry: list[int | None]) -> None:
        self._known_at, self._known = iteration, carry
        self._starts[iteration] = carry

    def ran_compiled(self, count: int, state: Any, has_stopped_it: bool) -> None:
        loop = self._loop
        is_last = loop.length is not None and loop.iteration >= loop.length - 1
        if count and (is_last or loop.iteration == self._next_pause(self._known_at)):
            self._end_stretch()
        elif count:
            for value, known in zip(loop.carry, self._known, strict=True):
                value.notes[_NOTE] = known

    def _end_stretch(self) -> None:
        loop, operands = self._loop, [*self._known, *self._fixed]
        span = range(self._known_at, loop.iteration)
        for value in loop.carry:
            unit = errors.unit_of(getattr(value.aval, "dtype", None))
            self._sketching.note(
                value, "stretch", self._name, loop.position, operands, unit=unit, span=span
            )
        self._reach(loop.iteration, list(map(node_of, loop.carry)))

    def ended(self, stacked: Sequence[LiveValue]) -> None:
        if self._known_at < self._loop.iteration:
            self._end_stretch()
        for number, value in enumerate(stacked):
            numbers = errors.numbers_of(value.array, value.aval)
            parts = [] if numbers is None else self._parts(number, numbers, value.aval)
            self._sketching.note(value, "stacked", self._name, self._loop.position, parts)

    def _parts(self, number: int, numbers: Any, aval: Any) -> list[int | None]:
        """The rows of a stacked output, between one pause and the next."""
        loop, parts, start = self._loop, [], 0
        rows = numbers[::-1] if loop.is_reversed else numbers
        while start < loop.iteration:
            stop = min(self._next_pause(start), loop.iteration)
            if start in self._rows and stop == start + 1:
                parts.append(self._rows[start][number])
                start = stop
                continue
            is_stepped = all(it in self._rows for it in range(start, stop))
            operands = [*self._starts.get(start, ()), *self._fixed]
            if is_stepped:
                operands = [self._rows[it][number] for it in range(start, stop)]
            kind: NodeKind = "stacked" if is_stepped else "stretch"
            unit, span = errors.unit_of(aval.dtype), range(start, stop)
            part = rows[start:stop]
            parts.append(
                self._sketching.add(
                    kind, self._name, loop.position, operands, part, aval, unit, span=span
                )
            )
            start = stop
        return parts
