"""Types as JAX prints them, such as `f32[2,3]`, inside a Python expression."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import export

from jaxpr_tui.program.errors import suggestion, usage_error
from jaxpr_tui.tracing.jax_compat import keys

PLACEHOLDER = "_abstract_arrays"
_LONG = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "c": "complex"}
_COMMON = ("f32", "f16", "bf16", "f64", "i32", "i8", "i64", "u32", "u8", "c64", "bool")
# A Ref, or a value that varies over a manual axis. Both exist only inside a program.
_INNER_TYPE = re.compile(r"Ref(<\w+>)?\{\w+\[.*?\]\}|\w+\[[^\]]*\]\{[A-Z]:[^}]*\}")
_TOKEN = re.compile(
    r"""(?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
    | (?<![\w.]) (?P<wrapped>ShapedArray\(\s*)? (?P<weak>~)?
      (?P<dtype>(?:b?f(?:loat)?|u?int|[iu]|c(?:omplex)?)\d+(?:_\w+)?|bool_?|key(?:<[^<>\s]+>)?)
      \s*\[(?P<dims>[^\[\]]*)\]
      (?(wrapped)\s*(?P<marked>,\s*weak_type\s*=\s*True\s*)?\))
    | (?<![\w.]) (?P<key>key(?:<\w+>)?) (?![\w\[<]|\s*=[^=])
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Types:
    """One instance serves all the arguments of a call, so that they share symbolic dimensions."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._scope: Any = None

    def extract(self, expression: str) -> tuple[str, list[Any]]:
        """The expression with an entry of `PLACEHOLDER` for each type, and those entries."""
        if inner := _INNER_TYPE.search(expression):
            hint = "Give a plain array, and make the Ref or call shard_map in the TARGET."
            raise usage_error(f"The type {inner[0]} cannot be written as an ARG.", hint)
        arrays: list[Any] = []

        def replace(match: re.Match[str]) -> str:
            word = match["dtype"] or match["key"]
            own = self._namespace.get(word) if word else None
            # The module's own `key` or `f1[0]` is meant, but not its alias for a dtype.
            shadowed = word in self._namespace and not callable(own) and not hasattr(own, "kind")
            if match["string"] or shadowed or not (match["key"] or "key").startswith("key"):
                return match[0]
            weak = bool(match["weak"] or match["marked"])
            arrays.append(self.array(word, match["dims"] or "", weak))
            return f"{PLACEHOLDER}[{len(arrays) - 1}]"

        return _TOKEN.sub(replace, expression), arrays

    def array(self, dtype: str, dims: str, weak: bool = False) -> Any:
        return jax.ShapeDtypeStruct(self._shape(dims), _dtype(dtype), weak_type=weak)

    def _shape(self, dims: str) -> tuple[Any, ...]:
        def substitute(match: re.Match[str]) -> str:
            value = self._namespace.get(match[0])
            return str(value) if type(value) is int else match[0]

        hint = "A dimension is a whole number or a name, as in 'f32[batch,3]'."
        if "@" in dims:
            raise usage_error(
                f"[{dims}] is sharded, which needs a mesh.",
                "Write jax.ShapeDtypeStruct(shape, dtype, sharding=...), or use a sharded array.",
            )
        text = re.sub(r"(?<![\w.])[^\W\d]\w*", substitute, dims).strip().removesuffix(",")
        try:
            if re.fullmatch(r"[\d\s,_]*", text):
                shape: tuple[Any, ...] = tuple(map(int, text.split(","))) if text else ()
            else:
                self._scope = self._scope or export.SymbolicScope()
                shape = tuple(export.symbolic_shape(text, scope=self._scope))
        except Exception:  # JAX's parser of dimensions raises whatever its tokenizer does.
            raise usage_error(f"Cannot read the shape [{dims}].", hint) from None
        if any(isinstance(size, int) and not 0 <= size < 1 << 63 for size in shape):
            raise usage_error(f"The shape [{dims}] has a size that no array can have.", hint)
        return shape


def _key_dtype(tag: str) -> Any:
    known = keys.implementations(tag)
    implementation = known.get(tag) or known.get(tag.lower())
    if tag and implementation is None:
        tags = " ".join(f"key<{found.tag}>" for name, found in known.items() if name == found.tag)
        raise usage_error(f"There is no key type key<{tag}>.", f"Write key, or one of: {tags}")
    return jax.eval_shape(lambda: jax.random.key(0, impl=implementation)).dtype


def _dtype(written: str) -> Any:
    if written.lower().startswith("key"):
        return _key_dtype(written[4:-1])
    written = written.lower()
    if written == "float0":
        return jax.dtypes.float0
    name = re.sub(r"^(bf|f|i|u|c)(?=\d)", lambda match: _LONG[match[0]], written)
    try:
        dtype = jnp.dtype(getattr(jnp, name))
    except (AttributeError, TypeError):
        message = f"There is no dtype {written}.{suggestion(written, _COMMON)}"
        raise usage_error(message, f"The usual ones are {' '.join(_COMMON)}.") from None
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise usage_error(
            f"JAX would narrow {written} to 32 bits.", "Add --x64, or ask for 32 bits."
        )
    return dtype
