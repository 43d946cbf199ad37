"""Programs without a bug, written as users of each library write them.

Each takes the dtype that it computes in, and gives a function with real arguments.
"""

import os

import jax
import jax.numpy as jnp
import numpy as np
import optax

KEY = jax.random.key(0)


def data(*shape, seed=0):
    return jnp.asarray(np.random.default_rng(seed).normal(size=shape), jnp.float32)


def labels(count, *shape):
    return jnp.asarray(np.random.default_rng(1).integers(count, size=shape), jnp.int32)


def linen_convnet(dtype):
    import flax.linen as nn

    class Net(nn.Module):
        @nn.compact
        def __call__(self, x, train):
            x = nn.Conv(4, (3, 3), dtype=dtype)(x)
            x = nn.relu(nn.BatchNorm(not train, dtype=dtype)(x))
            x = nn.max_pool(x, (2, 2), (2, 2)).reshape(len(x), -1)
            x = nn.Dropout(0.1, deterministic=not train)(x)
            return nn.Dense(5, dtype=dtype)(nn.Dropout(0.1, deterministic=not train)(x))

    images, optimizer = data(8, 6, 6, 1), optax.adamw(1e-3)
    variables = jax.jit(lambda: Net().init(KEY, images, False))()

    def step(params, stats, state, key, images, targets):
        def loss(params):
            given = {"params": params, "batch_stats": stats}
            logits, new = Net().apply(given, images, True, rngs={"dropout": key}, mutable=True)
            losses = optax.softmax_cross_entropy_with_integer_labels(logits.astype("f4"), targets)
            return losses.mean(), new["batch_stats"]

        (value, new_stats), grads = jax.value_and_grad(loss, has_aux=True)(params)
        updates, state = optimizer.update(grads, state, params)
        return optax.apply_updates(params, updates), new_stats, state, value

    params = variables["params"]
    return step, (
        params,
        variables["batch_stats"],
        optimizer.init(params),
        KEY,
        images,
        labels(5, 8),
    )


def linen_decoding(dtype):
    import flax.linen as nn

    class Decoder(nn.Module):
        @nn.compact
        def __call__(self, tokens):
            x = nn.Embed(300, 8, dtype=dtype)(tokens)
            x = x + nn.MultiHeadDotProductAttention(2, dtype=dtype, decode=True)(x)
            return nn.Dense(300, dtype=dtype)(nn.RMSNorm(dtype=dtype)(x))

    variables = jax.jit(lambda: Decoder().init(KEY, labels(300, 2, 6)))()

    def generate(params, cache, key, first):
        def step(carry, key):
            given = {"params": params, "cache": carry[0]}
            logits, new = Decoder().apply(given, carry[1], mutable=["cache"])
            token = jax.random.categorical(key, logits)
            return (new["cache"], token), token

        return jax.lax.scan(step, (cache, first), jax.random.split(key, 6))[1]

    return generate, (variables["params"], variables["cache"], KEY, labels(300, 2, 1))


def nnx_autoencoder(dtype):
    from flax import nnx

    class Autoencoder(nnx.Module):
        def __init__(self, rngs):
            self.encode = nnx.Linear(6, 4, dtype=dtype, rngs=rngs)
            self.decode = nnx.Linear(2, 6, dtype=dtype, rngs=rngs)
            self.dropout, self.rngs = nnx.Dropout(0.1, rngs=rngs), rngs

        def __call__(self, x):
            mean, log_scale = jnp.split(self.encode(self.dropout(self.dropout(x))), 2, -1)
            noise = jax.random.normal(self.rngs.noise(), mean.shape, dtype)
            return self.decode(mean + jnp.exp(log_scale) * noise), mean

    model = Autoencoder(nnx.Rngs(0, noise=1))
    graph, state = nnx.split((model, nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)))

    def loss(model, x):
        rebuilt, mean = model(x)
        return jnp.mean((rebuilt.astype("f4") - x) ** 2) + jnp.mean(mean.astype("f4") ** 2)

    def step(state, x):
        model, optimizer = nnx.merge(graph, state)
        value, grads = nnx.value_and_grad(loss)(model, x)
        optimizer.update(model, grads)
        return nnx.state((model, optimizer)), value

    return step, (state, data(8, 6))


def equinox_regression(dtype):
    import equinox as eqx

    params, static = eqx.partition(eqx.nn.MLP(3, 1, 8, 2, key=KEY), eqx.is_array)
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.sgd(0.01, 0.9))

    def step(params, state, x, y):
        def loss(params):
            model = eqx.combine(jax.tree.map(lambda p: p.astype(dtype), params), static)
            return jnp.mean((jax.vmap(model)(x.astype(dtype))[:, 0].astype("f4") - y) ** 2)

        updates, state = optimizer.update(jax.grad(loss)(params), state)
        return eqx.apply_updates(params, updates), state

    return step, (params, optimizer.init(params), data(8, 3), data(8, seed=1))


