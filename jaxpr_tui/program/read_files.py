"""What a file that JAX or XLA wrote does not hold, and how to say so."""

from __future__ import annotations

from collections.abc import Iterable

from jaxpr_tui.program.model import Program

# Beside the abilities of a recording, these two can be missing.
JAXPR, CALLS = "a jaxpr", "the calls that made its equations"
WIRING = "which of several variables named _ is read"  # Missing only where the text is ambiguous.
NEVER_HELD = ("names", "gradients", "roundings", CALLS)
_NOUNS = {"jaxpr text": "A printed jaxpr", "hlo": "HLO", "profile": "A profile"}
_ORIGINS = {"jaxpr text": "printed jaxpr", "hlo": "HLO", "profile": "profile"}
_WORDS = {
    "names": "Python's names",
    "lines": "source lines",
    "scopes": "name stacks",
    "gradients": "what was differentiated",
    "roundings": "the numbers as they were written",
    "dead code": "what is dead",
}
_PRINTING = {"lines": "source_info=True", "scopes": "name_stack=True"}
TRACE_IT = "Open the function itself, or its script with jaxpr-tui run."


def noun(program: Program) -> str:
    return _NOUNS[program.read_from]


def row_noun(program: Program) -> str:
    return "instruction" if JAXPR in program.failed_abilities else "equation"


def origin(program: Program) -> str:
    """For a heading."""
    return _ORIGINS[program.read_from] if program.read_from else f"JAX {program.jax_version}"


def first_missing(program: Program, needed: Iterable[str]) -> str:
    return next((name for name in needed if name in program.failed_abilities), "")


def why_missing(program: Program, ability: str) -> tuple[str, str]:
    """The cause, and the next step."""
    if not program.read_from:
        step = "Use a JAX that docs/limits.md lists as tested, or a newer jaxpr-tui."
        return f"With this JAX, recording {ability} does not work.", step
    step = TRACE_IT
    if ability == JAXPR:
        return f"{noun(program)} holds no jaxpr.", step
    if program.read_from == "jaxpr text" and ability in _PRINTING:
        step = f"Print it with jaxpr.pretty_print({_PRINTING[ability]})."
    return f"The file does not hold {_WORDS.get(ability, ability)}.", step


def why_no_line(program: Program) -> str:
    if not program.read_from:
        return "JAX recorded no frame outside itself."
    if "lines" in program.failed_abilities:
        return " ".join(why_missing(program, "lines"))
    return "The file names no line for it."


def why_partial(program: Program) -> str:
    return "the file is not whole" if program.read_from else "the trace failed"


def without_tracers(program: Program) -> str:
    """Empty for a trace."""
    return f"{noun(program)} holds no tracers." if program.read_from else ""
