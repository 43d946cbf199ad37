"""Naming and finding the programs of a run or a snapshot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from jaxpr_tui.program.errors import suggestion, usage_error
from jaxpr_tui.program.model import Program


def pair_programs(
    olds: Sequence[Program], news: Sequence[Program]
) -> list[tuple[int | None, int | None]]:
    """By name and occurrence. Two single programs pair whatever they are called."""
    if len(olds) == len(news) == 1:
        return [(0, 0)]
    before, after = ({label: i for i, label in enumerate(labels(side))} for side in (olds, news))
    return [(before.get(label), after.get(label)) for label in after | before]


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
