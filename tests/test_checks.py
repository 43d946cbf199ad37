"""What holds for every check, whichever feature it is of."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxpr_tui
from jaxpr_tui.analysis.checks.checking import all_checks
from jaxpr_tui.render.finding_text import example
from scripts import checks_page
from tests.helpers import JAX, cli, needs_all, write

IMPORTS = "import jax, jax.numpy as jnp, numpy as np\n"
ON_DEVICES = ("collective-gradient", "replicated")


def found_in(name, code, directory):
    path = write(directory, "example.py", IMPORTS + example(code))
    if name in ON_DEVICES or "f_args" not in code:
        target = "example.py:f" if "f_args" in code else "example.py"
        done = cli("check", "--json", "--devices", 2, target, cwd=directory, code=None)
        return {finding["check"] for finding in json.loads(done.stdout)["findings"]}
    scope = {"jax": jax, "jnp": jnp, "np": np}
    exec(compile(path.read_text(encoding="utf-8"), path, "exec"), scope)
    return {it.check for it in jaxpr_tui.trace(scope["f"], *scope["f_args"]).check()}


@pytest.mark.parametrize("name", all_checks())
def test_its_wrong_example_is_found_and_its_right_one_is_clean(name, tmp_path):
    if name in ON_DEVICES and JAX < (0, 8):
        pytest.skip("its example needs a newer JAX")
    check = all_checks()[name]
    assert name in found_in(name, check.wrong, tmp_path / "wrong")
    assert found_in(name, check.right, tmp_path / "right") == set()


@needs_all
def test_the_manuals_page_is_made_from_the_checks():
    assert checks_page.PAGE.read_text(encoding="utf-8") == checks_page.page()
