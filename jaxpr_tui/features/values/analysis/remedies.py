"""What usually mends a NaN, by the function and the primitive that made it."""

from __future__ import annotations

import re

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.features.values.analysis.computed import computed
from jaxpr_tui.features.values.record.values import Origin

_MASK_THE_INPUT = (
    "A where masks a result, but its gradient still passes through this line, and 0 × NaN is NaN. "
    "Mask the input too, as in f(where(ok, x, 1))."
)
_INFINITE_SLOPE = (
    "A zero met an infinite slope, such as that of sqrt, log or a norm at 0. "
    "Add a small epsilon there, or mask the input too, as in f(where(ok, x, 1))."
)
_EQUAL_VALUES = (
    "The derivative of {0} vectors divides by the differences of the {0} values, and two of those "
    "are equal or zero. Part them with a little noise, or differentiate the values alone."
)
_SINGULAR = "The matrix is singular. Add a small multiple of the identity, or use lstsq."
# By a pattern for the name of JAX's function. The first are for its derivative.
_OF_DERIVATIVES = {
    r"svd|pinv|polar": _EQUAL_VALUES.format("singular"),
    r"eigh?": _EQUAL_VALUES.format("eigen").replace("eigen ", "eigen"),
}
_OF_FUNCTIONS = {
    r"cholesky|cho_factor": (
        "The matrix is not positive definite. Add a small multiple of the identity."
    ),
    r"solve|inv|lu|(slog)?det|solve_triangular|cho_solve": _SINGULAR,
    r"(log_)?softmax": "A whole row is −inf, or has an inf. Mask with a large finite number.",
}
_OF_PRIMITIVES = {
    r"log|log2|log1p": (
        "Keep the operand positive, or use log_softmax or log_sigmoid for a probability."
    ),
    r"sqrt|rsqrt": (
        "Rounding can take a variance or a distance below zero. Use maximum(x, 0) first."
    ),
    r"pow": "A negative base has no real power, unless the exponent is an integer.",
    r"a(sin|cos|cosh|tanh)|erf_inv": "Clip the operand to the function's domain.",
    r"div|rem": (
        "Keep the divisor from zero and both operands finite, with an epsilon that the dtype holds."
    ),
    r"gather": (
        "An index that is out of range gives a NaN here. Mend the index, or the size of the array."
    ),
    r"add|add_any|sub|reduce_sum|cumsum": (
        "Two infinities cancel. Mend the line that overflows, or mask with a large finite number."
    ),
    r"mul|dot_general": (
        "A zero does not cancel an infinity. Select with where, or use xlogy for x × log(y)."
    ),
}


def remedy(lens: Lens, origin: Origin) -> str:
    """Empty if nothing fits."""
    flat, item = lens.flat, computed(lens).item_of(origin)
    equation = None if item is None else flat.equation_at(item)
    if origin.kind != "nan" or not origin.reaches_output:
        return ""
    if equation is None:
        return "It came in with the data. Mend that, or mask it with where before any arithmetic."
    called, is_backward = walking.function_called(flat, equation), flat.is_backward(equation)
    is_derivative = is_backward or flat.provenance.scopes[flat.scopes[equation]].is_forward
    if found := (is_derivative and _match(_OF_DERIVATIVES, called)) or _match(
        _OF_FUNCTIONS, called
    ):
        return found
    if is_backward:
        return _INFINITE_SLOPE if "0" in origin.why.split() else ""
    if origin.is_unmasked:
        return _MASK_THE_INPUT
    return _match(_OF_PRIMITIVES, walking.primitive(flat, equation))


def _match(remedies: dict[str, str], name: str) -> str:
    return next((text for key, text in remedies.items() if re.fullmatch(key, name.strip("_"))), "")
