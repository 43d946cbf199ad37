"""No check cries wolf."""

import jax.numpy as jnp
import pytest

import jaxpr_tui
from tests.helpers import needs_nnx, recent_jax
from tests.programs import healthy, models


@recent_jax
@pytest.mark.parametrize("program", healthy.PROGRAMS, ids=lambda it: it.__name__)
def test_a_program_of_each_library(program):
    if "nnx" in program.__name__:
        needs_nnx()
    for dtype in (jnp.float32, jnp.bfloat16):
        function, args = program(dtype)
        findings = jaxpr_tui.trace(function, *args).check()
        assert (list(findings), findings.skipped) == ([], []), str(findings)


def wrong_in(case):
    function, args = case()
    return [str(it) for it in jaxpr_tui.trace(function, *args).check() if it.kind == "wrong"]


def test_the_models_and_the_zoo():
    cases = [models.flax_linen, models.equinox_rnn, lambda: models.gpt(2, 24, 64, 8)]
    assert [found for case in cases for found in wrong_in(case)] == []
