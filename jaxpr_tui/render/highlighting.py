"""Colouring Python, and the text of MLIR and XLA, with Pygments."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any, ClassVar

from pygments import token
from pygments.lexer import Lexer, RegexLexer, bygroups
from pygments.lexers.python import PythonLexer

from jaxpr_tui.render.spans import Line, Span

_ROLES = {
    token.Comment: "comment",
    token.Keyword: "keyword",
    token.Keyword.Type: "aval",
    token.Operator.Word: "keyword",
    token.Name.Function: "primitive",
    token.Name.Class: "primitive",
    token.Name.Decorator: "primitive",
    token.Name.Builtin: "aval",
    token.Name.Attribute: "param",
    token.Name.Label: "path",
    token.Literal: "literal",
}


class CompilerIrLexer(RegexLexer):
    name = "Compiler IR"
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"//.*", token.Comment),
            (r"%[\w$.]+(#\d+)?", token.Name.Variable),
            (r"[@^][\w$.]+", token.Name.Label),
            (
                r"(tensor|tuple)<[^<>]*(<[^<>]*>)?[^<>]*>|![\w.]+|\b(bf16|[fi]\d+|ui\d+)\b",
                token.Keyword.Type,
            ),
            (
                r"\b(module|func\.func|public|private|return|cond|do|attributes)\b(?!\.)",
                token.Keyword,
            ),
            (r"([A-Za-z_][\w.]*)( = )", bygroups(token.Name.Attribute, token.Text)),
            (r'"?\b[a-z]+\.[a-z_]\w*"?(?![\w.])|\bcall\b', token.Name.Function),
            (r'"(\\.|[^"\\])*"', token.String),
            (r"-?\d[\w.]*([+-]\d+)?", token.Number),
            (r"\w+|\s+|.", token.Text),
        ]
    }


@cache
def _lexer(language: str) -> Lexer:
    return PythonLexer() if language == "python" else CompilerIrLexer()


@cache
def _role(kind: Any) -> str:
    return _ROLES.get(kind) or (_role(kind.parent) if kind.parent else "")


@lru_cache(maxsize=512)
def highlight(text: str, language: str) -> list[Line]:
    lines: list[Line] = [[]]
    for _, kind, piece in _lexer(language).get_tokens_unprocessed(text + "\n"):
        first, *rest = piece.split("\n")
        lines[-1].append(Span(first, _role(kind)))
        lines += [[Span(part, _role(kind))] for part in rest]
    return lines[:-1]
