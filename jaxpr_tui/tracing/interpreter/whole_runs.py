"""Running a whole program, step by step or compiled, with all that a run needs around it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax

from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter import fitting
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.interpreter.interpreter import Interpreter
from jaxpr_tui.tracing.interpreter.numbers import as_numbers
from jaxpr_tui.tracing.interpreter.observers import LiveValue, Observer
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.interpreter.spaces import Space
from jaxpr_tui.tracing.interpreter.steps import BetweenRuns, StepFailed
from jaxpr_tui.tracing.jax_compat import evaluation, jaxprs
from jaxpr_tui.tracing.jax_compat.arrays import held_aval
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.user_code.failures import brief

# The user's checks are for the user's code, and would only stop ours.
_SETTINGS = {
    **dict.fromkeys(("jax_debug_nans", "jax_debug_infs", "jax_disable_jit"), False),
    **dict.fromkeys(("jax_debug_key_reuse", "jax_no_tracing", "jax_log_compiles"), False),
    "jax_numpy_rank_promotion": "allow",
}


def runnable_for(
    jaxpr: Any, inputs: Inputs, options: RunOptions, may_bound: bool = True
) -> Runnable:
    tape = inputs.call.tape if inputs.call else None
    is_bounded = may_bound and inputs.made_up > 0
    return Runnable(jaxpr, options.allows_effects, tape, is_bounded, is_timed=not may_bound)


def between_runs(kept: KeptTrace, inputs: Inputs, options: RunOptions) -> BetweenRuns:
    """An effect happens once, whichever questions have the program stepped through."""
    space = Space(runnable_for(kept.bodies()[-1], inputs, options))
    effects = kept.memory.setdefault(f"effects of seed {options.seed or 0}", {})
    return BetweenRuns(space, effect_results=effects)


@contextmanager
def running_settings(kept: KeptTrace) -> Iterator[None]:
    promotion = jax.numpy_dtype_promotion("standard")
    with kept.as_traced(_SETTINGS), jax.transfer_guard("allow"), promotion:
        yield


@contextmanager
def running(
    kept: KeptTrace, inputs: Inputs, runnable: Runnable, report: Callable[[str], None]
) -> Iterator[list[Any]]:
    """Gives the arrays for the top level's consts and inputs."""
    fitting.check_memory(kept.program, inputs)
    report("Preparing the inputs")
    with running_settings(kept):
        arrays = inputs.arrays()
        runnable.rewind()
        with jaxprs.under_mesh(inputs.mesh):
            yield arrays


def compiled_outputs(
    kept: KeptTrace,
    inputs: Inputs,
    runnable: Runnable,
    report: Callable[[str], None],
    copy: Any = None,
) -> list[Any]:
    """As NumPy's, or None for an output that holds no numbers.

    After the outputs comes an entry for each binder: what is left in it, if it is a written Ref.
    A `copy` of the top level is compiled with its consts inside, as `jit` does.
    """
    jaxpr = jaxprs.opened(runnable.body(kept.bodies()[-1]) if copy is None else copy)
    binders, consts = jaxprs.binders(jaxpr), len(jaxpr.constvars)
    written = set(jaxprs.written_binders(kept.bodies()[-1]))

    def program(inside: list[Any], arrays: list[Any]) -> Any:
        pairs = zip([*inside, *arrays], binders, strict=True)
        given = [evaluation.new_ref(a) if evaluation.is_ref(b.aval) else a for a, b in pairs]
        outputs = jax.core.eval_jaxpr(jaxpr, given[:consts], *given[consts:])
        return [*outputs, *(ref[...] if k in written else None for k, ref in enumerate(given))]

    with running(kept, inputs, runnable, report) as arrays:
        report("Running it compiled")
        try:
            given = [a[...] if evaluation.holds_ref(a) else a for a in arrays]
            first = 0 if copy is None else len(kept.program.bodies[-1].const_previews)
            outputs = jax.block_until_ready(jax.jit(partial(program, given[:first]))(given[first:]))
            jax.effects_barrier()
        except Exception as error:  # This runs every lowering rule, and XLA.
            raise user_error(f"The compiled program failed: {brief(error)}") from None
        runnable.check()
        avals = [held_aval(atom.aval) for atom in (*jaxpr.outvars, *binders)]
        pairs = zip(outputs, avals, strict=True)
        return [None if output is None else as_numbers(output, aval) for output, aval in pairs]


def observe(
    kept: KeptTrace,
    options: RunOptions,
    observers: Sequence[Observer],
    report: Callable[[str], None],
    inputs: Inputs | None = None,
    shared: BetweenRuns | None = None,
) -> list[LiveValue]:
    """Step through a program once, and give its outputs. It raises `NeedsConsent` for an effect."""
    fitting.check_runnable(kept)
    inputs = inputs or Inputs(kept, options)
    shared = shared or between_runs(kept, inputs, options)
    runnable = shared.space.runnable
    try:
        with running(kept, inputs, runnable, report) as arrays:
            return Interpreter(kept.program, kept.bodies(), shared, observers, report).run(arrays)
    except StepFailed as error:
        raise explained(error, kept, inputs, runnable, report) from None


def explained(
    error: StepFailed,
    kept: KeptTrace,
    inputs: Inputs,
    runnable: Runnable,
    report: Callable[[str], None],
) -> UserError:
    """A step may fail where JAX, which compiles the program as a whole, does not."""
    failure = error.failure
    if runnable.has_real_effects:
        hint = "Its effects are not repeated to learn whether it also fails under JAX alone."
        return UserError(
            failure._replace(message=f"The run failed at {failure.message}", hint=hint)
        )
    try:
        compiled_outputs(kept, inputs, runnable, report)
    except UserError:
        return UserError(failure._replace(message=f"JAX cannot run {failure.message}"))
    hint = "This is a limit of jaxpr-tui: JAX runs the compiled program. Please report it."
    message = f"jaxpr-tui cannot step through {failure.message}"
    return UserError(failure._replace(message=message, hint=hint))
