"""What is left of StableHLO or HLO in a file that is saved or shared."""

from __future__ import annotations

import re
from typing import TypeVar

from jaxpr_tui.features.compiler.record.hlo import Hlo
from jaxpr_tui.features.compiler.record.stablehlo import StableHlo
from jaxpr_tui.program.model import WITHHELD
from jaxpr_tui.program.redaction import Redaction, is_plain_number

Code = TypeVar("Code", Hlo, StableHlo)
_CONSTANT = re.compile(r"(?<= constant\().*(?=\))|(?<=constant dense<).*(?=>.* : )")
_PARAMETER = re.compile(r"^ *(?:ROOT )?%(?!param_)(\S+) = .* parameter\(\d+\)", re.MULTILINE)
_NAME = re.compile(r"[\w.$-]+")
_VALUE = re.compile(rf"%({_NAME.pattern})")

# A kernel travels as bytecode, with the paths of its source files in it.
_BYTECODE = re.compile(r'[A-Za-z0-9+/=]{200,}|(?<=")ML\\EFR(?:\\.|[^"\\])*')


def shareable(record: Code, redaction: Redaction, has_numbers: bool) -> Code:
    text = _with_plain_names(record.text, redaction)
    lines = (_code(line, redaction, has_numbers) for line in text.split("\n"))
    return record._replace(text="\n".join(lines))


def _with_plain_names(text: str, redaction: Redaction) -> str:
    """Instructions must keep names that parse and differ, since those are their wiring."""
    telling = [it for it in dict.fromkeys(_VALUE.findall(text)) if redaction.name(it) != it]
    # XLA names a parameter after some part of its input's path.
    telling += filter(redaction.shares_a_word, _PARAMETER.findall(text))
    names = {name: f"withheld.{number}" for number, name in enumerate(dict.fromkeys(telling))}
    return _NAME.sub(lambda it: names.get(it[0], it[0]), text) if names else text


def _code(line: str, redaction: Redaction, has_numbers: bool) -> str:
    if not has_numbers and "constant" in line:
        line = _CONSTANT.sub(lambda it: it[0] if is_plain_number(it[0]) else WITHHELD, line)
    if len(line) > 200:
        line = _BYTECODE.sub(WITHHELD, line)
    return redaction.text(line)
