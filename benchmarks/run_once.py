"""One run or compile in a fresh process: python -m benchmarks.run_once HOW MODULE:EXPR"""

import gc
import importlib
import json
import resource
import sys
import time

import jax
import numpy as np


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def jitted(function, args):
    def filled(leaf):
        is_type = isinstance(leaf, jax.ShapeDtypeStruct)
        return np.ones(leaf.shape, leaf.dtype) if is_type else leaf

    args, start = jax.tree.map(filled, args), time.perf_counter()
    jax.block_until_ready(jax.jit(function)(*args))
    return {"seconds": time.perf_counter() - start}


def stepped(function, args):
    from jaxpr_tui.analysis.lens import Lens
    from jaxpr_tui.analysis.reports.memory import memory
    from jaxpr_tui.tracing.interpreter import fitting
    from tests.helpers import answered, kept

    start = time.perf_counter()
    trace = kept(function, *args)
    idle = peak()
    assert not answered(trace, "values").attachments[0].error
    return {
        "seconds": time.perf_counter() - start,
        "memory": peak() - idle,
        "estimate": memory(Lens.of(trace.program)).known_total / 2**20,
        "to fit": fitting.peak(trace.program) / 2**20,
    }


def checked(function, args):
    """All checks on real arguments, or the values alone. Both include the trace."""
    import jaxpr_tui

    args, start = real(args), time.perf_counter()
    assert jaxpr_tui.trace(function, *args).check().skipped == []
    return {"seconds": time.perf_counter() - start}


def values(function, args):
    import jaxpr_tui

    idle, args, start = peak(), real(args), time.perf_counter()
    jaxpr_tui.trace(function, *args).find("nan")
    return {"seconds": time.perf_counter() - start, "memory": peak() - idle}


def precision(function, args):
    import jaxpr_tui

    args, start = real(args), time.perf_counter()
    assert jaxpr_tui.trace(function, *args).report("precision").total > 0
    return {"seconds": time.perf_counter() - start}


def compared(function, args):
    import jaxpr_tui

    idle, args = peak(), real(args)
    trace = jaxpr_tui.trace(function, *args)
    assert not trace.compare(trace)
    return {"memory": peak() - idle}


def real(args):
    from jaxpr_tui.tracing.interpreter.inputs import made_up

    def filled(leaf):
        is_type = isinstance(leaf, jax.ShapeDtypeStruct)
        return made_up(jax.core.ShapedArray(leaf.shape, leaf.dtype), [0]) if is_type else leaf

    return jax.tree.map(filled, args)


def structure(function, args):
    from benchmarks.measures import timed
    from jaxpr_tui.analysis.checks import checking
    from jaxpr_tui.analysis.lens import Lens
    from tests.helpers import kept

    trace = kept(function, *args)
    lens = Lens.of(trace.program)
    lens.flat.build_indexes()  # The tree has needed them already.
    gc.collect()  # Or one side would pay for a pass over all that the trace has left.
    ours, _ = timed(checking.checked, lens)
    gc.collect()
    return {"ours": ours, "str": timed(str, trace.bodies()[-1])[0]}


def compiled(function, args):
    from jaxpr_tui.analysis.lens import Lens
    from jaxpr_tui.analysis.reports import REPORTS
    from jaxpr_tui.features.compiler.child import hlo_answer
    from jaxpr_tui.program import attachments
    from jaxpr_tui.protocol.messages import RunOptions
    from tests.helpers import kept

    trace, stages = kept(function, *args), []
    record = hlo_answer.answer(
        trace, None, RunOptions(), lambda _: stages.append(time.perf_counter())
    )
    carried = attachments.unpack(attachments.pack("hlo", record))
    lens = Lens.of(trace.program, attachments={"hlo": carried})
    for kind in ("buffers", "collectives", "donation"):
        REPORTS[kind].build(lens)
    ours, lowered = time.perf_counter() - stages[-1], jax.jit(function).lower(*args)
    start = time.perf_counter()
    lowered.compile()
    return {"ours": ours, "xla": time.perf_counter() - start, "instructions": len(record.lines)}


if __name__ == "__main__":
    module, _, expression = sys.argv[2].partition(":")
    case = eval(expression, vars(importlib.import_module(module)))
    ways = jitted, stepped, checked, values, precision, compared, structure, compiled
    how = {it.__name__: it for it in ways}
    print(json.dumps(how[sys.argv[1]](*case)))
