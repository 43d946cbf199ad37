import gc
import weakref

import jax
import jax.numpy as jnp


class Settings:
    pass


def work():
    table, settings = jnp.ones(1_000_000), Settings()
    jax.jit(lambda x, settings: x + table, static_argnums=1)(1.0, settings)
    return weakref.ref(table), weakref.ref(settings)


table, settings = work()
gc.collect()
print("captured array freed:", table() is None, "static argument freed:", settings() is None)
