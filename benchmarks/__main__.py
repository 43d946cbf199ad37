"""Measure every figure of docs/figures.md beside its peer: python -m benchmarks [--quick]

`--quick` leaves out the million equations.
"""

import statistics
import sys
import tempfile

from benchmarks import measures, waits
from benchmarks.measures import target

LARGE, SMALL, HUGE = ("unrolled", 100_000), ("unrolled", 1_000), ("unrolled", 1_000_000)
GPT = "gpt", 96
ROUNDS = 5
RETRACES = 20


def row(what, ours, peer, peers, limit, unit="s"):
    def figure(value):
        if unit == "s":
            return f"{value * 1000:.1f} ms" if value < 0.1 else f"{value:.2f} s"
        return f"{value:,.0f} {unit}"

    verdict = "" if ours / peers <= limit else " **missed**"
    cells = [
        what,
        figure(ours),
        f"{peer}: {figure(peers)}",
        f"{ours / peers:.2f}",
        f"{limit:.2f}{verdict}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def medians(results):
    """Field by field, of records that may nest."""
    if not isinstance(results[0], tuple):
        return statistics.median(results)
    return type(results[0])(*map(medians, zip(*results, strict=True)))


def side_by_side(model):
    """In turns, so that a busy moment hits both alike."""
    rounds = [(measures.browsing(target(model)), measures.printing(model)) for _ in range(ROUNDS)]
    return list(map(medians, zip(*rounds, strict=True)))


def longest_waits(prefix, found, printing):
    for what, seconds in found.items():
        row(f"{prefix}{what}", seconds, "`str` of 100,000", printing.str_seconds, 1 / 10)


def main(directory):
    print("| Measure | jaxpr-tui | Peer | Ratio | Target |\n|---|---|---|---|---|")
    stock = measures.stock_tree(LARGE[1])
    small = medians([measures.browsing(target(SMALL)) for _ in range(ROUNDS)])
    import_jax = statistics.median(measures.import_jax() for _ in range(5))
    large, printing = side_by_side(LARGE)
    for model, (ours, peer) in {LARGE: (large, printing), GPT: side_by_side(GPT)}.items():
        name = "`{}({:_})`".format(*model)
        for field in measures.Latency._fields:
            mine = getattr(ours.latency, field)
            limit = 1 / 6 if field == "median" else 1 / 4
            row(f"{name}: key, {field}", mine, "stock `Tree`", getattr(stock, field), limit)
            row(
                f"{name}: key, {field}", mine, "1,000 equations", getattr(small.latency, field), 1.3
            )
        row(f"{name}: first frame", ours.first_frame, "`import jax`", import_jax, 1)
        row(f"{name}: browsable", ours.browsable, "printing", peer.seconds, 0.85)
        row(f"{name}: memory of the UI", ours.peak, "printing 100,000", printing.peak, 1 / 3, "MiB")
    longest_waits("100,000: longest wait, ", waits.during_work(directory, LARGE[1]), printing)
    longest_waits("Longest wait, ", waits.in_long_detail(directory), printing)
    once, often = waits.memory_after_retraces(directory, LARGE[1], RETRACES)
    row(
        f"100,000: memory of the UI after {RETRACES} retraces", often, "after one", once, 1.3, "MiB"
    )
    pairs = [(measures.conversion(5000), measures.conversion(500)) for _ in range(ROUNDS)]
    long, short = map(statistics.median, zip(*pairs, strict=True))
    row("Conversion of 5,000 lines", long, "500 lines", short, 12)
    saved = measures.save(target(LARGE), f"{directory}/large.jaxprz")
    opened = measures.browsing(saved).browsable
    row("Snapshot of 100,000: browsable", opened, "printing", printing.seconds, 1 / 5)
    seconds, kind = measures.slowest_report(saved)
    row(f"Slowest report of 100,000 (`{kind}`)", seconds, "`str`", printing.str_seconds, 1)
    longer = measures.save(target(("unrolled", 100_400)), f"{directory}/longer.jaxprz")
    row(
        "Diff of 100,000 and 100,400",
        measures.diff(saved, longer),
        "`str`",
        printing.str_seconds,
        2,
    )
    for demo in (("tracers", "total", "grad,sum,vmap"), ("transformer", "train_step", "jit")):
        cold, change = measures.live_change(*demo)
        row(f"`x` on the demo `{demo[0]}`", change, "cold start", cold, 1 / 4)
    if "--quick" not in sys.argv:
        huge = measures.browsing(target(HUGE))
        row("1,000,000: browsable", huge.browsable, "100,000", large.browsable, 12)
        row("1,000,000: memory of the UI", huge.peak, "100,000", large.peak, 12, "MiB")
        # Two runs of one size differ by about a tenth.
        row("1,000,000: key, median", huge.latency.median, "100,000", large.latency.median, 1.1)
        longest_waits("1,000,000: longest wait, ", waits.during_work(directory, HUGE[1]), printing)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
