"""What a run does differently on an accelerator, tried on the CPU's arrays and on mock devices."""

import jax.numpy as jnp
import numpy as np
import pytest

from jaxpr_tui.features.values.child import measuring, on_device, statistics
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.jax_compat import whole_arrays
from tests.helpers import f32, ran

NORMAL = np.random.default_rng(0).normal(size=(90, 101))


@pytest.mark.parametrize(
    "array",
    [
        jnp.asarray(NORMAL, jnp.float32).at[0, :4].set(jnp.array([np.nan, np.inf, -np.inf, 0])),
        jnp.asarray(NORMAL * 1e37, jnp.float32),
        jnp.asarray(NORMAL * 1e-30, jnp.float32),
        jnp.asarray(NORMAL, jnp.bfloat16),
        jnp.asarray(NORMAL * 1e8, jnp.int32),
        jnp.asarray(NORMAL + 1j, jnp.complex64),
        jnp.asarray(NORMAL > 0),
        jnp.full((90, 101), jnp.nan),
    ],
    ids=lambda array: str(array.dtype),
)
def test_a_summary_on_the_device_is_that_of_the_fetched_array(array):
    ours, fetched = on_device.summarise(array), measuring.summarise(np.asarray(array))
    assert ours.reading[:-1] == pytest.approx(fetched.reading[:-1], rel=1e-3, abs=0, nan_ok=True)
    assert ours[-1] == pytest.approx(fetched[-1], rel=1e-3, abs=0, nan_ok=True)


def test_a_healthy_run_fetches_no_large_array(monkeypatch):
    sizes = []

    def summarise(numbers):
        sizes.append(numbers.size)
        return measuring.summarise(numbers)

    monkeypatch.setattr(whole_arrays, "is_far", lambda value: hasattr(value, "sharding"))
    monkeypatch.setattr(statistics, "summarise", summarise)
    ran(lambda x: jnp.tanh(x @ x).sum(), jnp.ones((100, 100)))
    assert max(sizes) == 1


def test_the_device_and_the_host_are_each_judged_by_their_own_memory(monkeypatch):
    def run(on_device, on_host):
        monkeypatch.setattr(fitting, "_free_on", lambda _: on_device)
        monkeypatch.setattr(fitting, "_free_on_host", lambda: on_host)
        ran(lambda x: jnp.sin(x) + x, f32(1000))

    run(12_000, 4_000)
    with pytest.raises(UserError, match=r"11\.7 KiB on (?!the host)"):
        run(11_000, 10**9)
    with pytest.raises(UserError, match=r"3\.9 KiB on the host"):
        run(10**9, 3_000)
