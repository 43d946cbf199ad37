"""What the name of one of JAX's primitives or dtypes says about it."""

from __future__ import annotations

import re

_OPAQUE = re.compile(
    r"ffi_call|.*_callback|.*custom_call|call_exported|call_tf|mosaic_gpu_p|thunky\..*"
    r"|dot_product_attention.*|rnn_(fwd|bwd)|custom_lin"
    # A kernel's own instructions, whose operands are tiled views of memory.
    r"|wgmma(_ref)?|tcgen05_mma|matmul_(acc_lhs|lhs_fifo)|conv|elementwise_inline_asm|inline_mgpu"
)
_DECOMPOSITIONS = {
    *("cholesky", "cholesky_update", "eig", "eigh", "hessenberg", "lu", "schur", "svd"),
    *("qr", "geqrf", "geqp3", "householder_product", "ormqr", "tridiagonal", "fft"),
    *("triangular_solve", "tridiagonal_solve", "spsolve"),
}
ELEMENTWISE = {
    *("add", "add_any", "sub", "mul", "div", "rem"),
    *("neg", "abs", "sign", "floor", "ceil", "round", "max", "min", "clamp", "select_n"),
    *("pow", "integer_pow", "square", "sqrt", "rsqrt", "cbrt", "exp", "exp2", "expm1"),
    *("log", "log2", "log1p", "logistic", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "erf_inv", "nextafter"),
    *("lgamma", "digamma", "polygamma", "igamma", "igammac", "zeta", "bessel_i0e", "bessel_i1e"),
    *("regularized_incomplete_beta", "real", "imag", "complex", "conj", "convert_element_type"),
    *("reduce_precision", "copy", "stop_gradient", "name", "sharding_constraint", "reshard"),
}
_PRODUCT = re.compile(r".*(_dot|dot_general|matmul|matvec|matmat|_spm[vm]|symmetric_product).*")


def is_uncounted(primitive: str) -> bool:
    """Whether it hides its arithmetic, or its cost depends on the algorithm behind it."""
    return primitive in _DECOMPOSITIONS or bool(_OPAQUE.fullmatch(primitive))


def is_callback(primitive: str) -> bool:
    """Whether it calls Python while the program runs."""
    return primitive.endswith("_callback") or primitive == "debug_print"


def is_decomposition(primitive: str) -> bool:
    return primitive in _DECOMPOSITIONS


def sounds_like_product(primitive: str) -> bool:
    """A product that we have no rule for must be listed, and not taken for free."""
    return bool(_PRODUCT.fullmatch(primitive))


def packed_bytes(dtype: str, elements: int) -> int | None:
    """The size of an array whose elements take less than a byte. None for any other dtype."""
    narrow = re.fullmatch(r"[iuf]([1246])(_\w+)?", dtype)
    return (elements * int(narrow[1]) + 7) // 8 if narrow else None
