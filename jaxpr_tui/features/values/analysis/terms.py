"""The terms of a query that ask about values."""

from __future__ import annotations

from collections.abc import Sequence

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.masks import Mask
from jaxpr_tui.analysis.query import COMPARISONS, Term
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.program.errors import user_error

_FIELDS = {"min": "low", "max": "high", "mean": "mean"}


def find(lens: Lens, term: Term) -> Mask:
    found = computed(lens)
    if (bound := term.bound) is None:
        return {"nan": found.nans, "inf": found.infs, "zero": found.zeros}[term.text.lower()]
    field, compare = _FIELDS[term.text], COMPARISONS[term.kind]
    return found.matching(lambda reading: compare(getattr(reading, field), bound))


def check(lens: Lens, terms: Sequence[Term]) -> None:
    if not computed(lens).record.has_numbers and any(term.bound is not None for term in terms):
        raise user_error("This snapshot has no min, max or mean.", "Save it without --no-source.")
