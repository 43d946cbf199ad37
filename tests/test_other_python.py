"""`--python`, with an environment that has JAX and a package of the user's, and not this tool."""

import os
import subprocess
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest

from tests.helpers import cli, cli_json, primitives, write


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    root = tmp_path_factory.mktemp("environment")
    venv.create(root, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(root)}))
    for name in ("jax", "jaxlib", "numpy", "scipy", "ml_dtypes", "opt_einsum"):
        distribution = metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (packages / top).symlink_to(distribution.locate_file(top))
    write(packages, "only_here.py", "import jax.numpy as jnp\nf = lambda x: jnp.sin(x)")
    probe = subprocess.run(
        [root / "bin" / "python", "-I", "-c", "import jaxpr_tui"], capture_output=True
    )
    assert b"ModuleNotFoundError" in probe.stderr
    return root


def test_it_traces_there(environment, tmp_path):
    found = cli_json("only_here:f", "--python", environment / "bin" / "python", cwd=tmp_path)
    assert primitives(found["programs"][0]) == ["sin"]


def test_an_active_environment_is_suggested(environment, tmp_path):
    active = os.environ | {"VIRTUAL_ENV": str(environment)}
    assert f"--python {environment}" in cli("only_here:f", cwd=tmp_path, code=1, env=active).stderr


def test_a_missing_python_and_one_without_jax(tmp_path):
    assert (
        "There is no Python" in cli("demos/ssa.py:reassign", "--python", "nowhere", code=1).stderr
    )
    venv.create(tmp_path, symlinks=True)
    assert (
        "No module named 'jax'" in cli("demos/ssa.py:reassign", "--python", tmp_path, code=1).stderr
    )


@pytest.mark.skipif("JAXPR_TUI_OTHER_PYTHON" not in os.environ, reason=".ci/run provides it")
def test_another_version_of_python_and_of_jax():
    python = os.environ["JAXPR_TUI_OTHER_PYTHON"]
    version = subprocess.check_output(
        [python, "-c", "import jax; print(jax.__version__)"], text=True
    )
    assert cli_json("demos/scan.py:running_sum", "--python", python)["jax"] == version.strip()
