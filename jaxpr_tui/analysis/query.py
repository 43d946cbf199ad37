"""The syntax of searches and filters."""

from __future__ import annotations

import operator
import re
from collections.abc import Container, Iterable
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import NamedTuple

from jaxpr_tui.analysis.units import UNITS
from jaxpr_tui.extension import installed
from jaxpr_tui.extension.declarations import Terms
from jaxpr_tui.program.errors import UserError, suggestion, usage_error
from jaxpr_tui.program.primitive_names import JAX_PRIMITIVES

TERMS = (
    "tanh  prim:reduce_*  dtype:bf16  shape:8,*,768  bytes>1MB  file:model.py:12  scope:mlp  dead"
)
MORE_TERMS = "in:dtype:f32  name:logits  bwd  callback  constant"
# The abilities of the recording that each kind of term reads.
READ_BY_TERM = {
    "text": ("names", "lines", "scopes"),
    "name": ("names",),
    "file": ("lines",),
    "scope": ("scopes",),
    "bwd": ("scopes",),
    "dead": ("dead code",),
}
COMPARISONS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
}
_KEYS = ("prim", "dtype", "shape", "file", "scope", "name", "in")
FLAGS = ("dead", "bwd", "callback", "constant")
# What people type for a primitive whose name is nothing like it.
_OTHER_NAMES = {
    **dict.fromkeys(("dot", "matmul", "einsum"), "dot_general"),
    **dict.fromkeys(("cast", "astype", "convert"), "convert_element_type"),
    **{name: f"reduce_{name}" for name in ("sum", "prod")},
    **dict.fromkeys(("checkpoint", "remat"), "remat2"),
    "conv": "conv_general_dilated",
    "where": "select_n",
    "sigmoid": "logistic",
    "broadcast": "broadcast_in_dim",
}
_BYTE_UNITS = {name: it.factor for name, it in UNITS.items() if it.measure in (None, "bytes")}
_SHORT = {"float": "f", "bfloat": "bf", "int": "i", "uint": "u", "complex": "c"}
_WORD = re.compile(r"""(-?)((?:\w+:)?)(?:"([^"]*)"|'([^']*)'(?!\S)|(\S*))""")


class Term(NamedTuple):
    """One word of a query. An item matches the query if it matches every term."""

    kind: str  # A key, "text", one of the `FLAGS`, or a comparison of bytes such as ">=".
    text: str = ""
    number: int | None = None  # Bytes, or a line.
    negated: bool = False
    quoted: bool = False  # Known for text only.
    bound: float | None = None  # For a comparison of a feature's measure, which `text` names.
    of_operands: bool = False  # Whether it is asked of any operand, and not of a result.


def parse(query: str) -> tuple[Term, ...]:
    tidy = re.sub(
        r"(?i)\b(bytes)\s*([<>]=?|==?)\s*([\d.]+)(?:\s*([kmgtp]i?b|b)\b)?", r"\1\2\3\4", query
    )
    tidy = re.sub(rf"""(?i)(?<![\w."'])({_measures()})\s*([<>]=?)\s*(?=[-+−.\d])""", r"\1\2", tidy)
    tidy = re.sub(rf"(?i)\b({'|'.join(_KEYS)})\s*:\s*", r"\1:", tidy)
    tidy = re.sub(r"(?<=[\w*])\s*,\s+(?=[\w*\]])", ",", tidy)
    terms = []
    for match in filter(lambda match: match[0], _WORD.finditer(tidy)):
        text = next(part for part in match.groups()[2:] if part is not None)
        terms.append(_term(match[2], text, match[5] is None)._replace(negated=bool(match[1])))
    return tuple(terms)


def added_terms() -> dict[str, Terms]:
    """By the kind of question whose answer they need."""
    return {kind: it.terms for kind, it in installed.QUESTIONS.items() if it.terms}


def _measures() -> str:
    """As a pattern, which matches nothing if there are none."""
    return "|".join(name for it in added_terms().values() for name in it.measures) or "(?!)"


def question_of(term: Term) -> str | None:
    """The kind of question without whose answer a term means something else, or nothing."""
    is_word = term.kind == "text" and not term.quoted
    for kind, terms in added_terms().items():
        if term.bound is not None and term.text in terms.measures:
            return kind
        if is_word and term.text.lower() in terms.words:
            return kind
    return None


def questions_of(terms: Iterable[Term]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(question_of, terms))))


