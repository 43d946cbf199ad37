"""The patterns of JAX's printer. None of them backtracks far, whatever the text is."""

import re

NAME = r"[a-z_]\w*+"
_BRACKETS = r"\[[^\]\n]*+\]|\{[^}\n]*+\}|\([^)\n]*+\)"
TYPE = rf"[A-Za-z~](?:[^\s\[{{(;.,]|\.(?!\s++let\b)|{_BRACKETS})*+"
_BINDERS = rf"(?:{NAME}(?::{TYPE}\s*+| *+))*+"
_NEXT_STATEMENT = r"(?=\s*+(?:(?!inf:|nan:)[a-z_]++:[A-Za-z]|in \())"

BINDER = re.compile(rf"({NAME})(?::({TYPE}))?")
LET = re.compile(r"\s*+let ([^\n]{1,200}?) = (?=\{ lambda )")
AFTER_LET = re.compile(r"\s++in\b")
LAMBDA = re.compile(rf"\s*+\{{ lambda ({_BINDERS});\s*+({_BINDERS})\.\s++let\b")
OUTPUTS = re.compile(r"in \(((?:[^()]|\([^()]*+\))*+)\)(?: : \{[^\n]*? \})?\s++\}")
GAP = re.compile(r"[\s;]*+")
# One result, and params without a body: nearly every equation of a large program.
USUAL = re.compile(
    r"\s*+(\w++):(\S++) = ([\w-]++)(?:\[((?:[^][{]|\[[^][]*+\])*+)\])? ([^\n]*+)\n"
    + _NEXT_STATEMENT
)
HEAD = re.compile(rf"({_BINDERS})= ([\w.-]++)(\[)?")
BARE_HEAD = re.compile(r"()([A-Za-z_][\w.-]*+)(?:(\[)(?=\s*+\w++=)|(?=[ \n]))")
ATOM = re.compile(rf"(?:[^\s\[{{(;,]|{_BRACKETS})++")
LITERAL = re.compile(
    r"(-?(?:\d[\d.]*+(?:e[+-]?\d++)?|inf|nan)j?|True|False|\([^()]*+\)|\[[^\]]*+\]|b?'[^']*+')"
    rf"(?::({TYPE}))?"
)
_ACCESS = rf"{NAME}(?:[\[{{][^\n;]*?)"
READ = re.compile(rf"({NAME})(?::({TYPE}))?(?:, ({_ACCESS}))? <- ")
WRITE = re.compile(rf"({_ACCESS}) (<-|\+=) ")
END_OF_STATEMENT = re.compile(r"\n|; | in \(")
ELISION = re.compile(
    r"(?:# *+)?[\[(<]?(?:\.\.\.|…)|[^\n]{0,80}?\b(?:truncated|omitted|snip)\b", re.I
)

_AN_EQUATION = rf"{NAME}:{TYPE}(?: {NAME}:{TYPE})*+ (?:=|<-) [\w-]"
EQUATION = re.compile(_AN_EQUATION)
EQUATION_LINE = re.compile(rf"^([ \t]*+){_AN_EQUATION}", re.MULTILINE)
LATER_LINE = re.compile(rf"^[ \t]*+(?:{_AN_EQUATION}|in \([^\n]*\}})", re.MULTILINE)
LET_BEFORE = re.compile(r"\blet (?!.* let ).{1,200} = $")
IN_A_PARAM = re.compile(r"[ \t]++\w++=|.*\b(?:matvec|vecmat|solve|transpose_solve)=$")
