"""The lines of equations and the names of outputs, for the words of an answer."""

from __future__ import annotations

from jaxpr_tui.features.numerics.record.common import Run
from jaxpr_tui.program.model import Body, Frame, Program
from jaxpr_tui.program.paths import Address
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

Line = tuple[int, int]  # A file's number, and a line's.


def along(program: Program, address: Address) -> list[tuple[Body, int]]:
    """The equation and its holders, outermost first, each by its body and its position."""
    found, body = [], program.bodies[-1]
    for level in range(0, len(address), 2):
        found.append((body, position := address[level + 1]))
        if level + 2 < len(address):
            calls = program.operations[body.operations[position]].calls
            body = program.bodies[calls[address[level + 2]].body]
    return found


def frames_at(program: Program, address: Address) -> list[Frame]:
    """Innermost first."""
    return [
        program.frames[frame]
        for body, position in reversed(along(program, address))
        for frame in program.stacks[body.stacks[position]].frames
    ]


def frame_at(program: Program, address: Address) -> Frame | None:
    """The user's innermost line, or else a library's."""
    frames = frames_at(program, address)
    own = (frame for frame in frames if not program.files[frame.file].library)
    return next(own, frames[0] if frames else None)


def line_at(program: Program, address: Address) -> Line | None:
    frame = frame_at(program, address)
    return frame and (frame.file, frame.line)


def output_names(kept: KeptTrace) -> list[str]:
    """Those of the outputs, and then those of the Refs that are written, as a run gives them."""
    top = kept.program.bodies[-1]
    names = [name or f"output {number}" for number, name in enumerate(top.output_names)]
    binders = [*["a captured Ref"] * len(top.const_previews), *top.input_names]
    return names + [binders[it] or "a Ref" for it in jaxprs.written_binders(kept.bodies()[-1])]


def run_of(inputs: Inputs, runnable: Runnable, options: RunOptions) -> Run:
    made_up = inputs.made_up if options.seed is None else 0
    return Run(made_up, runnable.remarks(), call=inputs.call.number if inputs.call else None)
