"""Types and the values of params, read back from the way that JAX prints them."""

from __future__ import annotations

import ast
import math
import re
import warnings
from functools import lru_cache
from typing import Any

from jaxpr_tui.program.limits import MAX_PARAM_TEXT
from jaxpr_tui.program.model import Aval
from jaxpr_tui.program.primitives import packed_bytes
from jaxpr_tui.xla import shapes

UNTYPED = "?"  # Of a variable whose definition is not in the text.
SCALAR = "scalar"  # Of a literal, which JAX printed without its type until 0.5.
_REF = re.compile(r"(?:Mem)?Ref(<[^{]*>)?\{(.*)\}")
_ARRAY = re.compile(r"(~?)(key<\w+>|\w+?)(<\w+>)?\[([^\]]*)\](.*)")
_LONG_DTYPE = re.compile(r"(b?f)loat(?!0)|(i)nt|(u)int|(c)omplex")
_NUMBER = re.compile(r"(?:bf|[fiuc])(\d{1,3})(?:_\w+)?")
_BYTES = {"bool": 1, "float0": 0, "key<fry>": 8, "key<rbg>": 16, "key<urbg>": 16}
_MOST_AXES = 64
_LARGEST = 1 << 128


def short_dtype(name: str) -> str:
    """As in an aval: `f32` for `float32`."""
    found = _LONG_DTYPE.match(name)
    return "".join(filter(None, found.groups())) + name[found.end() :] if found else name


def aval_of(text: str) -> Aval:
    if text == SCALAR:
        return Aval(text, shape=())
    ref = _REF.fullmatch(text)
    array = _ARRAY.fullmatch(ref[2] if ref else text)
    dtype = short_dtype(array[2]) if array else ""
    number = _NUMBER.fullmatch(dtype)
    sizes = shapes.split(array[4]) if array else []
    is_known = number or dtype in _BYTES or dtype.startswith("key<")
    if array is None or not is_known or len(sizes) > _MOST_AXES:
        return Aval(text, is_ref=ref is not None)
    shape = tuple(_size(it.partition("@")[0]) for it in sizes)
    itemsize = int(number[1]) // 8 if number else _BYTES.get(dtype)
    count, nbytes = math.prod(it for it in shape if isinstance(it, int)), None
    if itemsize is not None and count < _LARGEST and all(isinstance(it, int) for it in shape):
        nbytes = packed_bytes(dtype, count) or count * itemsize
    on_host = "<host>" in text
    return Aval(
        text.removeprefix("~"), bool(array[1]), dtype, shape, nbytes, "", bool(ref), on_host
    )


def _size(text: str) -> int | str:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else text


class Record(tuple[Any, ...]):
    """What was printed as `Name(field=value, …)`. It unpacks, and has its fields as attributes."""

    def fields(self) -> dict[str, Any]:
        return dict(vars(self))


@lru_cache(maxsize=4096)
def value_of(text: str) -> Any:
    """Numbers, tuples and records. Anything else stays text. Nothing is evaluated."""
    if len(text) > MAX_PARAM_TEXT:
        return text
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return tuple(map(_value, node.elts))
    if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
        return _value(node.args[0])  # As `frozenset({…})`.
    if isinstance(node, ast.Call):
        fields = {it.arg: _value(it.value) for it in node.keywords if it.arg}
        record = Record(fields.values())
        vars(record).update(fields)
        return record
    if isinstance(node, ast.Constant | ast.UnaryOp):
        return ast.literal_eval(node)
    return ast.unparse(node)
