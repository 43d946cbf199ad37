from jaxpr_tui.analysis import masks
from jaxpr_tui.analysis.reports.table import Report, ReportRow


def counts(lens):
    record = lens.attachments["tally"]
    return dict(zip(lens.flat.equations_at(*record.paths), record.counts, strict=True))


def repeated(lens, _term):
    return masks.of([at for at, count in counts(lens).items() if count > 1], lens.flat.item_count)


def report(lens):
    found = counts(lens)
    rows = [ReportRow(lens.flat.source(at), [at], 1, count, {}) for at, count in found.items()]
    return Report("How often each equation ran", rows, sum(found.values()), str)


def json_fields(lens):
    return {"applied": sum(counts(lens).values()) if "tally" in lens.attachments else None}
