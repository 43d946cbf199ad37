"""Run the tests on copies of the project that lack features: python -m scripts.without_features

It takes off all features, and then each one. `--only NAME,NAME` or `--only all` makes one copy.
Any other words are passed on to pytest.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from jaxpr_tui.features import NAMES

ROOT = Path(__file__).resolve().parent.parent


def passes_without(removed, words):
    print(f"== Without {', '.join(removed)}", flush=True)
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, "project")
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        features = copy / "jaxpr_tui" / "features"
        for name in removed:
            shutil.rmtree(features / name)
        listing, kept = features / "__init__.py", [name for name in NAMES if name not in removed]
        text = re.sub(r"NAMES = .*", f"NAMES = {kept}", listing.read_text(encoding="utf-8"))
        listing.write_text(text, encoding="utf-8")
        environment = os.environ | {"PYTHONPATH": str(copy)}
        command = [sys.executable, "-m", "pytest", "-q", "-rfE", *words]
        return subprocess.run(command, cwd=copy, env=environment).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only")
    given, words = parser.parse_known_args()
    removals = [NAMES, *([name] for name in NAMES)]
    if given.only:
        removals = [NAMES if given.only == "all" else given.only.split(",")]
    outcomes = [passes_without(removed, words) for removed in removals]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
