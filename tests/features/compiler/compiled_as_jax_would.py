"""Prints, for each case, our total of `buffers` beside that of JAX's own compile."""

import json

import jax
import jax.numpy as jnp
from jax.experimental.layout import Format, Layout

import jaxpr_tui
from tests.helpers import f32

MESH = jax.make_mesh((4,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))
ROWS = jax.NamedSharding(MESH, jax.P("d"))


def total(lowered):
    figures = lowered.compile().memory_analysis()
    sizes = [getattr(figures, f"{it}_size_in_bytes") for it in ("argument", "output", "temp")]
    return sum(sizes) - figures.alias_size_in_bytes


def both(jitted, *args):
    return jaxpr_tui.trace(jitted, *args).report("buffers").total, total(jitted.lower(*args))


def layouts():
    device = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    transposing = jax.jit(
        lambda x: x + 1,
        in_shardings=Format(Layout((1, 0)), device),
        out_shardings=Format(Layout((0, 1)), device),
        donate_argnums=0,
    )
    return both(transposing, f32(512, 1024))


def a_traced():
    step = jax.jit(lambda w: w * 0.9, out_shardings=ROWS, donate_argnums=0)
    traced = step.trace(jax.ShapeDtypeStruct((1024, 1024), jnp.float32, sharding=ROWS))
    return jaxpr_tui.trace(traced).report("buffers").total, total(traced.lower())


def sharded_keys():
    keys = jax.device_put(jax.random.split(jax.random.key(0), 4), ROWS)
    return both(jax.jit(jax.vmap(lambda key: jax.random.uniform(key, (1000,)))), keys)


def sharded_keys_under_their_mesh():
    with jax.set_mesh(MESH):
        return sharded_keys()


def a_mesh_that_is_set():
    spread = jax.jit(lambda x: jax.lax.with_sharding_constraint(jnp.outer(x, x), jax.P("d")))
    with jax.set_mesh(MESH):
        return both(spread, f32(256))


if __name__ == "__main__":
    cases = layouts, a_traced, sharded_keys, sharded_keys_under_their_mesh, a_mesh_that_is_set
    print(json.dumps({case.__name__: case() for case in cases}))
