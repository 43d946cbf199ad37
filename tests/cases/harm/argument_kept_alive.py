"""Under `python`, an argument is freed as soon as its last name goes, without the collector."""

import gc
import weakref

import jax
import jax.numpy as jnp

gc.disable()
for name, call in {
    "first call": jax.jit(lambda x: x.sum()),
    "inner jit": jax.jit(lambda x: jnp.var(x)),
}.items():
    batch = jnp.ones(1000)
    watcher = weakref.ref(batch)
    call(batch).block_until_ready()
    del batch
    print(name, "freed" if watcher() is None else "STILL ALIVE", end="; ")
    gc.collect()
    print("after gc.collect():", "freed" if watcher() is None else "STILL ALIVE")
