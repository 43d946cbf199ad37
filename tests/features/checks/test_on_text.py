"""The checks of a printed jaxpr find what those of its trace find, and nothing else."""

import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxpr_tui.analysis.checks.checking import all_checks, checked
from jaxpr_tui.analysis.lens import Lens
from tests.features.checks.test_cases import cases, marked
from tests.files.reading import read
from tests.helpers import needs_nnx, recent_jax, write
from tests.programs import healthy

PRINTS = [{}, {"source_info": True}, {"source_info": True, "name_stack": True}]
MADE = [name for name, check in all_checks().items() if check.is_for_text]


def found_in(jaxpr, **how):
    return checked(Lens.of(read(jaxpr.pretty_print(**how))))


def test_no_case_gets_a_finding_that_its_trace_lacks():
    for function, args in cases.CASES:
        expected, jaxpr = {check for check, _ in marked(function)}, jax.make_jaxpr(function)(*args)
        for how in PRINTS:
            found = {it.check for it in found_in(jaxpr, **how).findings}
            assert found <= expected, (function.__name__, how)


@pytest.mark.parametrize("name", MADE)
def test_the_examples_of_each_check(name, tmp_path):
    check = all_checks()[name]
    for example, count in ((check.wrong, 1), (check.right, 0)):
        names = {"jax": jax, "jnp": jnp, "np": np}
        names = runpy.run_path(str(write(tmp_path, f"example{count}.py", example)), names)
        jaxpr = jax.make_jaxpr(names["f"])(*names["f_args"])
        found = found_in(jaxpr, source_info=name == "broadcast")
        assert [it.check for it in found.findings] == [name] * count
        if name == "broadcast":
            assert (name in dict(found_in(jaxpr).skipped)) == bool(count)
        assert len(found.skipped) >= len(all_checks()) - len(MADE)


@recent_jax
@pytest.mark.parametrize("program", healthy.PROGRAMS, ids=lambda it: it.__name__)
def test_a_program_of_each_library(program):
    if "nnx" in program.__name__:
        needs_nnx()
    function, args = program(jnp.float32)
    jaxpr = jax.make_jaxpr(function)(*args)
    assert [found_in(jaxpr, **how).findings for how in PRINTS] == [[]] * len(PRINTS)
