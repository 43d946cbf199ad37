"""A finding and the explanation of a check, as the command `check` prints them."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from jaxpr_tui.analysis.checks.checking import remedy_of
from jaxpr_tui.analysis.checks.records import Check, Finding, source_of
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program.model import Frame, Program
from jaxpr_tui.program.source_text import traced_line
from jaxpr_tui.program.text import escape_controls


def paragraph(text: str, width: int | None, indent: str = "") -> list[str]:
    """Without a width it stays one line, for a program to read."""
    text = escape_controls(text)
    if width is None:
        return [f"{indent}{text}"]
    wrapper = textwrap.TextWrapper(
        width, indent, indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(text)


def lines(program: Program, finding: Finding, width: int | None) -> Iterator[str]:
    source = source_of(program, finding.frame) or program.name
    places = f", {finding.count:,} times" if finding.count > 1 else ""
    yield escape_controls(f"{source}: {finding.kind}: {finding.check} in {program.name}{places}")
    yield from _code(program, finding.frame)
    yield from paragraph(finding.message, width, "  ")
    for frame, words in finding.related:
        yield escape_controls(f"  {source_of(program, frame)}: {words}")
        yield from _code(program, frame)
    yield from paragraph(remedy_of(finding), width, "  ")
    yield ""


def _code(program: Program, frame: Frame | None) -> Iterator[str]:
    if frame and (code := traced_line(program.files[frame.file], frame.line)):
        yield escape_controls(f"    | {code.strip()}")


def needs_text(check: Check) -> str:
    if not check.needs:
        return "the structure"
    question = QUESTIONS[check.needs]
    needed = "a script" if question.call_watcher else "a run" if question.runs else "a compile"
    return f"the structure and {needed}" if check.also_without_answer else needed


def example(code: str) -> str:
    return textwrap.dedent(code).strip("\n")


def explanation(name: str, check: Check, width: int | None) -> Iterator[str]:
    yield from (f"{name}: {check.kind}, from {needs_text(check)}", "")
    for text in (f"{check.finds} {check.explanation}", check.remedy):
        yield from (*paragraph(text, width), "")
    for heading, code in (("Wrong:", check.wrong), ("Right:", check.right)):
        yield from (heading, *textwrap.indent(example(code), "    ").split("\n"), "")
    yield f"To accept one line, end it with: # jaxpr-tui: ignore[{name}]"
