"""A train step of thousands of equations: grouping, search, reports and remat."""

import jax
import jax.numpy as jnp

LAYERS, WIDTH, HEADS, VOCAB, BATCH, LENGTH = 12, 512, 8, 8192, 8, 512


def norm(x):
    x = x - x.mean(-1, keepdims=True)
    return x * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


@jax.named_scope("attention")
def attention(p, x):
    heads = (x @ p["qkv"]).reshape(BATCH, LENGTH, HEADS, -1)
    q, k, v = jnp.split(heads, 3, axis=-1)
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8
    causal = jnp.tri(LENGTH, dtype=bool)
    weights = jax.nn.softmax(jnp.where(causal, scores, -1e9))
    mixed = jnp.einsum("bhqk,bkhd->bqhd", weights, v)
    return mixed.reshape(x.shape) @ p["out"]


@jax.named_scope("mlp")
def mlp(p, x):
    return jax.nn.gelu(x @ p["up"]) @ p["down"]


def block(p, x):
    x = x + attention(p, norm(x))
    return x + mlp(p, norm(x))


def loss(params, tokens, remat):
    x = params["embed"][tokens]
    for i, p in enumerate(params["layers"]):
        with jax.named_scope(f"layer_{i}"):
            x = (jax.checkpoint(block) if remat else block)(p, x)
    logp = jax.nn.log_softmax(norm(x)[:, :-1] @ params["embed"].T)
    return -jnp.take_along_axis(logp, tokens[:, 1:, None], -1).mean()


def train_step(params, tokens, remat=False):
    value, grads = jax.value_and_grad(loss)(params, tokens, remat)
    with jax.named_scope("sgd"):
        return jax.tree.map(lambda p, g: p - 0.01 * g, params, grads), value


def with_remat(params, tokens):
    return train_step(params, tokens, remat=True)


def train_step_args():
    shapes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    layer = {name: jnp.zeros((m * WIDTH, n * WIDTH)) for name, (m, n) in shapes.items()}
    params = {"embed": jnp.zeros((VOCAB, WIDTH)), "layers": [layer] * LAYERS}
    return params, jnp.zeros((BATCH, LENGTH), jnp.int32)


with_remat_args = train_step_args
