"""What is left of each kind of answer in a file that is saved or shared."""

from __future__ import annotations

import math
import re
from typing import Any

from jaxpr_tui.program import hlo, stablehlo, values
from jaxpr_tui.program.model import WITHHELD, column
from jaxpr_tui.program.redaction import Redaction
from jaxpr_tui.program.values import READING, Values

# JAX makes these itself, all over a program.
_PLAIN_NUMBER = re.compile(r"-?([01](\.0*)?(e\+00)?|inf|nan)|true|false|\[\.\.\.\]", re.IGNORECASE)
_CONSTANT = re.compile(r"(?<= constant\().*(?=\))|(?<=constant dense<).*(?=>.* : )")
# A kernel travels as bytecode, with the paths of its source files in it.
_BYTECODE = re.compile(r'[A-Za-z0-9+/=]{200,}|(?<=")ML\\EFR(?:\\.|[^"\\])*')


def is_plain_number(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(text))


def shareable(kind: str, record: Any, redaction: Redaction, has_numbers: bool) -> Any:
    if kind in (hlo.KIND, stablehlo.KIND):
        lines = (_code(line, redaction, has_numbers) for line in record.text.split("\n"))
        return record._replace(text="\n".join(lines))
    if kind == values.KIND:
        origins = tuple(it._replace(why=redaction.name(it.why)) for it in record.origins)
        record = record._replace(origins=origins)
        return record if has_numbers else _counts_alone(record)
    return record


def _code(line: str, redaction: Redaction, has_numbers: bool) -> str:
    if not has_numbers and "constant" in line:
        line = _CONSTANT.sub(lambda it: it[0] if is_plain_number(it[0]) else WITHHELD, line)
    if len(line) > 200:
        line = _BYTECODE.sub(WITHHELD, line)
    return redaction.text(line)


def _counts_alone(record: Values) -> Values:
    """The least and the greatest element are elements too."""
    readings = (record.reading(number) for number in range(len(record.flags)))
    bare = (
        it._replace(low=math.nan, high=math.nan, mean=math.nan, histogram=b"") for it in readings
    )
    packed = column()
    packed.frombytes(b"".join(READING.pack(*reading) for reading in bare))
    return record._replace(
        packed=packed,
        preview_starts=column([0]) * len(record.preview_starts),
        previews="",
        origins=tuple(it._replace(why=f"its operands are {WITHHELD}") for it in record.origins),
        loops=tuple(loop._replace(sizes=()) for loop in record.loops),
        has_numbers=False,
    )
