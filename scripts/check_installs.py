"""Install the package in each way that users do, and try it outside the checkout.

python -m scripts.check_installs [wheel sdist git tool]
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UV = [sys.executable, "-m", "uv", "--quiet"]
MODULE = "import jax.numpy as jnp\nf = lambda x: jnp.tanh(x)\ng = lambda x: jnp.log(x)\n"
SCRIPT = "import jax, mymod\njax.jit(mymod.g)(-jax.numpy.ones(256))\n"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def try_scripts_and_dumps(command, scratch):
    (scratch / "job.py").write_text(SCRIPT)
    checked = subprocess.run([command, "check", "job.py"], cwd=scratch, capture_output=True)
    assert (checked.returncode, b"mymod.py:3: wrong: nan" in checked.stdout) == (3, True)
    assert "= log " in run(command, "diff", "mymod:f", "mymod:g", "f32[2]", cwd=scratch)
    dump = tempfile.mkdtemp(dir=scratch)
    run(
        command,
        "run",
        "job.py",
        cwd=scratch,
        env=os.environ | {"XLA_FLAGS": f"--xla_dump_to={dump}"},
    )
    assert "mymod.py:3" in run(
        command, dump, "--program", "_lambda", "--report", "buffers", cwd=scratch
    )


def install(way, place, wheel, sdist):
    """The directory that then holds the command."""
    if way == "tool":
        folders = {"UV_TOOL_DIR": str(place), "UV_TOOL_BIN_DIR": str(place / "bin")}
        run(*UV, "tool", "install", "--python", sys.executable, wheel, env=os.environ | folders)
    else:
        source = {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}[way]
        run(*UV, "venv", "--python", sys.executable, place)
        run(*UV, "pip", "install", "--python", place, source)
    return place / "bin"


def main(scratch, ways):
    run(*UV, "build", "--out-dir", scratch, ROOT)
    (wheel,), (sdist,) = scratch.glob("*.whl"), scratch.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive:
        assert {"jaxpr_tui/py.typed", "jaxpr_tui/demos/tour.md"} <= set(archive.namelist())
    (scratch / "mymod.py").write_text(MODULE)
    for way in ways:
        command = install(way, scratch / way, wheel, sdist) / "jaxpr-tui"
        document = json.loads(run(command, "mymod:f", "f32[2]", "--json", cwd=scratch))
        assert document["programs"][0]["equations"][0]["source"] == "mymod.py:2"
        assert "return lax.cond(" in run(command, "demo", "cond", cwd=scratch)
        nans = run(command, "mymod:g", "jnp.array(-1.0)", "--report", "nans", cwd=scratch)
        assert "mymod.py:3" in nans
        assert "ENTRY" in run(command, "mymod:f", "f32[2]", "--hlo", cwd=scratch)
        assert "addEventListener" in run(command, "mymod:f", "f32[2]", "--html", cwd=scratch)
        try_scripts_and_dumps(command, scratch)
        print(f"{way}: opens a function and a dump, checks a script, compares, compiles and shares")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory), sys.argv[1:] or ["wheel", "sdist", "git", "tool"])
