"""Naming and finding the programs of a run or a snapshot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import suggestion, usage_error
from jaxpr_tui.program.model import Program

Pair = tuple[int | None, int | None]  # The positions of an old program and of a new one.


def named_pairs(
    olds: Sequence[Program], news: Sequence[Program], wanted: str | None = None
) -> dict[str, Pair]:
    """By name and occurrence. Two single programs pair whatever they are called."""
    before, after = ({label: i for i, label in enumerate(labels(side))} for side in (olds, news))
    pairs = {label: (before.get(label), after.get(label)) for label in after | before}
    if len(olds) == len(news) == 1:
        pairs = {news[0].name: (0, 0)}
    if not wanted:
        common = {label: pair for label, pair in pairs.items() if None not in pair}
        fewer, more = sorted((olds, news), key=len)
        # One module against a dump, whose other modules were not asked about.
        is_picked = len(fewer) == 1 and leading_program(more) is not None
        return common if is_picked and common else pairs
    side = news if find_program(olds, wanted) is None else olds
    chosen = labels(side)[choose_program(side, wanted)]
    return {chosen: pairs[chosen]} if chosen in pairs else pairs


def pair_programs(olds: Sequence[Program], news: Sequence[Program]) -> list[Pair]:
    return list(named_pairs(olds, news).values())


def labels(programs: Sequence[Program]) -> list[str]:
    """As `--program` takes them: `name` for a function's first program, `name#2` for the next."""
    seen: Counter[str] = Counter()
    names = []
    for program in programs:
        seen[program.name] += 1
        occurrence = seen[program.name]
        names.append(program.name if occurrence == 1 else f"{program.name}#{occurrence}")
    return names


def find_program(programs: Sequence[Program], wanted: str) -> int | None:
    names, label = labels(programs), wanted.removesuffix("#1")
    return names.index(label) if label in names else None


def stopped_program(programs: Sequence[Program]) -> int | None:
    """The one at whose call the script was ended."""
    return next((index for index, program in enumerate(programs) if program.call), None)


def leading_program(programs: Sequence[Program], needs: str = "") -> int | None:
    """Of XLA's files, which list the largest or the busiest first: the first with that answer."""
    if not programs or programs[0].read_from not in ("hlo", "profile"):
        return None
    answers = (attachments.find(program, needs) for program in programs)
    return next((index for index, it in enumerate(answers) if it and not it.error), 0)


def check_one_trace(programs: Sequence[Program], wanted: str, option: str) -> None:
    """For a verdict on a function that is chosen by its bare name."""
    if f"{wanted}#2" in labels(programs):
        raise usage_error(
            f"{wanted} was traced more than once, and only the first would be judged.",
            f"Choose with {option}'{wanted}#1' or '{wanted}#2'.",
        )


def choose_program(programs: Sequence[Program], wanted: str) -> int:
    if (index := find_program(programs, wanted)) is None:
        names = labels(programs)
        message = f"There is no program {wanted}.{suggestion(wanted, names)}"
        raise usage_error(message, f"The programs are: {', '.join(names) or 'none'}.")
    return index
