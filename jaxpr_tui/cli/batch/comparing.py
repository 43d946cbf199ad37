"""`diff` without a UI."""

from __future__ import annotations

from contextlib import closing
from typing import NamedTuple

from jaxpr_tui.analysis import doubts
from jaxpr_tui.analysis.comparison import Sides, signed
from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import matched
from jaxpr_tui.analysis.program_names import named_pairs
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli.batch import guarding
from jaxpr_tui.cli.batch.sources import Source, arranged, source_of
from jaxpr_tui.control.options import Options
from jaxpr_tui.output.streams import remark
from jaxpr_tui.output.writers import Shown, Writer, writer_for
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import usage_error, user_error
from jaxpr_tui.program.model import Program, emptied
from jaxpr_tui.render import comparison_table, runs
from jaxpr_tui.render.diff_table import DiffTable

_DIFFERENT = 3


class _Pair(NamedTuple):
    old: Shown
    new: Shown


def run(options: Options) -> int:
    old, new = (source_of(job, options.startup) for job in (options.old_job, options.job))
    with closing(old), closing(new):
        old.start()
        _settle(options, old)
        new.start()
        code = _write(options, old, new)
    old.raise_its_failure()
    new.raise_its_failure()
    return code


def _settle(options: Options, old: Source) -> None:
    """Get all that the OLD is needed for, and end its process, since a TPU admits only one."""
    old.finish()
    if len(old.recording.programs) == 1:
        _with_answer(options, old, 0)
    old.close()


def _with_answer(options: Options, source: Source, index: int) -> tuple[Program, str]:
    """The program with what the report needs, or else why that cannot be had."""
    program, kind = source.recording.programs[index], options.startup.report
    if not (kind and REPORTS[kind].needs):
        return program, ""
    source.answers(index).prepare_for(REPORTS[kind])
    answer = source.answer(index, REPORTS[kind].needs)
    return attachments.attached(program, answer), answer.error


def _write(options: Options, old: Source, new: Source) -> int:
    old.tell()
    new.tell()
    guarding.check_primitives(options, [old.recording, new.recording])
    if options.bound:
        old.raise_its_failure()
        new.raise_its_failure()
    kind, writer = options.startup.report, writer_for(options.format, not options.no_source)
    indexes = named_pairs(old.recording.programs, new.recording.programs, options.startup.program)
    if len(indexes) > 1 and (kind or writer.has_tree):
        what = "A report" if kind else "A page"
        hint = f"Choose one with --program: {', '.join(indexes)}."
        raise usage_error(f"{what} is of one program, and there are {len(indexes)}.", hint)
    pairs = [_pair(options, name, (old, new), pair) for name, pair in indexes.items()]
    programs = (*old.recording.programs, *new.recording.programs)
    for text in dict.fromkeys(it for program in programs for it in runs.about_gpus(program)):
        remark(f"jaxpr-tui: {text}")
    unsure: list[Doubt] = []
    if options.is_guard:
        sides = [pair.old.lens for pair in pairs], [pair.new.lens for pair in pairs]
        guarding.check_query(options, [*sides[0], *sides[1]], kind)
        for source, lenses in zip((old, new), sides, strict=True):
            unsure += guarding.doubts_about(options, source.recording, lenses, kind)
    writer.check(pairs[0].new)
    if kind:
        return _compare_report(options, writer, pairs[0], kind, unsure)
    return _compare(options, writer, pairs, unsure)


def _pair(
    options: Options,
    name: str,
    sources: tuple[Source, Source],
    indexes: tuple[int | None, int | None],
) -> _Pair:
    programs: list[Program | None] = []
    for word, source, index in zip(("OLD", "NEW"), sources, indexes, strict=True):
        if index is None and options.startup.report:
            raise user_error(f"{word} has no program {name}, and so no report on it.")
        program, error = (None, "") if index is None else _with_answer(options, source, index)
        if error:
            raise user_error(f"{word}: {error}")
        programs.append(program)
    absent = emptied(next(filter(None, programs)))._replace(attachments=())
    return _Pair(*(arranged(name, program or absent, options.startup) for program in programs))


def _lenses(writer: Writer, pair: _Pair) -> tuple[Lens, Lens]:
    return writer.lens(pair.old.lens), writer.lens(pair.new.lens)


def _compare(options: Options, writer: Writer, pairs: list[_Pair], unsure: list[Doubt]) -> int:
    verdict = None
    if options.bound:
        growth = sum(len(matched(pair.new.lens)) - len(matched(pair.old.lens)) for pair in pairs)
        what = f"matches of {options.startup.filter}" if options.startup.filter else "equations"
        words = f"{what} · {signed(growth, '{:,}'.format)}"
        verdict = guarding.judge(options.bound, growth, words, _of_growth(unsure))
    tables = [
        DiffTable(
            it.new.name, *_lenses(writer, it), is_printed=True, has_full_paths=writer.has_full_paths
        )
        for it in pairs
    ]
    if options.format or not (verdict and verdict.is_within):
        writer.diff(pairs[0].new, tables)
    unsure += [doubt for table in tables for doubt in doubts.of_diff(table.diff.unknowns)]
    return _exit_code(options, verdict, any(table.diff.is_different for table in tables), unsure)


def _compare_report(
    options: Options, writer: Writer, pair: _Pair, kind: str, unsure: list[Doubt]
) -> int:
    lenses = _lenses(writer, pair)
    old, new = (side.charged_by(options.startup.by) for side in lenses)
    found, verdict = Sides(old, new, Diff(*lenses)).compare(kind), None
    unsure += guarding.doubts_about_report(kind, old, found.old)
    unsure += guarding.doubts_about_report(kind, new, found.new)
    if options.bound:
        words, unit = comparison_table.title(pair.new.name, found), comparison_table.unit_of(found)
        verdict = guarding.judge(
            options.bound, found.growth or 0, words, _of_growth(unsure), unit, found.new.per_unit
        )
    if options.format or not (verdict and verdict.is_within):
        writer.comparison(pair.new, found)
    return _exit_code(options, verdict, bool(found.growth or found.changes), unsure)


def _of_growth(unsure: list[Doubt]) -> list[Doubt]:
    """The difference of two lower bounds is no bound at all."""
    return [doubt._replace(is_lower_bound=False) for doubt in unsure]


def _exit_code(
    options: Options, verdict: guarding.Verdict | None, is_different: bool, unsure: list[Doubt]
) -> int:
    if verdict:
        return verdict.tell(options.format is None)
    if options.exit_code and unsure and not is_different:
        raise doubts.refusal(unsure, "--exit-code")
    return _DIFFERENT if options.exit_code and is_different else 0
