"""Running one side of a comparison. OLD leaves its trail, and NEW is then compared with that."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jaxpr_tui.features.numerics.child import errors, places
from jaxpr_tui.features.numerics.child.comparing import blaming, handover, sketches
from jaxpr_tui.features.numerics.child.comparing.blaming import Blame, Blaming
from jaxpr_tui.features.numerics.child.comparing.handover import Entry
from jaxpr_tui.features.numerics.child.comparing.matching import Side, Strictness, scale_of
from jaxpr_tui.features.numerics.child.comparing.trail import Node, Sketching, Trail
from jaxpr_tui.features.numerics.record.common import OutputError, Run, Spot
from jaxpr_tui.features.numerics.record.comparison import (
    MOST_ROUNDS,
    Comparison,
    ComparisonRequest,
    Parting,
)
from jaxpr_tui.program.errors import short_path, user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Address, PathTable
from jaxpr_tui.program.source_text import traced_line
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.numbers import may_hide_numbers
from jaxpr_tui.tracing.interpreter.warming import compiling_ahead
from jaxpr_tui.tracing.interpreter.whole_runs import between_runs, observe, running_settings
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

Tell = Callable[[str], None]


class _Ran(NamedTuple):
    trail: Trail
    outputs: list[Entry]
    run: Run
    has_real_effects: bool


class _Line(NamedTuple):
    source: str
    code: str
    stack: list[places.Line]  # Outermost first, with the lines of libraries.


class _Left(NamedTuple):
    """By OLD."""

    inputs: list[Entry]
    ran: _Ran
    lines: dict[Address, _Line | None]  # Of each equation.


def answer(
    kept: KeptTrace, request: ComparisonRequest, options: RunOptions, report: Tell
) -> Comparison:
    if not request.directory:
        raise user_error("This compares two programs.", "Write: jaxpr-tui diff OLD NEW --values")
    fitting.check_runnable(kept)
    inputs, directory = Inputs(kept, options), request.directory
    fitting.check_memory(kept.program, inputs)
    if request.is_old:
        with running_settings(kept):
            entries = handover.leave_inputs(directory, kept, inputs)
        ran, numbers = _run(kept, inputs, request, set(), options, report)
        for number, each in enumerate(numbers):
            handover.write(directory, f"output {number}", each)
        addresses = {node.address for node in ran.trail.nodes}
        lines = {address: _line(kept.program, address) for address in addresses}
        handover.write(directory, "trail", _Left(entries, ran, lines))
        return Comparison(PathTable(kept.program).paths)
    left: _Left = handover.read(directory, "trail")
    with running_settings(kept):
        taken = handover.take_inputs(directory, left.inputs, kept, inputs)
    ran, numbers = _run(kept, inputs, request, taken.rounded, options, report)
    report("Looking for where they part")
    found = _Comparing(kept.program, request, left, ran, numbers).record()
    gaps = list(found.run.gaps)
    if taken.made_up_alone:
        names = handover.listed(taken.made_up_alone)
        gaps.append(f"Data was made up for {names}, which OLD lacks.")
    return found._replace(inputs=tuple(taken.sentences), run=found.run._replace(gaps=tuple(gaps)))


def _run(
    kept: KeptTrace,
    inputs: Inputs,
    request: ComparisonRequest,
    rounded: set[str],
    options: RunOptions,
    report: Tell,
) -> tuple[_Ran, list[Any]]:
    shared = between_runs(kept, inputs, options)
    sketching, runnable = Sketching(kept.program, request.windows, rounded), shared.space.runnable
    settings = partial(running_settings, kept)
    with compiling_ahead(kept.program, kept.bodies(), shared.space, settings):
        values = observe(kept, options, [sketching], report, inputs, shared)
    with settings():
        numbers = [errors.numbers_of(value.array, value.aval) for value in values]
    entries = [
        Entry(name, "", None if each is None else each.shape)
        for name, each in zip(places.output_names(kept), numbers, strict=True)
    ]
    run = places.run_of(inputs, runnable, options)
    if any(may_hide_numbers(value.aval) for value in values):
        run = run._replace(gaps=("An output is of a type that cannot be looked into.",))
    return _Ran(sketching.trail(values), entries, run, runnable.has_real_effects), numbers


def _line(program: Program, address: Address) -> _Line | None:
    if (frame := places.frame_at(program, address)) is None:
        return None
    file = program.files[frame.file]
    code = (traced_line(file, frame.line) or "").strip()
    stack = [(it.file, it.line) for it in reversed(places.frames_at(program, address))]
    return _Line(f"{short_path(file.path)}:{frame.line}", code, stack)


class _Comparing:
    def __init__(
        self,
        program: Program,
        request: ComparisonRequest,
        left: _Left,
        ran: _Ran,
        numbers: list[Any],
    ) -> None:
        self._program, self._request, self._left, self._ran = program, request, left, ran
        self._numbers, self._table = numbers, PathTable(program)
        self._old, self._new = Side(left.ran.trail), Side(ran.trail)
        pairs = handover.paired(left.ran.outputs, ran.outputs, also_by_content=False)
        self._pairs = dict(sorted(pairs.items()))
        if not pairs and (ran.outputs or left.ran.outputs):
            raise user_error(
                "No output of NEW has the path or the shape of one of OLD.",
                "Let both return the same values.",
            )

    def record(self) -> Comparison:
        found = {new: self._output(old, new) for new, old in self._pairs.items()}
        outputs = tuple(output for output, _ in found.values())
        differing = [new for new, (output, _) in found.items() if output.is_notable]
        why = next(filter(None, (found[new][1] for new in differing)), "")
        record = Comparison(self._table.paths, outputs, run=self._described(), why=why)
        if differing:
            worst = min(found[new][0].error for new in differing)
            blamer = self._blaming(differing, Strictness(self._request.rtol, worst / 10, 1 / 8))
            if (window := blamer.window()) and self._may_look_again(window):
                return record._replace(window=window)
            blames = blamer.blames()
        elif differing := self._maybe_hiding(found):
            blamer = self._blaming(differing, Strictness())
            blames = blamer.of_merged_integers()
            why = "The outputs are close, but only since they average over values that are not."
            record = record._replace(why=why if blames else "")
        else:
            return record
        partings = (self._parting(blame, blamer.error(blame)) for blame in blames)
        return record._replace(partings=tuple(partings))

    def _maybe_hiding(self, found: dict[int, tuple[OutputError, str]]) -> list[int]:
        nodes = [*self._old.nodes, *self._new.nodes] if self._request.rtol is None else []
        if not any(node.merges_integers for node in nodes):
            return []
        return [new for new, (it, _) in found.items() if it.error > 1e-4 and not it.is_noise]

    def _may_look_again(self, window: Any) -> bool:
        has_effects = self._ran.has_real_effects or self._left.ran.has_real_effects
        windows = self._request.windows
        return not (has_effects or window in windows or len(windows) + 1 >= MOST_ROUNDS)

    def _nodes(self, old: int, new: int) -> tuple[int, int] | None:
        theirs, ours = self._old.outputs[old], self._new.outputs[new]
        return None if theirs is None or ours is None else (theirs, ours)

    def _blaming(self, outputs: list[int], strictness: Strictness) -> Blaming:
        pairs = list(filter(None, (self._nodes(self._pairs[new], new) for new in outputs)))
        return Blaming(self._old, self._new, self._old_stack, pairs, strictness)

    def _old_stack(self, address: Address) -> list[places.Line]:
        line = self._left.lines[address]
        return line.stack if line else []

    def _output(self, old: int, new: int) -> tuple[OutputError, str]:
        """And what can be seen in the two arrays."""
        name, ours = self._ran.outputs[new].name, self._numbers[new]
        theirs = handover.read(self._request.directory, f"output {old}")
        if (nodes := self._nodes(old, new)) is None:
            return OutputError(name, float((ours is None) != (theirs is None)), 0.0), ""
        if sketches.squeezed(ours.shape) != sketches.squeezed(theirs.shape):
            shapes = f"{name} has the shape {ours.shape}, and OLD's {theirs.shape}."
            return OutputError(name, 1.0, 0.0), shapes
        gap = errors.gap(ours, theirs)
        both: tuple[Node, Node] = self._old.nodes[nodes[0]], self._new.nodes[nodes[1]]
        allowed, is_noise = self._request.rtol, False
        if allowed is None:
            allowed = errors.tolerance(max(node.unit for node in both))
            level = min(node.level for node in both) * math.sqrt(ours.size)
            scale = float(scale_of(gap.scale, level))
            is_noise = gap.error > allowed and gap.distance <= allowed * scale and not gap.has_stray
        output = OutputError(name, gap.error, allowed, is_noise)
        return output, _seen(name, ours, theirs, allowed) if output.is_notable else ""

    def _described(self) -> Run:
        old, new = self._left.ran, self._ran
        gaps = [*old.run.gaps, *new.run.gaps]
        for word, entries, paired in (
            ("OLD", old.outputs, set(self._pairs.values())),
            ("NEW", new.outputs, set(self._pairs)),
        ):
            if alone := [it.name for number, it in enumerate(entries) if number not in paired]:
                gaps.append(f"Only {word} returns {handover.listed(alone)}.")
        if not self._pairs:
            gaps.append("Neither returns anything.")
        remarks = dict.fromkeys([*old.run.remarks, *new.run.remarks])
        return Run(
            max(old.run.made_up, new.run.made_up), tuple(remarks), tuple(dict.fromkeys(gaps))
        )

    def _parting(self, blame: Blame, error: float | None) -> Parting:
        node = self._new.nodes[blame.new]
        spot = Spot(self._table.of(node.address), blame.role, error, blame.why, node.iterations)
        line = None if blame.old is None else self._left.lines[self._old.nodes[blame.old].address]
        return Parting(spot, line.source, line.code) if line else Parting(spot)


def _seen(name: str, ours: Any, theirs: Any, allowed: float) -> str:
    if ours.size > 2:
        factor = sketches.factor(sketches.sketch(ours), sketches.sketch(theirs), allowed + 1e-9)
        if factor is not None:
            return f"{name} is {blaming.factor_text(factor)}."
    if 1 < ours.size <= 16 * errors.PIECE:
        left, right = (np.sort(errors.in_64_bits(it), None) for it in (ours, theirs))
        if errors.gap(left, right).error <= min(allowed, 1e-3):
            return f"{name} has {blaming.REORDERED}."
    return "{} is {}, where OLD has {}.".format(*errors.farthest(name, ours, theirs))
