"""Run the tests that rest on JAX's internals on every minor release of JAX that we support.

`python -m scripts.check_jax_versions` takes the newest patch of each, and those that are known
to differ from it. Versions can be named instead: `python -m scripts.check_jax_versions 0.9.0`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OLDEST_MINOR = 6
ODD_PATCHES = ["0.9.0"]  # Its jit is traced by a function with a name of its own.
_OF_THE_CORE = (
    *("zoo", "targets", "costs", "diff_exactness", "failed_traces", "run", "run_fidelity"),
    *("stopping", "names", "outline", "overview", "trace_object", "changed_jax", "interpreter"),
)
TESTS = [*(f"tests/test_{name}.py" for name in _OF_THE_CORE), "tests/features", "tests/files"]


def uv(*words):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *map(str, words)], cwd=ROOT, check=True)


def every_minor():
    """Up to the JAX that is installed here, which is the newest in a fresh environment."""
    import jax

    newest = int(jax.__version__.split(".")[1])
    return [f"0.{minor}.*" for minor in range(OLDEST_MINOR, newest + 1)] + ODD_PATCHES


def check(version):
    with tempfile.TemporaryDirectory() as directory:
        python = Path(directory, "bin", "python")
        uv("venv", "--python", sys.executable, directory)
        uv(
            "pip",
            "install",
            "--python",
            python,
            "-e",
            ".[test]",
            f"jax=={version}",
            f"jaxlib=={version}",
        )
        subprocess.run([python, "-c", "import jax; print('== JAX', jax.__version__)"], check=True)
        return subprocess.run([python, "-m", "pytest", "-q", *TESTS], cwd=ROOT).returncode == 0


def main():
    failing = [version for version in sys.argv[1:] or every_minor() if not check(version)]
    print(f"Failing: {' '.join(failing)}" if failing else "Every version passes.")
    return 1 if failing else 0


if __name__ == "__main__":
    sys.exit(main())
