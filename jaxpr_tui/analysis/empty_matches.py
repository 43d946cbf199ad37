"""Why a query could find nothing although the program has what was meant. A guard must know."""

from __future__ import annotations

import os
import re

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import search
from jaxpr_tui.analysis.query import (
    COMPARISONS,
    FLAGS,
    MORE_TERMS,
    TERMS,
    Term,
    added_terms,
    parse,
    question_of,
    questions_of,
)
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program.errors import suggestion, usage_error, user_error
from jaxpr_tui.program.primitive_names import JAX_PRIMITIVES

# An operator of another language, or a term that ours does not have.
_SLIP = re.compile(r"(?i)and|or|not|[|&]+|!\w.*|(prim|dtype|file|scope)=.*|[a-z_]+[<>]=?[\d.].*")
# JAX has known each of these by several names.
_RENAMED = [
    ("jit", "pjit"),
    ("psum", "psum2", "psum_invariant"),
    ("all_gather", "all_gather_invariant"),
    ("debug_callback", "debug_print"),
]


def check_meaning(text: str) -> None:
    """A search takes these as they stand. Quotes keep a word as text."""
    terms = parse(text)
    for term in terms:
        if term.kind == "text" and not term.quoted and _SLIP.fullmatch(term.text):
            raise usage_error(
                f"{term.text} is no term, and as text it would match nothing.",
                f"All terms must hold, and a - negates one. Terms: {TERMS}  {MORE_TERMS}.",
            )
        if term.kind == "shape" and re.search(r"\dx\d", term.text):
            raise usage_error(f"Cannot read the shape {term.text}.", "Write it as in 8,*,768.")
    if len(names := sorted(set(_named_primitives(terms)))) > 1:
        raise usage_error(
            f"No equation is both {names[0]} and {names[1]}.", "Ask for each on its own."
        )


def check_sure(lens: Lens, text: str) -> None:
    """Raise if this program could hide a match."""
    terms, program = parse(text), lens.flat.program
    for term in terms:
        if (kind := question_of(term)) and kind not in lens.attachments:
            raise usage_error(
                f"{term.text} needs the program's {QUESTIONS[kind].title}.",
                f"Add {QUESTIONS[kind].saved_by}, or quote it to mean the text.",
            )
    for kind in questions_of(terms):
        if check := added_terms()[kind].check:
            check(lens, terms)
    if any(term.kind == "dead" for term in terms) and not lens.dead.known:
        raise user_error("JAX gave no verdict on this program's dead code.")
    if any(term.kind in COMPARISONS and term.bound is None for term in terms) and any(
        aval.nbytes is None and aval.shape is not None for aval in program.avals
    ):
        raise user_error(
            "Some sizes are not known, so bytes cannot be compared.", "Give every dimension a size."
        )
    own = {operation.primitive for operation in program.operations}
    for name in set(_named_primitives(terms)) - own:
        for other in own.intersection(next((it for it in _RENAMED if name in it), ())):
            raise usage_error(f"This program has no {name}, but {other}.", f"Write prim:{other}.")


def check_names(lenses: list[Lens], text: str, is_alone: bool) -> list[str]:
    """Raise if a scope, a file or a name occurs in none of them: misspelt, or since renamed.

    A query that `is_alone`, and no report's filter, may have that one term, to say that it must
    not occur. That, and text that occurs nowhere, get a sentence.
    """
    terms = parse(text)
    stale = _stale_terms(lenses, terms)
    is_meant = is_alone and len(terms) == 1 and not terms[0].negated
    for term in stale:
        # Text that is absent may well be meant, as in `prim:dot_general HIGHEST`.
        is_slip = term.kind != "text" or (not term.quoted and _near(lenses, term))
        if is_slip and not is_meant:
            raise usage_error(
                f"The {term.kind} {term.text} occurs nowhere in the program.{_near(lenses, term)}",
                "The other terms would judge nothing. Mend it, or ask for it alone.",
            )
    return [f"The {term.kind} {term.text} occurs nowhere in the program." for term in stale]


def _near(lenses: list[Lens], term: Term) -> str:
    names: set[str] = set(FLAGS) if term.kind == "text" else set()
    for program in (lens.flat.program for lens in lenses):
        if term.kind in ("scope", "text"):
            names.update(name for scope in program.scopes for name in scope.names)
        if term.kind in ("file", "text"):
            names.update(os.path.basename(file.path) for file in program.files)
        if term.kind in ("name", "text"):
            names.update(name for bound in program.python_names for name in bound)
        if term.kind == "text" and term.text.lower() not in JAX_PRIMITIVES:
            names.update(operation.primitive for operation in program.operations)
    return suggestion(term.text, names - {term.text})


def _stale_terms(lenses: list[Lens], terms: tuple[Term, ...]) -> list[Term]:
    names = [
        term._replace(negated=False, of_operands=False)
        for term in terms
        if term.kind in ("text", "scope", "file", "name") and not question_of(term)
    ]
    return [term for term in names if not any(1 in search(lens, [term]) for lens in lenses)]


def _named_primitives(terms: tuple[Term, ...]) -> list[str]:
    """Those that a match must be, without patterns."""
    return [
        term.text.lower()
        for term in terms
        if term.kind == "prim" and not (term.negated or term.of_operands)
        if re.fullmatch(r"\w+", term.text)
    ]
