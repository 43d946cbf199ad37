"""What a program was compiled for, how far its figures hold, and whether it fits on that card."""

from __future__ import annotations

from dataclasses import replace

from jaxpr_tui.analysis.devices import backend_caveat
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports.table import Figure, Report
from jaxpr_tui.features.compiler.analysis.compiled import compiled
from jaxpr_tui.program.gpus import DEFAULT_SHARE, GPUS, Gpu
from jaxpr_tui.program.text import size_text

_CONVOLUTION = 'custom_call_target="__cudnn$conv'
_UNOPTIMIZED = "This HLO is from before optimization: XLA has yet to fuse it and to shard it."
_WORKSPACE = "On a real GPU, cuDNN may take a workspace for each convolution as well."
_ON_A_REAL_ONE = "Guard it on a real GPU, or trace it with XLA's own implementation of that call."


def gpu_of(lens: Lens) -> Gpu | None:
    described = lens.flat.program.described
    return GPUS.get(described.name) if described else None


def name(lens: Lens) -> str:
    described = lens.flat.program.described
    return described.title if described else compiled(lens).record.backend


def caveats(lens: Lens) -> list[str]:
    """The first says what it was compiled for."""
    record, described = compiled(lens).record, lens.flat.program.described
    if described:
        cards = described._replace(devices=record.devices).text
        found = [f"Compiled for a described {cards}: no real GPU was asked."]
    elif record.is_unoptimized:
        found = [_UNOPTIMIZED]
    else:
        devices = f", for each of {record.devices} devices" if record.devices > 1 else ""
        found = [f"Compiled for {record.backend}{devices}."]
    found += [_replaced(lens), *record.not_understood, backend_caveat(record.backend)]
    found.append(_WORKSPACE if _lacks_workspaces(lens) else "")
    if described and described.devices > record.devices:
        found.append(f"It uses {record.devices} of the {described.devices}.")
    return list(filter(None, [*found, *record.remarks]))


def _lacks_workspaces(lens: Lens) -> bool:
    """Their sizes come from autotuning."""
    return bool(lens.flat.program.described) and _CONVOLUTION in compiled(lens).record.text


def _replaced(lens: Lens) -> str:
    on_gpu = compiled(lens).record.on_gpu
    if on_gpu is None or not on_gpu.replaced:
        return ""
    calls = " and ".join(on_gpu.replaced)
    return f"An empty call stands for {calls}, which cannot be compiled without a driver."


def doubts_about_collectives(lens: Lens) -> list[Doubt]:
    record, step = compiled(lens).record, "Please report it, with the output of --hlo."
    return [*(Doubt(cause, step, True) for cause in record.not_understood), *if_unoptimized(lens)]


def if_unoptimized(lens: Lens) -> list[Doubt]:
    step = "Open the file that ends in after_optimizations.txt."
    return [Doubt(_UNOPTIMIZED, step)] if compiled(lens).record.is_unoptimized else []


def doubts_about_memory(lens: Lens) -> list[Doubt]:
    if (memory := compiled(lens).record.memory) and memory.is_estimate:
        step = "Open the folder of --xla_dump_to, which has XLA's buffer assignment."
        return [Doubt("These bytes are our estimate from the schedule.", step)]
    found = [Doubt(_replaced(lens), _ON_A_REAL_ONE, is_lower_bound=True)] if _replaced(lens) else []
    if _lacks_workspaces(lens):
        found.append(Doubt(_WORKSPACE, "Guard it on a real GPU.", is_lower_bound=True))
    return found


def with_fit(lens: Lens, report: Report) -> Report:
    """`report` is of the choice of kernels that takes more."""
    gpu, record = gpu_of(lens), compiled(lens).record
    if gpu is None or record.on_gpu is None:
        return report
    kernels, other_total, replaced = record.on_gpu
    capacity, total = int(gpu.memory * DEFAULT_SHARE), report.known_total
    fields: dict[str, Figure] = {"capacity": capacity, "other_total": other_total}
    is_lower_bound = bool(replaced) or _lacks_workspaces(lens)
    fields |= {"fits": total <= capacity and not is_lower_bound, "replaced": replaced}
    least = "at least " if is_lower_bound else ""
    span = " to ".join(dict.fromkeys(map(size_text, (other_total, total))))
    sentences = [
        f"Each {gpu.title} needs {least}{span}, and JAX takes {size_text(capacity)} of it by"
        f" default ({DEFAULT_SHARE:.0%})."
    ]
    if capacity < total <= gpu.memory:
        sentences.append(
            f"The card has {size_text(gpu.memory)}: XLA_PYTHON_CLIENT_MEM_FRACTION gives JAX more."
        )
    if other_total != total:
        sentences.append(f"The rows are with {kernels} for products, the larger of two choices.")
    verdict = "may fit" if is_lower_bound else "fits"
    if total > capacity:
        verdict = "does not fit"
    extra = "NCCL's buffers lie outside JAX's share." if record.devices > 1 else ""
    return replace(
        report,
        verdict=f"{verdict} on {gpu.title}",
        total_words=f"{least}{span} of {size_text(capacity)}",
        summary=" ".join([*sentences, report.summary]),
        remark=" ".join(filter(None, [report.remark, extra])),
        fields=report.fields | fields,
    )
