"""The block of `models.flax_linen`, at a small size, and a port of it that can have a slip."""

import flax.linen as nn
import jax
import jax.numpy as jnp

HEADS, WIDTH, LENGTH = 4, 32, 10


class Block(nn.Module):
    @nn.compact
    def __call__(self, x):
        mask = nn.make_causal_mask(x[..., 0])
        x += nn.MultiHeadDotProductAttention(HEADS)(nn.LayerNorm()(x), mask=mask)
        return x + nn.Dense(WIDTH)(nn.gelu(nn.Dense(4 * WIDTH)(nn.LayerNorm()(x))))


def arguments(dtype="float32"):
    x = jax.random.normal(jax.random.key(0), (2, LENGTH, WIDTH)) / 50
    leaves, tree = jax.tree.flatten(Block().init(jax.random.key(1), x)["params"])
    noise = (jax.random.normal(jax.random.key(n), it.shape) / 20 for n, it in enumerate(leaves))
    params = tree.unflatten([it + more for it, more in zip(leaves, noise, strict=True)])
    return jax.tree.map(lambda it: it.astype(dtype), (params, x))


def original(dtype="float32"):
    return lambda params, x: Block().apply({"params": params}, x), arguments(dtype)


def port(slip=None, dtype="float32"):
    def norm(p, x):
        centred = x - x.mean(-1, keepdims=True)
        variance = jnp.var(x, -1, keepdims=True, ddof=slip == "ddof")  # ddof
        spread = jnp.sqrt(variance + (1e-5 if slip == "epsilon" else 1e-6))  # epsilon
        return centred / spread * p["scale"] + p["bias"]

    def heads(p, x):
        flat = x @ p["kernel"].reshape(WIDTH, -1) + p["bias"].ravel()
        if slip == "heads":
            return flat.reshape(2, HEADS, LENGTH, -1)  # heads
        return flat.reshape(2, LENGTH, HEADS, -1).swapaxes(1, 2)

    def attention(p, x):
        q, k, v = (heads(p[name], x) for name in ("query", "key", "value"))
        depth, axis = WIDTH if slip == "scale" else WIDTH // HEADS, 2 if slip == "axis" else 3
        scores = q @ k.swapaxes(2, 3) / depth**0.5  # scale
        visible = jnp.tri(LENGTH, k=1 if slip == "mask" else 0, dtype=bool)  # mask
        weights = jax.nn.softmax(jnp.where(visible, scores, -1e9), axis)  # axis
        mixed = weights @ v
        merged = (mixed if slip == "merge" else mixed.swapaxes(1, 2)).reshape(x.shape)  # merge
        return merged @ p["out"]["kernel"].reshape(-1, WIDTH) + p["out"]["bias"]

    def block(params, x):
        x = x + attention(params["MultiHeadDotProductAttention_0"], norm(params["LayerNorm_0"], x))
        up, down = params["Dense_1"], params["Dense_0"]
        wide = norm(params["LayerNorm_1"], x) @ up["kernel"] + (slip != "bias") * up["bias"]  # bias
        wide = jax.nn.gelu(wide, approximate=slip != "gelu")  # gelu
        return x + wide @ down["kernel"] + down["bias"]

    return block, arguments(dtype)
