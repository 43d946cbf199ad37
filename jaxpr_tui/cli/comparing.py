"""`diff` without a UI."""

from __future__ import annotations

from typing import NamedTuple

from jaxpr_tui.analysis import doubts
from jaxpr_tui.analysis.comparison import Sides, signed
from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import matched
from jaxpr_tui.analysis.program_names import choose_program, find_program, labels, pair_programs
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli import guarding
from jaxpr_tui.cli.sources import Source, lens_of, shareable
from jaxpr_tui.control.options import Options
from jaxpr_tui.output import as_json, as_markdown, as_text, page, sections
from jaxpr_tui.output.streams import write, write_lines
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import usage_error, user_error
from jaxpr_tui.program.model import emptied
from jaxpr_tui.render import comparison_table
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.listing import Listing

_DIFFERENT = 3


class _Pair(NamedTuple):
    name: str
    old: Lens
    new: Lens


def settle(options: Options, old: Source) -> None:
    """Get all that the OLD is needed for, and end its process, since a TPU admits only one."""
    old.finish()
    kind = options.startup.report
    if kind and REPORTS[kind].needs and len(old.recording.programs) == 1:
        old.answer(0, REPORTS[kind].needs)
    old.close()


def run(options: Options, old: Source, new: Source) -> int:
    numbers, kind = _paired(options, old, new), options.startup.report
    if len(numbers) > 1 and (kind or options.form == "html"):
        what = "A report" if kind else "A page"
        hint = f"Choose one with --program: {', '.join(numbers)}."
        raise usage_error(f"{what} is of one program, and there are {len(numbers)}.", hint)
    pairs = [_pair(options, name, (old, new), pair) for name, pair in numbers.items()]
    unsure: list[Doubt] = []
    if options.is_guard:
        sides = [pair.old for pair in pairs], [pair.new for pair in pairs]
        guarding.check_query(options, [*sides[0], *sides[1]], kind)
        for source, lenses in zip((old, new), sides, strict=True):
            unsure += guarding.doubts_about(options, source.recording, lenses, kind)
    pairs = [
        _Pair(pair.name, shareable(pair.old, options), shareable(pair.new, options))
        for pair in pairs
    ]
    if kind:
        return _compare_report(options, pairs[0], kind, unsure)
    return _compare(options, pairs, unsure)


def _paired(options: Options, old: Source, new: Source) -> dict[str, tuple[int | None, int | None]]:
    before, after = old.recording.programs, new.recording.programs
    olds, news = labels(before), labels(after)
    pairs = {
        olds[was or 0] if now is None else news[now]: (was, now)
        for was, now in pair_programs(before, after)
    }
    if wanted := options.startup.program:
        side = after if find_program(before, wanted) is None else before
        chosen = labels(side)[choose_program(side, wanted)]
        return {chosen: pairs[chosen]} if chosen in pairs else pairs
    return pairs


def _pair(
    options: Options,
    name: str,
    sources: tuple[Source, Source],
    numbers: tuple[int | None, int | None],
) -> _Pair:
    kind = options.startup.report
    needs, programs = REPORTS[kind].needs if kind else "", []
    for word, source, number in zip(("OLD", "NEW"), sources, numbers, strict=True):
        if number is None and kind:
            raise user_error(f"{word} has no program {name}, and so no report on it.")
        program = None if number is None else source.recording.programs[number]
        if needs and program and number is not None:
            answer = source.answer(number, needs)
            if answer.error:
                raise user_error(f"{word}: {answer.error}")
            program = attachments.attached(program, answer)
        programs.append(program)
    absent = emptied(next(filter(None, programs)))._replace(attachments=())
    old, new = (lens_of(program or absent, options.startup) for program in programs)
    return _Pair(name, old, new)


def _of_growth(unsure: list[Doubt]) -> list[Doubt]:
    """The difference of two lower bounds is no bound at all."""
    return [doubt._replace(is_lower_bound=False) for doubt in unsure]


def _compare(options: Options, pairs: list[_Pair], unsure: list[Doubt]) -> int:
    verdict, is_page = None, options.form == "html"
    listing = _listing(options, pairs[0]) if is_page else None
    if options.bound:
        growth = sum(len(matched(pair.new)) - len(matched(pair.old)) for pair in pairs)
        what = f"matches of {options.startup.filter}" if options.startup.filter else "equations"
        words = f"{what} · {signed(growth, '{:,}'.format)}"
        verdict = guarding.judge(options.bound, growth, words, _of_growth(unsure))
    tables = [DiffTable(*pair, is_printed=True, has_full_paths=not is_page) for pair in pairs]
    if options.form == "json":
        write([as_json.diff({table.name: table for table in tables})])
    elif listing:
        write([page.document(tables[0].name, sections.diff(tables[0]), listing)])
    elif options.form == "markdown":
        write_lines(as_markdown.diffs(tables))
    elif options.form or not (verdict and verdict.is_within):
        for table in tables:
            write_lines(as_text.section(sections.diff(table)))
    unsure += [doubt for table in tables for doubt in doubts.of_diff(table.diff.unknowns)]
    return _exit_code(options, verdict, any(table.diff.is_different for table in tables), unsure)


def _compare_report(options: Options, pair: _Pair, kind: str, unsure: list[Doubt]) -> int:
    listing = _listing(options, pair) if options.form == "html" else None
    old, new = (side.charged_by(options.startup.by) for side in (pair.old, pair.new))
    found, verdict = Sides(old, new, Diff(pair.old, pair.new)).compare(kind), None
    sides = [guarding.doubts_about_report(kind, *it) for it in ((old, found.old), (new, found.new))]
    unsure += [*sides[0], *sides[1]]
    if options.bound:
        words, unit = comparison_table.title(pair.name, found), comparison_table.unit_of(found)
        verdict = guarding.judge(
            options.bound, found.growth or 0, words, _of_growth(unsure), unit, found.new.per_unit
        )
    if options.form == "json":
        write([as_json.comparison(found)])
    elif listing:
        write([page.document(pair.name, sections.comparison(pair.name, found, False), listing)])
    elif options.form == "markdown":
        write_lines(as_markdown.comparison(pair.name, found))
    elif options.form or not (verdict and verdict.is_within):
        write_lines(as_text.section(sections.comparison(pair.name, found)))
    return _exit_code(options, verdict, bool(found.growth or found.changes), unsure)


def _listing(options: Options, pair: _Pair) -> Listing:
    listing = Listing.of(pair.new, options.startup.filter.strip())
    page.check_size(listing)
    return listing


def _exit_code(
    options: Options, verdict: guarding.Verdict | None, is_different: bool, unsure: list[Doubt]
) -> int:
    if verdict:
        return verdict.tell(options.form is None)
    if options.exit_code and unsure and not is_different:
        raise doubts.refusal(unsure, "--exit-code")
    return _DIFFERENT if options.exit_code and is_different else 0
