"""JSON for programs. Its keys are a contract, which docs/formats.md states."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from jaxpr_tui.analysis.comparison import Comparison
from jaxpr_tui.analysis.diff import Diff, DiffEntry
from jaxpr_tui.analysis.flat import Site
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.names import python_names
from jaxpr_tui.analysis.numbers import Atom, Equation, Value
from jaxpr_tui.analysis.reports import flops
from jaxpr_tui.extension.installed import features
from jaxpr_tui.program.model import Program
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.notation import layers
from jaxpr_tui.render.report_table import ReportTable

FORMAT = 1


def _separator(position: int) -> str:
    return ", " if position else ""


def _opened(fields: dict[str, Any], key: str) -> str:
    """An object up to the start of its last member, a list."""
    return f'{json.dumps(fields)[:-1]}, "{key}": ['


def programs(lenses: Sequence[Lens], latest: Sequence[Program] = ()) -> Iterator[str]:
    """Written piece by piece, since bodies nest deeper than `json` can recurse.

    `latest` are the same programs, with what a script has done since the lenses were made.
    """
    version = lenses[0].flat.program.jax_version if lenses else None
    yield _opened({"format": FORMAT, "jax": version or None}, "programs")
    for index, lens in enumerate(lenses):
        program = latest[index] if latest else lens.flat.program
        extra = {"name": program.name, "partial": bool(program.failure), "retrace": program.retrace}
        for added in filter(None, (feature.program_json for feature in features())):
            extra |= added(lens)
        extra |= {"read_from": program.read_from or None, "call": program.call} | _usage(program)
        yield _separator(index)
        writer = _ProgramFields(lens)
        pending = [writer.body(lens.flat.top, extra)]
        while pending:
            piece = next(pending[-1], None)
            if piece is None:
                pending.pop()
            elif isinstance(piece, str):
                yield piece
            else:
                pending.append(writer.body(piece, {}))
    yield "]}\n"


def _usage(program: Program) -> dict[str, Any]:
    if (usage := program.usage) is None:
        return {}
    compiles = [{"seconds": each.seconds, "reason": each.reason} for each in usage.compiles]
    counts = {"calls": usage.calls, "trace_seconds": usage.trace_seconds, "compiles": compiles}
    return counts | {"test": program.test or None}


class _ProgramFields:
    """The bodies, equations and values of one program."""

    def __init__(self, lens: Lens) -> None:
        self.lens, self.flat = lens, lens.flat
        self._added = [it.value_json.load() for it in features() if it.value_json]

    def body(self, site: Site, extra: dict[str, Any]) -> Iterator[str | Site]:
        """Yields a site where that body's text belongs."""
        flat, lens = self.flat, self.lens
        fields = extra | {
            "label": site.call.label if site.call else flat.program.name,
            "consts": [self._value(v) | {"path": flat.path(v)} for v in lens.values(site.consts)],
            "inputs": [self._value(v) | {"path": flat.path(v)} for v in lens.values(site.inputs)],
            "outputs": [self._operand(flat.outputs[output]) for output in lens.outputs(site)],
        }
        yield _opened(fields, "equations")
        for index, equation in enumerate(lens.equations(site)):
            yield _separator(index) + _opened(self.equation(equation), "bodies")
            for position, inner in enumerate(flat.bodies_of.get(equation, ())):
                yield _separator(position)
                yield inner
            yield "]}"
        yield "]}"

    def equation(self, equation: Equation) -> dict[str, Any]:
        operation = self.lens.operation(equation)
        return {
            "primitive": operation.primitive,
            "inputs": list(map(self._operand, self.lens.operands(equation))),
            "outputs": list(map(self._value, self.lens.results(equation))),
            "params": {param.name: param.text for param in operation.params},
            "dead": not self.lens.dead.live[equation],
            "source": self.flat.source(equation),
            "flops": flops.costs(self.lens).get(equation),
        }

    def _value(self, value: Value) -> dict[str, Any]:
        aval = self.flat.aval(value)
        fields = {
            "id": value,
            "name": self.flat.name(value),
            "python_name": next(iter(python_names(self.flat, value)), None),
            "aval": aval.text,
            "weak_type": aval.weak,
            "tracers": [
                {"type": layer.type, "aval": layer.aval} for layer in layers(self.flat, value)
            ],
        }
        for added in self._added:
            fields.update(added(self.lens, value))
        return fields

    def _operand(self, atom: Atom) -> dict[str, Any]:
        if atom >= 0:
            return {"id": atom}
        return {"literal": self.flat.name(atom), "aval": self.flat.aval(atom).text}


def report(kind: str, lens: Lens) -> str:
    return of_table(ReportTable.build(kind, lens))


def of_table(table: ReportTable) -> str:
    kind, lens, built = table.kind, table.lens, table.report
    total = (
        {"total": built.total} if built.is_complete else {"total": None, "at_least": built.total}
    )
    rows = [{"source": row.source, "count": row.count, **row.fields} for row in built.rows]
    fields: dict[str, Any] = {"partial": bool(lens.flat.program.failure), **total, **built.fields}
    if lens.flat.charge != "line":
        fields["by"] = lens.flat.charge
    if built.not_counted is not None:
        fields["not_counted"] = [
            {**row.fields, "source": row.source, "count": row.count} for row in built.not_counted
        ]
    return json.dumps({"format": FORMAT, "report": kind, **fields, "rows": rows}) + "\n"


def empty_report(kind: str, is_known: bool) -> str:
    """For when there is no program to report on."""
    total = {"total": 0} if is_known else {"total": None, "at_least": 0}
    fields = {"format": FORMAT, "report": kind, "partial": False, **total}
    return json.dumps({**fields, "rows": []}) + "\n"


def _totals(found: Comparison) -> dict[str, float | None]:
    reports = {"old_total": found.old, "total": found.new}
    return {key: report.total if report.is_complete else None for key, report in reports.items()}


def comparison(found: Comparison) -> str:
    def figure(amount: int | None) -> float | None:
        return amount if amount is None or found.new.per_unit == 1 else amount / found.new.per_unit

    rows = [
        {"source": row.source, "old": figure(row.old), "new": figure(row.new)}
        | dict([row.subject] if row.subject else [])
        for row in found.rows
    ]
    is_partial = any(lens.flat.program.failure for lens in (found.old_lens, found.new_lens))
    fields = {"format": FORMAT, "report": found.kind, "partial": is_partial, **_totals(found)}
    return json.dumps(fields | {"rows": rows}) + "\n"


def diff(tables: dict[str, DiffTable]) -> str:
    keys = ("added", "removed", "changed", "interface", "not_compared", "costs")
    lists: dict[str, list[Any]] = {key: [] for key in keys}

    def describe(difference: Diff, entry: DiffEntry) -> dict[str, Any]:
        lens, equation = difference.side(entry)
        fields = _ProgramFields(lens).equation(equation)
        if entry.kind == "changed" and entry.old is not None:
            fields |= {
                "aspects": entry.aspects,
                "old": _ProgramFields(difference.old).equation(entry.old),
            }
        return fields

    for label, table in tables.items():
        difference = table.diff
        lists["costs"] += [
            {"program": label, "report": cost.kind, **_totals(cost)}
            for cost in table.costs.values()
        ]
        lists["interface"] += [{"program": label, "change": note} for note in difference.interface]
        prefix = f"{label}: " if len(tables) > 1 else ""
        lists["not_compared"] += [prefix + note for note in difference.not_compared]
        for entry in difference.changes:
            lists[entry.kind].append({"program": label, **describe(difference, entry)})
    return json.dumps({"format": FORMAT, **lists}) + "\n"
