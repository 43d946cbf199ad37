"""Words about a run as a whole, and about the programs that it lists."""

from __future__ import annotations

import re

from jaxpr_tui.program.model import Program, Recording
from jaxpr_tui.program.text import counted

_MOST_COMPILES = 5
NOTHING_CAUGHT = (
    "The script traced no program: it called no jitted function, scan, while_loop or cond.",
    "Put jax.jit on the function, or open it directly: jaxpr-tui FILE.py:FUNCTION ARG ...",
)


def signature(program: Program) -> str:
    """Each argument with its avals, or with their number if it has many."""
    body = program.bodies[-1]
    arguments: dict[str, list[str]] = {}
    avals = body.avals[len(body.const_previews) :]
    for position, (path, aval) in enumerate(zip(body.input_names, avals, strict=False)):
        name = re.split(r"[.\[]", path)[0] or f"#{position}"
        arguments.setdefault(name, []).append(program.avals[aval].marked)
    parts = [
        f"{name}: {' '.join(avals) if len(avals) <= 2 else counted(len(avals), 'array')}"
        for name, avals in arguments.items()
    ]
    return f"({', '.join(parts)})"


def left_out(recording: Recording) -> list[str]:
    notes = []
    if recording.hidden:
        notes.append(f"{counted(recording.hidden, 'eager or library set-up program')} hidden.")
    if recording.omitted:
        notes.append(f"{counted(recording.omitted, 'trace')} beyond the limits left out.")
    return notes


def call_text(program: Program) -> str:
    """At which of its calls the script was stopped. Empty if it was not."""
    if program.call is None:
        return ""
    return f"call {program.call:,}{' returned a NaN' if program.returned_nan else ''}"


def about_gpus(program: Program) -> list[str]:
    """For a program that was traced under --gpu."""
    if (gpus := program.described) is None:
        return []
    return [f"It is for a described {gpus.text}: no real GPU was asked.", *told_of_gpus(program)]


def told_of_gpus(program: Program) -> list[str]:
    places = program.described.asked_at if program.described else ()
    sentence = f"These lines asked about the device, and got the GPU's answer: {', '.join(places)}."
    return [sentence] if places else []


def usage_text(program: Program) -> str:
    """Empty unless the program is a script's."""
    if (usage := program.usage) is None:
        return ""
    times = ", ".join(f"{each.seconds:.2f} s" for each in usage.compiles[:_MOST_COMPILES])
    rest = (
        f" and {len(usage.compiles) - _MOST_COMPILES:,} more"
        if usage.compiles[_MOST_COMPILES:]
        else ""
    )
    compiled = f"compiled in {times}{rest}" if times else "not compiled"
    return f"{counted(usage.calls, 'call')} · traced in {usage.trace_seconds:.2f} s · {compiled}"


def history(program: Program) -> list[str]:
    """Why it was traced or compiled again, and under which transforms it was called."""
    retrace = f"traced again: {program.retrace}" if program.retrace else ""
    reasons = dict.fromkeys(each.reason for each in program.usage.compiles) if program.usage else ()
    again = [f"compiled again: {reason}" for reason in reasons if reason][:_MOST_COMPILES]
    return list(filter(None, [retrace, *again, program.remark]))
