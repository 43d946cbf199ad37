"""A hijax type: a pair of arrays that is one value in the jaxpr."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax.experimental import hijax

Prim = getattr(hijax, "HiPrim", None) or hijax.VJPHiPrimitive


@dataclass(frozen=True)
class Span:
    low: jax.Array
    high: jax.Array


@dataclass(frozen=True)
class SpanTy(hijax.HiType):
    size: int

    def lo_ty(self):
        return [hijax.ShapedArray((self.size,), jnp.dtype("float32"))] * 2

    def lower_val(self, span):
        return [span.low, span.high]

    def raise_val(self, low, high):
        return Span(low, high)


hijax.register_hitype(Span, lambda span: SpanTy(span.low.shape[0]))


class Roots(Prim):
    def __init__(self, aval):
        self.in_avals, self.out_aval, self.params = (aval,), SpanTy(aval.shape[0]), {}
        super().__init__()

    def expand(self, x):
        return Span(-jnp.sqrt(x), jnp.sqrt(x))


@jax.jit
def f(x):
    return Roots(jax.typeof(x))(x)


f_args = (jnp.array([4.0, -1.0]),)
if __name__ == "__main__":
    print(f(*f_args))
