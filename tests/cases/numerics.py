"""Programs with real inputs and a NaN in the result. The marked line is the one to fix."""

import jax
import jax.numpy as jnp
from jax import lax


def masked_log():
    def entropy(p):
        terms = p * jnp.log(p)  # here
        return -jnp.where(p > 0, terms, 0.0).sum()

    return jax.grad(entropy), (jnp.array([0.5, 0.0, 0.5]),)


def masked_root():
    def total(x):
        root = jnp.sqrt(x)  # here
        return jnp.where(x > 0, root, 0.0).sum()

    return jax.grad(total), (jnp.array([4.0, -1.0, 9.0]),)


def two_sources():
    def mixed(x):
        unused_at_zero = jnp.sin(x) / x
        root = jnp.sqrt(4.0 - x)  # here
        return (unused_at_zero * root)[1:].sum()

    return mixed, (jnp.array([0.0, 1.0, 9.0]),)


def dropped_row():
    def project(x, w):
        early = jnp.log(x)
        late = jnp.sqrt(4.0 - x)  # here
        return ((early + late) @ w).sum(axis=1)[1]

    return project, (jnp.array([[-1.0, 1.0], [1.0, 9.0]]), jnp.ones((2, 2)))


def diverging():
    def simulate(x):
        def step(x, _):
            x = x * x
            return x, x - x.max()  # here

        return lax.scan(step, x, length=50)[1]

    return simulate, (jnp.array([1.0, 2.0]),)


def long_loop():
    def simulate(start):
        def step(state, _):
            total, left = state
            return (total + jnp.sqrt(left), left - 1.0), None  # here

        return lax.scan(step, (0.0, start), length=1_000_000)[0][0]

    return simulate, (jnp.float32(900_000),)


def long_loop_that_recovers():
    def simulate(start):
        def step(state):
            trip, _ = state
            early = jnp.log(trip - 2.5)
            late = jnp.sqrt(5000.0 - trip)  # here
            return trip + 1, early + late

        return lax.while_loop(lambda state: state[0] < 5002, step, (start, start))[1]

    return simulate, (jnp.float32(0),)


def overwritten_in_a_long_while():
    def simulate(start):
        def step(state):
            trip, _ = state
            early = jnp.log(111.5 - trip)
            late = jnp.sqrt(20_000.0 - trip)  # here
            return trip + 1, jnp.where(trip < 20_001, early, late)

        return lax.while_loop(lambda state: state[0] < 20_010, step, (start, start))[1]

    return simulate, (jnp.float32(0),)


def overwritten_midway():
    def simulate(start):
        def step(total, trip):
            early = total + jnp.log(jnp.where(trip == 10, -1.0, 1.0))
            late = jnp.sqrt(2999.0 - trip)  # here
            return jnp.where(trip == 3000, late, early), None

        return lax.scan(step, start, jnp.arange(4000.0))[0]

    return simulate, (jnp.float32(0),)


def long_reversed_stack():
    def simulate(xs):
        def step(_, x):
            early = jnp.log(2900.5 - x)
            return None, early + jnp.sqrt(x - 10)  # here

        return lax.scan(step, None, xs, reverse=True)[1][:2000]

    return simulate, (jnp.arange(3000.0),)


def batched_while():
    def count_down(left):
        def step(state):
            return state[0] - 1, state[1] + jnp.log(state[0] - 1)  # here

        return lax.while_loop(lambda state: state[0] > 0.6, step, (left, 0.0))[1]

    return jax.vmap(count_down), (jnp.array([1.5, 2.75]),)


def out_of_range():
    def embed(table, tokens):
        return jnp.take(table, tokens, axis=0).sum()  # here

    return embed, (jnp.ones((10, 3)), jnp.array([2, 10]))


def empty_attention_row():
    def attend(scores, mask):
        masked = jnp.where(mask, scores, -jnp.inf)
        return jax.nn.softmax(masked)  # here

    return attend, (jnp.ones((2, 2)), jnp.array([[True, False], [False, False]]))


def norm_of_zero():
    def length(x):
        return jnp.linalg.norm(x)  # here

    return jax.grad(length), (jnp.zeros(3),)


def half_precision():
    def normalise(x):
        squares = (x * x).astype(jnp.float16)
        return squares / squares.sum()  # here

    return normalise, (jnp.array([1.0, 300.0, 2.0]),)


def not_positive_definite():
    def log_determinant(matrix):
        factor = jnp.linalg.cholesky(matrix)  # here
        return jnp.log(jnp.diag(factor)).sum()

    return log_determinant, (jnp.array([[1.0, 2.0], [2.0, 1.0]]),)


def taken_branch():
    def choose(x):
        def unused(x):
            return jnp.log(x)

        def taken(x):
            return jnp.arccos(2 * x)  # here

        return lax.cond(x > 0, unused, taken, x)

    return choose, (jnp.float32(-1),)


def backward_rule():
    @jax.custom_vjp
    def scale(x):
        return 2 * x

    def backward(x, gradient):
        return (gradient * jnp.sqrt(x),)  # here

    scale.defvjp(lambda x: (scale(x), x), backward)
    return jax.grad(lambda x: scale(x).sum()), (jnp.array([1.0, -1.0, 1.0]),)


def through_a_ref():
    def accumulate(x):
        total = jax.new_ref(jnp.zeros(3))
        total[...] += jnp.log(x)  # here
        return total[...]

    return accumulate, (jnp.array([1.0, -1.0, 1.0]),)


def inside_shard_map():
    mesh = jax.sharding.Mesh(jax.devices(), ("data",))
    rows, whole = jax.sharding.PartitionSpec("data"), jax.sharding.PartitionSpec()

    def mean_log(x):
        logarithm = jnp.log(x)  # here
        return lax.pmean(logarithm.mean(), "data")

    mapped = jax.shard_map(mean_log, mesh=mesh, in_specs=rows, out_specs=whole)
    return mapped, (jnp.arange(8.0).at[5].set(-2) + 1,)


def late_nan():
    """A training run inside one jit. Its learning rate is NaN from update 21 of 40 on."""

    def update(carry, t):
        w, obs = carry

        def rollout(obs, _):
            obs = jnp.tanh(obs @ w)
            return obs, obs

        obs, seen = jax.lax.scan(rollout, obs, None, 128)
        lr = 1e-3 * jnp.sqrt(1 - t / 20)

        def minibatch(w, x):
            return w - lr * jax.grad(lambda w: jnp.tanh(x @ w).var())(w), None

        w, _ = jax.lax.scan(minibatch, w, seen.reshape(16, -1, 8))
        return (w, obs), seen.mean()

    def train(w):
        return jax.lax.scan(update, (w, jnp.ones((4, 8))), jnp.arange(40))

    return train, (jnp.eye(8) + 0.01,)


def all_nans(size=5000):
    """Every element is a NaN, of two origins."""
    return lambda x: (jnp.log(x - 2) + jnp.sqrt(x - 2)).sum(), (jnp.ones((size, size)),)


def many_origins(count):
    def total_of_logs(x):
        total = x
        for _ in range(count):
            total = total + jnp.log(x)
        return total

    return total_of_logs, (-jnp.ones(4),)


def long_chain():
    """Its 60 values of 32 MiB each would take 1.9 GiB if all were kept."""

    def function(x):
        for _ in range(20):
            x = jnp.sin(x) * 0.5 + x
        return x

    return function, (jax.ShapeDtypeStruct((2048, 4096), jnp.float32),)
