"""Numbers that part: a port with a slip, a variance that cancels, and a rule that is wrong."""

import jax
import jax.numpy as jnp


def original(x, w):
    x = x - x.mean(-1, keepdims=True)
    hidden = jnp.tanh(x @ w)
    return hidden.sum(0)


def ported(x, w):
    centred = x - jnp.sum(x, axis=1)[:, None] / 4
    product = jnp.einsum("bi,oi->bo", centred, w)
    return jnp.sum(jnp.tanh(product), axis=0)


def variance(x):
    squares = (x * x).mean()
    return squares - x.mean() ** 2


@jax.custom_vjp
def softplus(x):
    return jnp.log1p(jnp.exp(x))


def softplus_backward(x, cotangent):
    return (cotangent * jnp.tanh(x),)


softplus.defvjp(lambda x: (softplus(x), x), softplus_backward)

original_args = ported_args = jnp.cos(jnp.arange(12.0)).reshape(3, 4), jnp.tri(4)
variance_args = (jnp.linspace(9999.0, 10001.0, 50),)
softplus_args = (jnp.arange(3.0),)
