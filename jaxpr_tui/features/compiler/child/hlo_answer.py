"""What XLA makes of a program."""

from __future__ import annotations

import re
from collections.abc import Callable

from jaxpr_tui.features.compiler.child import communication, meshes
from jaxpr_tui.features.compiler.record import buffers, making
from jaxpr_tui.features.compiler.record.hlo import Hlo, Memory, OnGpu
from jaxpr_tui.program.model import Sharding, column
from jaxpr_tui.program.table import Table
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.compiling.compilation import Compilation, compilation, remarks
from jaxpr_tui.tracing.compiling.executables import total_bytes
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code import collector
from jaxpr_tui.xla import heap


def answer(
    kept: KeptTrace, _request: None, _options: RunOptions, report: Callable[[str], None]
) -> Hlo:
    return _record(kept, compilation(kept, report))


@collector.paused()
def _record(kept: KeptTrace, found: Compilation) -> Hlo:
    linked, propagated = found.linked, found.compiled.propagated
    devices = linked.module.devices
    mesh = meshes.mesh_of(kept, devices) if devices > 1 else None
    chosen = communication.chosen_shardings(linked, propagated, mesh) if mesh and propagated else {}
    shardings: Table[Sharding] = Table()
    sharded_as = column(shardings[sharding] for sharding in chosen.values())
    record = making.instructions(linked, found.compiled.backend)
    return record._replace(
        text=_with_input_names(record.text, found),
        memory=_memory(found),
        collectives=communication.collectives(linked, mesh, chosen),
        donations=buffers.donations(linked),
        sharded=column(chosen),
        sharded_as=sharded_as,
        shardings=tuple(shardings),
        remarks=(*remarks(kept), *found.compiled.remarks),
        on_gpu=OnGpu(*found.compiled.on_gpu) if found.compiled.on_gpu else None,
    )


def _memory(found: Compilation) -> Memory | None:
    compiled, figures = found.compiled, found.compiled.figures
    if figures is None:
        return None
    temporaries = heap.live_at_peak(compiled.assignment, compiled.backend)
    return Memory(
        figures.argument_size_in_bytes,
        figures.output_size_in_bytes,
        figures.temp_size_in_bytes,
        figures.alias_size_in_bytes,
        buffers.live(found.linked, temporaries, compiled.backend),
        on_host=total_bytes(figures, "host_"),
    )


def _with_input_names(text: str, found: Compilation) -> str:
    """The end of each one's path, and its position, in place of the `args` that we lowered."""
    top = found.linked.program.bodies[-1]
    paths = [*["const"] * len(top.const_previews), *top.input_names][found.linked.first_argument :]

    def named(match: re.Match[str]) -> str:
        words = re.findall(r"[A-Za-z0-9_]+", "".join(paths[int(match[1]) :][:1]))[-2:]
        return (
            "_".join([*words, match[1]]) if words and words[0][0].isalpha() else f"arg_{match[1]}"
        )

    return re.sub(r"(?<=[%( ])args_(\d+)_(?=\.)", named, text)
