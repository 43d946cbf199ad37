"""The files that matter in a folder that JAX or XLA has filled."""

from __future__ import annotations

import os
import re
from itertools import islice

_MODULE = r"module_\d+\..*[._]{}_optimizations\.txt"
_OF_TEXT = [
    re.compile(pattern)
    for pattern in (_MODULE.format("after"), _MODULE.format("before"), r".*\.jaxpr\.txt")
]
_DEEPEST, _MOST_FOLDERS = 3, 2000


def latest_profile(folder: str) -> list[str]:
    """One file for each host. `jax.profiler.trace` writes each run into a folder of its own."""
    runs = []
    for parent, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
        if os.path.relpath(parent, folder).count(os.sep) + 1 >= _DEEPEST:
            folders.clear()
        paths = (os.path.join(parent, name) for name in sorted(names) if name.endswith("xplane.pb"))
        runs.append(list(filter(os.path.isfile, paths)))
    return max(filter(None, runs), key=lambda run: (os.path.dirname(run[0]), run), default=[])


def texts(folder: str) -> list[str]:
    """The largest first. A dump has each module at many stages, of which the last is taken."""
    names = sorted(os.listdir(folder))
    after, before, jaxprs = ([*filter(it.fullmatch, names)] for it in _OF_TEXT)
    optimized = {name.partition(".")[0] for name in after}
    chosen = [*after, *(name for name in before if name.partition(".")[0] not in optimized)]
    paths = (os.path.join(folder, name) for name in chosen or jaxprs)
    return sorted(filter(os.path.isfile, paths), key=lambda path: -os.path.getsize(path))
