from collections import Counter

import jax

from jaxpr_tui.program.model import column
from jaxpr_tui.program.paths import PathTable
from jaxpr_tui.tracing.interpreter.observers import Observer
from jaxpr_tui.tracing.interpreter.whole_runs import observe

from .record import Tally


class Counting(Observer):
    def __init__(self):
        self.counts = Counter()

    def applied(self, application):
        self.counts[application.position.address] += 1


def answer(kept, _request, options, report):
    counting, table = Counting(), PathTable(kept.program)
    observe(kept, options, [counting], report)
    by_path = {table.of(address): count for address, count in counting.counts.items()}
    return Tally(table.paths, column(by_path.get(it, 0) for it in range(len(table.paths.parents))))


def counts_a_loop(ask):
    def function(x):
        return jax.lax.scan(lambda c, _: (-c, None), x, length=3)[0]

    return max(ask(function, 1.0, kind="tally").counts) == 3