def equinox_attention(dtype):
    import equinox as eqx

    keys = jax.random.split(KEY, 2)
    layers = (
        eqx.nn.Embedding(300, 8, key=keys[0], dtype=dtype),
        eqx.nn.MultiheadAttention(2, 8, dropout_p=0.1, key=keys[1], dtype=dtype),
    )
    params, static = eqx.partition(layers, eqx.is_array)

    def loss(params, tokens, key):
        embedding, attention = eqx.combine(params, static)
        x = jax.vmap(embedding)(tokens)
        x = x + attention(x, x, x, jnp.tril(jnp.ones((5, 5), bool)), key=key)
        return -jax.nn.log_softmax(x @ embedding.weight.T)[jnp.arange(4), tokens[1:]].mean()

    def gradients(params, tokens, key):
        batch = jax.vmap(loss, (None, 0, 0))
        return jax.grad(lambda p: batch(p, tokens, jax.random.split(key, 3)).mean())(params)

    return gradients, (params, labels(300, 3, 5), KEY)


def optax_replay(dtype):
    """Q-learning with a ring buffer, a target network and a schedule, all in one scan."""
    schedule = optax.warmup_cosine_decay_schedule(0.0, 1e-2, 5, 200)
    optimizer = optax.MultiSteps(optax.lion(schedule), 2)

    def values(w, x):
        return (x.astype(dtype) @ w.astype(dtype)).astype("f4")

    def train(w, key):
        def step(carry, t):
            w, target, state, buffer = carry
            seen, chosen, sampled = jax.random.split(jax.random.fold_in(key, t), 3)
            buffer = buffer.at[t % len(buffer)].set(jax.random.normal(seen, (4,)))
            x = buffer[jax.random.randint(sampled, (8,), 0, jnp.minimum(t + 1, len(buffer)))]
            actions = jax.random.randint(chosen, (8, 1), 0, 3)

            def loss(w):
                taken = jnp.take_along_axis(values(w, x), actions, 1)[:, 0]
                return optax.huber_loss(taken, x[:, 0] + 0.9 * values(target, x).max(1)).mean()

            updates, state = optimizer.update(jax.grad(loss)(w), state, w)
            w = optax.apply_updates(w, updates)
            return (w, optax.incremental_update(w, target, 0.01), state, buffer), None

        start = w, w, optimizer.init(w), jnp.zeros((16, 4))
        return jax.lax.scan(step, start, jnp.arange(200))[0][0]

    return train, (data(4, 3), KEY)


def diffrax_noise(dtype):
    import diffrax

    def solve(w, y0, key):
        def drift(t, y, w):
            return -jnp.tanh(y.astype(dtype) @ w.astype(dtype)).astype("f4")

        path = diffrax.VirtualBrownianTree(0, 1, 0.05, (), key)
        noise = diffrax.ControlTerm(lambda t, y, w: 0.1 * y, path)
        terms = diffrax.MultiTerm(diffrax.ODETerm(drift), noise)
        saved = diffrax.SaveAt(ts=jnp.linspace(0, 1, 4))
        return diffrax.diffeqsolve(terms, diffrax.Euler(), 0, 1, 0.2, y0, w, saveat=saved).ys

    return solve, (data(2, 2), data(2), KEY)


def blackjax_chain(dtype):
    import blackjax

    x, y = data(12, 3).astype(dtype), data(12, seed=1)

    def log_density(w):
        return -0.5 * jnp.sum((y - (x @ w.astype(dtype)).astype("f4")) ** 2) - 0.5 * w @ w

    def sample(w, key):
        kernel = blackjax.hmc(log_density, 0.1, jnp.ones(3), 4)

        def step(state, key):
            state, info = kernel.step(key, state)
            return state, (state.position, info.acceptance_rate)

        return jax.lax.scan(step, kernel.init(w), jax.random.split(key, 50))[1]

    return sample, (data(3), KEY)


def numpyro_svi(dtype):
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import SVI, Trace_ELBO, autoguide

    def model(x, y):
        w = numpyro.sample("w", dist.Normal(0, 1).expand([3]).to_event(1))
        scale = numpyro.sample("scale", dist.HalfNormal(1))
        with numpyro.plate("rows", len(x)):
            mean = (x.astype(dtype) @ w.astype(dtype)).astype("f4")
            numpyro.sample("y", dist.Normal(mean, scale), obs=y)

    svi = SVI(model, autoguide.AutoNormal(model), numpyro.optim.Adam(0.01), Trace_ELBO(2))
    x, y = data(12, 3), data(12, seed=1)
    return svi.update, (svi.init(jax.random.PRNGKey(0), x, y), x, y)


def keras_classifier(dtype):
    os.environ["KERAS_BACKEND"] = "jax"
    import keras

    policy = "float32" if dtype == jnp.float32 else "mixed_bfloat16"
    layers = [
        keras.layers.Embedding(300, 4, dtype=policy),
        keras.layers.GlobalAveragePooling1D(dtype=policy),
        keras.layers.Dropout(0.1, dtype=policy),
        keras.layers.Dense(1, "sigmoid"),
    ]
    model = keras.Sequential([keras.Input((5,), dtype="int32"), *layers])
    model.compile(keras.optimizers.Adam(), "binary_crossentropy")
    batch = labels(300, 8, 5), labels(2, 8)
    model.optimizer.build(model.trainable_variables)
    groups = model.trainable_variables, model.non_trainable_variables, model.optimizer.variables
    state = [[it.value for it in group] for group in (*groups, model.metrics_variables)]
    return model.train_step, (tuple(state), batch)


PROGRAMS = [
    *(linen_convnet, linen_decoding, nnx_autoencoder, equinox_regression, equinox_attention),
    *(optax_replay, diffrax_noise, blackjax_chain, numpyro_svi, keras_classifier),
]
