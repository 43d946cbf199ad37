"""Lowering a program with a tag on each equation, as its own jit would lower it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import zip_longest
from typing import Any

import jax
from jax.experimental.layout import Format

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.gpus import GPUS
from jaxpr_tui.tracing.jax_compat import absent_gpus, arrays, evaluation, jaxprs
from jaxpr_tui.tracing.kept.keeping import FreedArray
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.recording.jits import JitTrace
from jaxpr_tui.tracing.user_code.failures import brief
from jaxpr_tui.xla import tags

Change = Callable[[Any], Any]


def first_argument(kept: KeptTrace) -> int:
    """The first of the top level's binders that is an argument, and not a constant.

    Without values, as in an open jaxpr or under an outer trace, consts become arguments. So does a
    Ref, since a call must be able to write a copy of it.
    """
    top = kept.bodies()[-1]
    consts, count = jaxprs.consts_of(top), len(jaxprs.opened(top).constvars)
    is_lifted = len(consts) != count or any(
        const is None or isinstance(const, jax.core.Tracer) or evaluation.holds_ref(const)
        for const in consts
    )
    return 0 if is_lifted else count


def lowered(kept: KeptTrace, is_for_xla: bool, change: Change | None = None) -> Any:
    """For inside `kept.as_traced()`. `change` gets the jaxpr once it has its tags.

    For XLA, unused inputs go if the jit lets them. And a Ref is a donated array that is returned,
    as JAX would make it, since JAX cannot call an ahead-of-time executable on a Ref.
    """
    if kept.program.failure:
        raise user_error("A partial program has no outputs, so it cannot be lowered.")
    bodies, first = kept.bodies(), first_argument(kept)
    jaxpr = jaxprs.rebuild_all(bodies, _tagged, _with_data)[-1]
    jaxpr = change(jaxpr) if change else jaxpr
    gpu = kept.program.described
    with absent_gpus.lowering_for(GPUS[gpu.name]) if gpu else nullcontext():
        try:
            return _lowered(kept.trace, jaxpr, first, is_for_xla, ("cuda",) if gpu else None)
        except Exception as error:  # This runs the lowering rule of every primitive.
            raise user_error(f"JAX cannot lower this program: {brief(error)}") from None


def _with_data(const: Any) -> Any:
    return const.stand_in() if isinstance(const, FreedArray) else const


def _lowered(
    trace: JitTrace, jaxpr: Any, first: int, is_for_xla: bool, platforms: tuple[str, ...] | None
) -> Any:
    body, consts = jaxprs.opened(jaxpr), list(jaxprs.consts_of(jaxpr))[:first]
    binders, split = jaxprs.binders(jaxpr)[first:], len(body.constvars)

    avals = [binder.aval for binder in binders]
    refs = [k for k, aval in enumerate(avals) if is_for_xla and evaluation.is_ref(aval)]
    avals = [arrays.held_aval(aval) if k in refs else aval for k, aval in enumerate(avals)]

    def run(*args: Any) -> Any:
        inputs = [evaluation.new_ref(arg) if k in refs else arg for k, arg in enumerate(args)]
        given = [*consts, *inputs]
        outputs = jax.core.eval_jaxpr(body, given[:split], *given[split:])
        return (*outputs, *(inputs[k][...] for k in refs))

    def by_binder(items: tuple[Any, ...]) -> tuple[Any, ...]:
        """The jit's own settings are of the last binders."""
        return (*[None] * len(binders), *items)[len(items) :]

    run.__name__ = trace.name
    args = list(map(_argument, avals, by_binder(trace.placements), by_binder(trace.formats)))
    if trace.axes:
        return jaxprs.lowered_per_shard(run, args, trace.axes)
    options: dict[str, Any] = {"keep_unused": not is_for_xla or trace.keeps_unused}
    options["donate_argnums"] = [
        k for k, flag in enumerate(by_binder(trace.donated)) if flag
    ] + refs
    if any(inputs := _formats(trace.in_shardings, trace.in_layouts)):
        options["in_shardings"] = by_binder(inputs)
    if any(outputs := _formats(trace.out_shardings, trace.out_layouts)):
        options["out_shardings"] = (*outputs, *[None] * len(refs))
    with jaxprs.under_mesh(trace.mesh):
        return jax.jit(run, **options).trace(*args).lower(lowering_platforms=platforms)


def _formats(shardings: Sequence[Any], layouts: Sequence[Any]) -> tuple[Any, ...]:
    pairs = zip_longest(shardings, layouts)
    return tuple(place if layout is None else Format(layout, place) for place, layout in pairs)


def _argument(aval: Any, placement: Any, given_format: Any) -> Any:
    if type(aval) is not jax.core.ShapedArray:
        return aval
    sharding = given_format or placement or (None if aval.sharding.mesh.empty else aval.sharding)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type, sharding=sharding)


def _tagged(equation: Any, body: int, position: int) -> Any:
    return jaxprs.with_scope(equation, tags.tag(body, position))
