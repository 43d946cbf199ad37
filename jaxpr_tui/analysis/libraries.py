"""Which library a file belongs to, and whether a program is nearly all the work of one."""

from __future__ import annotations

import re
from collections import Counter

from jaxpr_tui.analysis.chunks import paced
from jaxpr_tui.analysis.file_names import package_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.program.limits import SMALL_PROGRAM
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.redaction import below_installed

_NEARLY_ALL = 0.75
_WRAPPERS = re.compile("/(backend|ops)/")  # Each of their lines only calls a function of JAX's.


def followed_files(flat: Flat) -> frozenset[int]:
    """Those of the library in which one line of the user's makes nearly all equations, if any.

    That line alone would say nothing about the program.
    """
    if followed_files not in flat.memory:
        flat.memory[followed_files] = _followed_files(flat)
    found: frozenset[int] = flat.memory[followed_files]
    return found


def _followed_files(flat: Flat) -> frozenset[int]:
    files = flat.program.files
    if flat.equation_count <= SMALL_PROGRAM or not any(file.library for file in files):
        return frozenset()
    equations: Counter[tuple[int, int] | None] = Counter()  # By the user's line, which may be none.
    called: dict[tuple[int, int] | None, set[Frame]] = {}
    for stack, count in Counter(paced(flat.stacks)).items():
        frames = flat.provenance.frames(stack)
        level = next((i for i, it in enumerate(frames) if not files[it.file].library), len(frames))
        if level:
            line = (frames[level].file, frames[level].line) if frames[level:] else None
            equations[line] += count
            called.setdefault(line, set()).update(frames[:level])
    for line, count in equations.most_common(1):
        if count >= _NEARLY_ALL * flat.equation_count:
            # The library that is called may lean on others, which then have fewer lines in it.
            packages = Counter(package_of(files[frame.file]) for frame in called[line])
            main = max(sorted(packages), key=packages.__getitem__)
            own = (i for i, it in enumerate(files) if package_of(it) == main)
            return frozenset(i for i in own if not _WRAPPERS.search(below_installed(files[i].path)))
    return frozenset()
