"""Large arrays that are captured, and so compiled into the program."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks.records import Check, Finding
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import consts
from jaxpr_tui.program.text import size_text

_LARGE = 1 << 20  # Bytes.


def find(lens: Lens) -> Iterator[Finding]:
    for row in consts.consts(lens).rows:
        if (row.weight or 0) >= _LARGE and row.stack is not None:
            arrays = row.note if row.count == 1 else f"{row.count:,} × {row.note}"
            message = f"{arrays}, {size_text(row.weight)}, is captured and not an argument."
            yield Finding(
                lens.flat.provenance.frame(row.stack), message, row.items, count=row.count
            )


CHECK = Check(
    "slow",
    "A line reads 1 MiB or more of captured arrays of one type.",
    "A captured array becomes a constant of the compiled program. That slows the compile, and "
    "keeps a second copy of the array.",
    "Pass it as an argument.",
    wrong="""
    table = np.ones((1024, 512), np.float32)
    f, f_args = lambda x: table @ x, (jnp.ones(512),)
    """,
    right="""
    table = np.ones((1024, 512), np.float32)
    f, f_args = lambda table, x: table @ x, (table, jnp.ones(512))
    """,
    find=find,
    is_for_text=True,
)
