"""What the reports of this feature have in common."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.analysis.checks.records import frame_of
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation
from jaxpr_tui.analysis.reports.table import Fact, Figure, Report, ReportRow
from jaxpr_tui.features.numerics.record.common import OutputError, Run, Spot, largest_error
from jaxpr_tui.program.paths import TOP, Paths
from jaxpr_tui.program.text import counted, number_text

_PER_UNIT = 10**24  # A report's figures are whole numbers.
_MOST_OUTPUTS = 5
_REAL_INPUTS = (
    "Give real arrays in place of the types. On the command line, --seed 0 accepts these."
)


def error_text(error: float) -> str:
    return number_text(error, 2)


def equation_at(lens: Lens, paths: Paths, path: int) -> Equation | None:
    return None if path == TOP else lens.flat.equations_at(*paths)[path]


def iterations_text(iterations: Sequence[int], lead: str = "In") -> str:
    """Ready to stand before a sentence."""
    if not iterations:
        return ""
    inner = "".join(f", and its iteration {it:,}" for it in iterations[1:])
    return f"{lead} iteration {iterations[0]:,}{inner}: "


def row_of(lens: Lens, paths: Paths, spot: Spot, lead: str = "In", **fields: Figure) -> ReportRow:
    flat, equation = lens.flat, equation_at(lens, paths, spot.path)
    fields = {"role": spot.role, **fields, "error": spot.error, "why": spot.why}
    return ReportRow(
        None if equation is None else flat.source(equation),
        [] if equation is None else [equation],
        1,
        None,
        fields | {"iterations": spot.iterations},
        iterations_text(spot.iterations, lead) + spot.why,
        label=spot.role,
        frame=None if equation is None else frame_of(flat, equation),
    )


def doubts_of(run: Run) -> list[Doubt]:
    found = [Doubt("It ran on made-up inputs.", _REAL_INPUTS)] if run.made_up else []
    step = "Guard a part of the program that can be judged, as a TARGET of its own."
    return found + [Doubt(gap, step, is_lower_bound=True) for gap in run.gaps]


def remark_of(run: Run) -> str:
    inputs = f"Data was made up for {counted(run.made_up, 'input')}." if run.made_up else ""
    call = f"It ran on the arguments of call {run.call:,}." if run.call else ""
    return " ".join(filter(None, [inputs, *run.gaps, call, *run.remarks]))


def of_errors(
    meaning: str, rows: list[ReportRow], outputs: Sequence[OutputError], run: Run, *first: str
) -> Report:
    """Its total is the largest error of an output."""

    def unit(figure: int | None) -> str:
        return "unknown" if figure is None else error_text(figure / _PER_UNIT)

    listed = [{"path": it.name, "error": it.error, "noise": it.is_noise} for it in outputs]
    return Report(
        meaning,
        rows,
        round(largest_error(outputs) * _PER_UNIT),
        unit,
        fields={"outputs": listed, "inputs_from": "made up" if run.made_up else "arguments"},
        remark=remark_of(run),
        summary=" ".join(filter(None, first)),
        per_unit=_PER_UNIT,
        facts=_facts(outputs),
        doubts=doubts_of(run),
    )


def _facts(outputs: Sequence[OutputError]) -> list[Fact]:
    ranked = sorted(outputs, key=lambda it: (not it.is_notable, it.is_noise, -it.error))
    shown = ranked[: _MOST_OUTPUTS - (len(ranked) > _MOST_OUTPUTS)]
    facts = list(map(_fact, shown))
    if rest := ranked[len(shown) :]:
        facts.append(
            Fact(f"≤ {error_text(largest_error(rest))}", counted(len(rest), "other output"))
        )
    return facts


def _fact(output: OutputError) -> Fact:
    if output.is_noise:
        return Fact("noise", f"{output.name}, which is about as small as the rounding of its terms")
    return Fact(error_text(output.error), output.name)
