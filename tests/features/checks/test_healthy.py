"""No check cries wolf."""

import jax
import jax.numpy as jnp
import pytest

import jaxpr_tui
from jaxpr_tui.analysis.checks.checking import checked
from jaxpr_tui.analysis.lens import Lens
from tests.helpers import JAX, needs_nnx, recent_jax, traced
from tests.programs import healthy, models, zoo


@recent_jax
@pytest.mark.parametrize("program", healthy.PROGRAMS, ids=lambda it: it.__name__)
def test_a_program_of_each_library(program):
    if "nnx" in program.__name__:
        needs_nnx()
    for dtype in (jnp.float32, jnp.bfloat16):
        function, args = program(dtype)
        findings = jaxpr_tui.trace(function, *args).check()
        assert (list(findings), findings.skipped) == ([], []), str(findings)


def wrong_in(function, *args):
    return [it for it in jaxpr_tui.trace(function, *args).check() if it.kind == "wrong"]


@pytest.mark.skipif(JAX < (0, 12), reason="an older JAX lacks a part of the zoo")
def test_the_structure_of_the_zoo():
    for name, case in zoo.CASES.items():
        function, args = case()
        found = checked(Lens.of(traced(function, *args))).findings
        assert [it for it in found if it.kind == "wrong"] == [], name


def test_a_gpt_on_real_inputs():
    function, args = models.gpt(1, 24, 64, 8)
    assert wrong_in(function, *jax.tree.map(lambda it: jnp.ones(it.shape, it.dtype), args)) == []