def check_measures(terms: Iterable[Term], answered: Container[str]) -> None:
    """Without its answer a comparison would match nothing, which looks like an answer."""
    for term in terms:
        if term.bound is not None and (kind := question_of(term)) and kind not in answered:
            question = installed.QUESTIONS[kind]
            message = f"{term.text}{term.kind}{term.bound:g} needs the program's {question.title}."
            raise usage_error(message, f"Press {question.key}, or add {question.saved_by}.")


def _malformed(message: str) -> UserError:
    return usage_error(message, f"Terms: {TERMS}  {MORE_TERMS}. A - negates one.")


def _term(prefix: str, text: str, quoted: bool) -> Term:
    key = prefix.rstrip(":").lower()
    if text.startswith('"') and not quoted:
        raise _malformed("A quote is not closed.")
    if key in _KEYS:
        if not text:
            raise _malformed(f"{key}: needs a value.")
        return _of_operands(text, quoted) if key == "in" else _keyed(key, text)
    if key and not re.match(r"~?\w+\[", text):  # But `a:f32[3]` is text, as a row shows it.
        raise _malformed(f"There is no term {key}:.{suggestion(key, _KEYS)}")
    if not text:
        raise _malformed("A term is empty.")
    if not quoted and re.match(r"(?i)bytes[<>=:]", text):
        size = re.fullmatch(r"(?i)bytes([<>]=?|==?)(\d{1,30}\.?\d{0,30}|\.\d{1,30})([a-z]*)", text)
        if not size or size[3].lower() not in _BYTE_UNITS:
            raise _malformed(f"Cannot read {text}: write a size as in bytes>1MB or bytes<4KiB.")
        return Term(
            size[1].replace("==", "="), number=int(Decimal(size[2]) * _BYTE_UNITS[size[3].lower()])
        )
    measure = re.fullmatch(rf"({_measures()})([<>]=?)([-+−.\d].*)", text.lower())
    if measure and not quoted:
        try:
            return Term(measure[2], measure[1], bound=float(measure[3].replace("−", "-")))
        except ValueError:
            raise _malformed(f"Cannot read {text}: write a number as in max>1e4.") from None
    if text.lower() in FLAGS and not quoted:
        return Term(text.lower())
    return Term("text", prefix + text, quoted=quoted)


def _of_operands(text: str, quoted: bool) -> Term:
    key = "" if quoted else re.split(r"(?<=:)", text, maxsplit=1)[0]
    key = key if re.fullmatch(r"\w+:", key) else ""
    if key.lower() == "in:":
        raise _malformed("in: cannot be nested.")
    return _term(key, text.removeprefix(key), quoted)._replace(of_operands=True)


def unknown_primitives(terms: Iterable[Term], own: Iterable[str]) -> list[str]:
    """A sentence for each `prim:` that names no primitive of JAX, and none of the program's."""
    known = sorted(JAX_PRIMITIVES.union(own))
    unknown = (
        term.text
        for term in terms
        if term.kind == "prim" and not any(glob(term.text, name) for name in known)
    )
    return [f"There is no primitive {name}.{_near(name, known)}" for name in unknown]


def _near(name: str, known: list[str]) -> str:
    meant = _OTHER_NAMES.get(name.lower())
    return f" Did you mean {meant}?" if meant else suggestion(name.lower(), known)


def glob(pattern: str, text: str) -> bool:
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))


def _keyed(key: str, text: str) -> Term:
    if key == "dtype":
        name = re.sub(r"^(b?float|u?int|complex)(?=[1-9*])", lambda m: _SHORT[m[0]], text.lower())
        if not re.fullmatch(r"(b?f|[iuc])(\d+(_\w+)?|\d*\*)|bool|key(<\w+>)?|float0", name):
            raise _malformed(f"There is no dtype {text}: write it as in bf16 or float32.")
        return Term(key, f"{name}*" if name == "key" else name)
    if key == "shape":
        dims = text.strip("[]()").removesuffix(",")
        if dims and not all(re.fullmatch(r"[\w*+]+", dim) for dim in dims.split(",")):
            raise _malformed(
                f"Cannot read the shape {text}: write it as in 8,*,768, or [] for a scalar."
            )
        return Term(key, dims)
    if key == "file" and ":" in text:
        path, _, line = text.rpartition(":")
        if not re.fullmatch(r"[0-9]{1,9}", line):
            raise _malformed(f"{line!r} is not a line number.")
        return Term(key, path, int(line))
    return Term(key, text)
