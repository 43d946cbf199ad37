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


# A kernel travels as bytecode, with the paths of its source files in it.
_BYTECODE = re.compile(r'[A-Za-z0-9+/=]{200,}|(?<=")ML\\EFR(?:\\.|[^"\\])*')


def shareable(record: Code, redaction: Redaction, has_numbers: bool) -> Code:
    lines = (_code(line, redaction, has_numbers) for line in record.text.split("\n"))
    return record._replace(text="\n".join(lines))


def _code(line: str, redaction: Redaction, has_numbers: bool) -> str:
    if not has_numbers and "constant" in line:
        line = _CONSTANT.sub(lambda it: it[0] if is_plain_number(it[0]) else WITHHELD, line)
    if len(line) > 200:
        line = _BYTECODE.sub(WITHHELD, line)
    return redaction.text(line)
