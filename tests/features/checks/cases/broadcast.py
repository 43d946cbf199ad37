import jax
import jax.numpy as jnp

from tests.features.checks.cases import case

W, X, Y = jnp.ones((4, 1)), jnp.ones((8, 4)), jnp.ones(8)


@case(W, X, Y)
def from_a_product(w, x, y):
    return jnp.mean((y - jnp.tanh(x @ w + jnp.ones(1))) ** 2)  # broadcast


@case(Y[:, None], Y)
def from_the_data(targets, y):
    return (targets[2:] == y[2:]).mean()  # broadcast


@case(W, X, Y)
def only_its_gradient_is_needed(w, x, y):
    return jax.grad(lambda w: jnp.mean((x @ w) * y))(w)  # broadcast


@case(W, X, Y)
def from_a_mapped_model(w, x, y):
    return (jax.vmap(lambda row: w.T @ row)(x) - y).sum()  # broadcast


@case(W, X, Y)
def inside_where(w, x, y):
    return jnp.where(y > 0, x @ w, 0).sum()  # broadcast


@case(W, jnp.ones((3, 8, 4)), Y)
def under_vmap(w, xs, y):
    return jax.vmap(lambda x: (x @ w - y).sum())(xs)  # broadcast


@case(X, Y)
def made_on_purpose(x, y):
    made = [y[:, None], x.sum(1, keepdims=True), y.reshape(-1, 1), x[:, :1], jnp.sin(y[:, None])]
    return [column - y for column in made]


@case(W, X, Y)
def the_other_is_made_a_row(w, x, y):
    return x @ w - y[None, :]


@case(Y[:, None])
def beside_an_arange(labels):
    return labels == jnp.arange(8)


@case(Y[:, None], Y, X)
def as_features(x, frequencies, w):
    return jnp.sin(x * frequencies) @ w


@case(Y[:, None], Y)
def each_row_of_a_vmap_with_all(x, y):
    return jax.vmap(lambda row: row - y)(x)


@case(W, X, Y[:5])
def of_another_length(w, x, y):
    return x @ w - y
