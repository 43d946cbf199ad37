"""Consts, inputs, equations, params and outputs, on a dense layer."""

import jax.numpy as jnp
import numpy as np
from jax import ShapeDtypeStruct

BIAS = np.ones(64, jnp.bfloat16)


def dense(x, w, b):
    return jnp.tanh(x @ w + b)


def captured(x, w):
    return jnp.tanh(x @ w + BIAS)


dense_args = tuple(ShapeDtypeStruct(shape, jnp.bfloat16) for shape in [(32, 64), (64, 64), (64,)])
captured_args = dense_args[:2]
