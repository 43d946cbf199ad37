"""The custom rules that disagree with their own functions."""

from __future__ import annotations

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Report, ReportRow
from jaxpr_tui.features.numerics.analysis import common
from jaxpr_tui.features.numerics.record.derivatives import KIND, Derivatives, Mismatch
from jaxpr_tui.program.errors import short_path
from jaxpr_tui.program.text import counted, number_text


def report(lens: Lens) -> Report:
    record: Derivatives = lens.attachments[KIND]
    tested = f"{counted(record.tested, 'rule')} {'was' if record.tested == 1 else 'were'} tested."
    if not (record.tested or record.run.gaps):
        tested = "It has no custom_vjp or custom_jvp of yours."
    meant = f"Meant to differ: {', '.join(record.meant)}." if record.meant else ""
    doubts = common.doubts_of(record.run)
    return Report(
        "Custom rules that disagree with central differences of their own functions",
        [_row(lens, record, mismatch) for mismatch in record.mismatches],
        len({(it.function, it.file) for it in record.mismatches}),
        lambda count: (
            counted(count or 0, "wrong rule") if count or not doubts else "none found so far"
        ),
        fields={"tested": record.tested, "meant": record.meant},
        remark=common.remark_of(record.run),
        summary=f"{tested} {meant}".strip(),
        doubts=doubts,
    )


def message(it: Mismatch) -> str:
    when = common.iterations_text(it.iterations)
    if it.expected is None:
        return f"{when}The rule of {it.function} gives a wrong derivative by {it.input}."
    got = "NaN or an infinity" if it.got is None else number_text(it.got, 4)
    expected = number_text(it.expected, 4)
    return f"{when}The derivative of {it.of} is {expected}, but its rule gives {got}."


def _row(lens: Lens, record: Derivatives, it: Mismatch) -> ReportRow:
    equation = common.equation_at(lens, record.paths, it.path)
    return ReportRow(
        f"{short_path(it.file)}:{it.line}",
        [] if equation is None else [equation],
        1,
        None,
        {"function": it.function, "input": it.input, "expected": it.expected, "got": it.got},
        message(it),
        label=it.input,
        code=it.code,
    )
