import jax.numpy as jnp

from tests.features.checks.cases import ONES, case

BF16, IDS = jnp.bfloat16, jnp.arange(1000, 1004)


@case(jnp.ones(4, BF16))
def positions_are_promoted(frequencies):
    return jnp.arange(512)[:, None] * frequencies  # lossy-cast


@case()
def made_in_the_narrow_dtype():
    return jnp.arange(3000, dtype="f2")  # lossy-cast


@case(IDS)
@case(IDS.astype("f4"))
def ids_come_back(ids):
    narrow = ids.astype(BF16)  # lossy-cast
    return jnp.ones(2000)[narrow.astype(int)]


@case(IDS + 2**24 + 1)
def through_f32(ids):
    return ids.astype("f4").astype(int)  # lossy-cast


@case(IDS, jnp.ones(2, BF16))
def a_time_step_goes_into_a_sine(steps, frequencies):
    return jnp.sin(steps[:, None].astype(BF16) * frequencies)  # lossy-cast


@case(IDS - 900)
def small_enough(ids):
    return ids.astype(BF16).astype(int), jnp.arange(257).astype(BF16), jnp.arange(1024.0)


@case(IDS, ONES.astype(BF16))
def a_count_that_scales_a_mean(counts, x):
    return x / counts.sum().astype(BF16)


@case(ONES * 1000.3)
def measurements_are_only_rounded(x):
    return jnp.sin(x.astype(BF16)), jnp.linspace(0, 1, 1000, dtype=BF16)
