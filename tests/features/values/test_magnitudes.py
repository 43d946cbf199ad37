"""The sizes beside the groups of the outline, and the values of a Pallas kernel."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpr_tui
from jaxpr_tui.features.values.analysis.magnitudes import handed_on, magnitudes
from jaxpr_tui.render.outline import Outline
from tests.cases.silent import slips
from tests.helpers import ran, served

ARGS = slips.deep_args()


def rms(*arrays):
    return float(
        np.sqrt(np.mean(np.concatenate([np.ravel(it) for it in arrays]).astype("f8") ** 2))
    )


def train_step(params, x):
    return jax.tree.map(lambda p, g: p - g, params, jax.grad(slips.deep)(params, x))


@pytest.mark.parametrize("function", [jax.grad(slips.deep), train_step])
def test_each_layer_has_the_rms_of_its_result_and_of_its_gradients(function):
    lens, (params, x) = ran(function, *ARGS), ARGS
    layers = next(
        it for it in Outline(lens.flat, "call stack").folds.values() if len(it.parts) == 12
    )
    for part, layer, gradient in zip(
        layers.parts, params, jax.grad(slips.deep)(*ARGS), strict=True
    ):
        x = jax.nn.sigmoid(x @ layer["w"] + layer["b"])
        assert handed_on(lens, *part) == pytest.approx(rms(x), 1e-4)
        assert magnitudes(lens).of_gradients(*part) == pytest.approx(rms(*gradient.values()), 1e-3)


@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
def test_a_repeat_shows_the_gradient_fading(size):
    with served(jax.grad(slips.deep), *ARGS, size=size) as driver:
        assert "RMS" not in driver.text
        row = next(line for line in driver.press("v").lines if "×12" in line)
        assert "RMS" in driver.text and "gradients" in driver.text
    level, fading = re.findall("[▁-█]{12}", row)
    assert len(set(level)) == 1
    assert sorted(fading) == list(fading) and len(set(fading)) >= 6


def test_a_pallas_kernel_runs_in_interpret_mode_and_that_is_said():
    from jax.experimental import pallas as pl

    def kernel(x_ref, out_ref):
        out_ref[...] = jnp.log(x_ref[...])

    function = pl.pallas_call(kernel, out_shape=jax.ShapeDtypeStruct((8,), "float32"))
    trace = jaxpr_tui.trace(function, jnp.arange(8.0) - 1)
    assert [it.primitive for it in trace.find("nan max>1.7")] == ["pallas_call"]
    assert "interpret mode" in str(trace.report("nans"))
