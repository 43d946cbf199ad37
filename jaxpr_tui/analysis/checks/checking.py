"""Making every check that the answers at hand allow, and saying why the others were not made."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from jaxpr_tui.analysis.checks.records import Check, Finding, Skipped, is_ignored
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Item
from jaxpr_tui.extension.installed import CHECKS, QUESTIONS
from jaxpr_tui.program import attachments, cancelling, read_files
from jaxpr_tui.program.errors import suggestion, usage_error
from jaxpr_tui.program.model import Program

_CHEAP_EQUATIONS, _CHEAP_SECONDS = 3_000, 3.0  # Of a compile that nobody has asked for.
_MOST_MARKS = 24  # Rows of one finding. A whole unrolled loop would be no sight to read.
_LEFT_OUT = "the checks that are left out"
BARE_TYPES = "The inputs are bare types, so nothing was run."


class Checked(NamedTuple):
    findings: list[Finding]  # The wrong ones first.
    skipped: list[Skipped]
    made: int  # How many checks were made, at least in part.
    marks: dict[Item, Finding]  # For each item that has a finding, the first.

    def count_of(self, kind: str) -> int:
        return sum(finding.kind == kind for finding in self.findings)


def all_checks() -> dict[str, Check]:
    """The wrong ones first, and within a kind those that need the least."""

    def rank(name: str) -> tuple[bool, bool]:
        check = CHECKS[name].load()
        return check.kind != "wrong", check.needs != "" and not check.also_without_answer

    return {name: CHECKS[name].load() for name in sorted(CHECKS, key=rank)}


def check_name(name: str) -> None:
    if name not in CHECKS:
        message = f"There is no check {name}.{suggestion(name, CHECKS)}"
        raise usage_error(message, f"The checks are: {' '.join(all_checks())}.")


# What to ask


def needed_kinds(ignored: Collection[str] = ()) -> list[str]:
    needs = (check.needs for name, check in all_checks().items() if name not in ignored)
    return list(dict.fromkeys(filter(None, needs)))


def kinds_for_a_script(ignored: Collection[str] = ()) -> tuple[str, ...]:
    """Those that must be answered while it runs."""
    kinds = ((kind, QUESTIONS[kind]) for kind in needed_kinds(ignored))
    return tuple(kind for kind, question in kinds if question.runs or question.call_watcher)


def questions(lens: Lens, may_make_up: bool = False, ignored: Collection[str] = ()) -> list[str]:
    """The kinds that are worth asking now, for the checks of this program."""
    return [*runs(lens.flat.program, may_make_up, ignored), *compiles(lens, ignored)]


def runs(program: Program, may_make_up: bool, ignored: Collection[str] = ()) -> list[str]:
    if program.failure or not (has_real_inputs(program) or may_make_up):
        return []
    return [kind for kind in needed_kinds(ignored) if QUESTIONS[kind].runs]


def compiles(lens: Lens, ignored: Collection[str] = ()) -> list[str]:
    if lens.flat.program.failure or not _is_cheap_to_compile(lens):
        return []
    kinds = set(needed_kinds(ignored)) - set(kinds_for_a_script())
    checks = (check for name, check in all_checks().items() if name not in ignored)
    return sorted({it.needs for it in checks if it.needs in kinds and it.applies(_plain(lens))})


def has_real_inputs(program: Program) -> bool:
    was_called = bool(program.call or (program.usage and program.usage.calls))
    return was_called or not program.has_bare_types


def _is_cheap_to_compile(lens: Lens) -> bool:
    usage = lens.flat.program.usage
    if usage and usage.compiles:
        return usage.compiles[0].seconds <= _CHEAP_SECONDS
    return lens.flat.equation_count <= _CHEAP_EQUATIONS


def _why_unanswered(lens: Lens, kind: str) -> str:
    program, question = lens.flat.program, QUESTIONS[kind]
    if (failed := attachments.find(program, kind)) and failed.error:
        return " ".join(
            it for it in failed.error.split("\n") if not it.startswith(" ")
        )  # No frames.
    if question.call_watcher:
        return "The script's calls were not watched for it, as the command check does."
    if not question.runs:
        size = "" if _is_cheap_to_compile(lens) else ", since that would take long"
        return f"It was not compiled{size}. X in the explorer does that."
    if has_real_inputs(program):
        return "It was not run. The key v does that, and so does the command check."
    return "The script has completed no call of it." if program.call_site else BARE_TYPES


# Making them


def leave_out(lens: Lens, names: Collection[str]) -> None:
    """For every lens on this program, before any has been checked."""
    lens.flat.memory[_LEFT_OUT] = names


def checked(lens: Lens) -> Checked:
    """Of the whole program, whatever the lens hides."""
    if lens.original:
        return _shared(checked(lens.original.lens), lens)
    if (found := already_checked(lens)) is None:
        found = _made(_plain(lens), lens.flat.memory.get(_LEFT_OUT, ()))
        lens.flat.memory[Checked] = _answers(lens), found
    return found


def already_checked(lens: Lens) -> Checked | None:
    """For whatever must not wait."""
    answers, found = lens.flat.memory.get(Checked, ((), None))
    now = _answers(lens)
    is_current = len(answers) == len(now) and all(a is b for a, b in zip(answers, now, strict=True))
    return found if is_current else None


def _answers(lens: Lens) -> tuple[object, ...]:
    return tuple(lens.attachments.values())


def _plain(lens: Lens) -> Lens:
    flat = lens.flat if lens.flat.charge == "line" else lens.flat.charged_by("line")
    return Lens(flat, lens.dead, attachments=lens.attachments)


def _made(lens: Lens, ignored: Collection[str]) -> Checked:
    findings: list[Finding] = []
    skipped, made = [], 0
    for name, check in all_checks().items():
        cancelling.check()
        if name in ignored:
            continue
        if why := _why_impossible(lens.flat.program, check):
            skipped.append(Skipped(name, why))
            continue
        made += 1
        if not check.applies(lens):
            continue
        is_answered = check.needs in ("", *lens.attachments) or not check.wants_answer(lens)
        if is_answered or check.also_without_answer:
            findings += _findings(lens, name, check)
        if why := check.unsure(lens) if is_answered else _why_unanswered(lens, check.needs):
            skipped.append(Skipped(name, why))
    findings = _without_echoes(findings)
    marks = {item: it for it in reversed(findings) for item in it.items[:_MOST_MARKS]}
    return Checked(findings, skipped, made, marks)


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    lines = {(it.check, it.frame.file, it.frame.line) for it in findings if it.frame}

    def is_echo(finding: Finding) -> bool:
        frame, better = finding.frame, CHECKS[finding.check].load().yields_to
        return frame is not None and any((it, frame.file, frame.line) in lines for it in better)

    return [finding for finding in findings if not is_echo(finding)]


def _why_impossible(program: Program, check: Check) -> str:
    if program.failure:
        return "The file is not whole." if program.read_from else "Its trace failed."
    if read_files.WIRING in program.failed_abilities:
        return read_files.why_missing(program, read_files.WIRING)[0]
    if program.read_from:
        is_enough = check.is_for_text and read_files.JAXPR not in program.failed_abilities
        return "" if is_enough else f"{read_files.noun(program)} does not say enough."
    missing = read_files.first_missing(program, ("lines", *check.relies_on))
    return read_files.why_missing(program, missing)[0] if missing else ""


def _findings(lens: Lens, name: str, check: Check) -> list[Finding]:
    """Those of the structure are worked out once for all the lenses on a program."""
    key, memory = (Finding, name), lens.flat.memory
    found: list[Finding] | None = None if check.needs else memory.get(key)
    if found is None:
        named = (replace(it, check=name, kind=check.kind) for it in check.find(lens))
        if "lines" in lens.flat.program.failed_abilities:
            found = [_at_its_variable(lens.flat, it) for it in named]
        else:
            found = [
                it for it in _by_line(named) if not is_ignored(lens.flat.program, name, it.frame)
            ]
        memory[key] = found
    return found


def _at_its_variable(flat: Flat, finding: Finding) -> Finding:
    """Without lines, that is how it is found in the text."""
    equation = flat.equation_at(finding.items[0]) if finding.items else None
    if equation is None or not flat.results_of(equation):
        return finding
    name = flat.name(flat.results_of(equation)[0])
    place = f"{name} = {flat.operation(equation).primitive}"
    return replace(finding, message=f"At {place}: {finding.message}")


def _by_line(findings: Iterable[Finding]) -> Iterator[Finding]:
    lines: dict[object, list[Finding]] = {}
    for finding in findings:
        frame = finding.frame
        lines.setdefault(frame and (frame.file, frame.line), []).append(finding)
    for group in lines.values():
        items = list(dict.fromkeys(item for finding in group for item in finding.items))
        yield replace(group[0], items=items, count=sum(finding.count for finding in group))


def _shared(found: Checked, lens: Lens) -> Checked:
    """A shared program may lack the source that a check reads, so it takes its original's."""
    assert lens.original is not None
    redaction, has_numbers = lens.original.redaction, lens.original.has_numbers

    def message(finding: Finding) -> str:
        return (
            redaction.text(finding.message) if has_numbers else CHECKS[finding.check].load().finds
        )

    findings = [replace(finding, message=message(finding)) for finding in found.findings]
    skipped = [
        Skipped(
            name,
            redaction.text(why) if _is_ours(lens.original.lens, why) else "There was no answer.",
        )
        for name, why in found.skipped
    ]
    return found._replace(findings=findings, skipped=skipped)


def _is_ours(lens: Lens, why: str) -> bool:
    """An error may quote anything of the user's."""
    errors = (it.error for it in lens.flat.program.attachments if it.error)
    return not any(why.startswith(error.partition("\n")[0].strip()) for error in errors)


def remedy_of(finding: Finding) -> str:
    return finding.remedy or CHECKS[finding.check].load().remedy


def skipped_text(skipped: Iterable[Skipped]) -> str:
    """One line."""
    names: dict[str, dict[str, None]] = {}
    for name, why in skipped:
        names.setdefault(why, {})[name] = None
    parts = [f"{_names_text(list(group))}. {why}" for why, group in names.items()]
    return f"Not checked: {' Nor '.join(parts)}" if parts else ""


def _names_text(names: list[str]) -> str:
    if len(names) == len(CHECKS):
        return "anything"
    is_most = len(names) > len(CHECKS) * 2 // 3
    return (
        f"all but {', '.join(it for it in CHECKS if it not in names)}"
        if is_most
        else ", ".join(names)
    )
