"""Measure the figures of docs/figures.md beside their peers: python -m benchmarks [PART ...]"""

import statistics
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from benchmarks import again, files, measures, runs, waits
from benchmarks.measures import target
from tests.browser import chromium

LARGE, SMALL, HUGE = ("unrolled", 100_000), ("unrolled", 1_000), ("unrolled", 1_000_000)
GPT = "gpt", 96
PAIRS = 5


def row(what, ours, peer, peers, limit, unit="s"):
    def figure(value):
        if unit == "s":
            return f"{value * 1000:.1f} ms" if value < 0.1 else f"{value:.2f} s"
        return f"{value:,.{int(value < 20)}f} {unit}"

    verdict = "" if ours / peers <= limit else " **missed**"
    cells = [
        what,
        figure(ours),
        f"{peer}: {figure(peers)}",
        f"{ours / peers:.2f}",
        f"{limit:.2f}{verdict}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def named(model):
    return "`{}({:_})`".format(*model)


def median_pair(ours, peer):
    """The pair with the median ratio. They take turns, so that a busy moment hits both alike."""
    pairs = [(ours(), peer()) for _ in range(PAIRS)]
    return sorted(pairs, key=lambda pair: pair[0] / pair[1])[PAIRS // 2]


@cache
def printing():
    return measures.printing(LARGE)


@cache
def stock():
    return measures.stock_tree(LARGE[1])


def longest_waits(prefix, found):
    for what, seconds in found.items():
        row(f"{prefix}{what}", seconds, "`str` of 100,000", printing().str_seconds, 1 / 10)


def keys(_directory):
    small = measures.browsing(target(SMALL))
    import_jax = statistics.median(measures.import_jax() for _ in range(PAIRS))
    for model in (LARGE, GPT):
        name, ours = named(model), measures.browsing(target(model))
        median = ours.latency.median
        row(f"{name}: key, median", median, "stock `Tree`", stock().median, 1 / 6)
        row(f"{name}: key, p95", ours.latency.p95, "stock `Tree`", stock().p95, 1 / 4)
        row(f"{name}: key, median", median, "1,000 equations", small.latency.median, 1.3)
        row(f"{name}: first frame", ours.first_frame, "`import jax`", import_jax, 1)
        row(f"{name}: UI's memory", ours.peak, "printing 100,000", printing().peak, 1 / 3, "MiB")


def start(_directory):
    for model in (LARGE, GPT):
        ours, peer = median_pair(
            lambda model=model: measures.browsable(target(model)),
            lambda model=model: measures.printing(model).seconds,
        )
        row(f"{named(model)}: browsable", ours, "printing", peer, 1.1)
    long, short = median_pair(lambda: measures.conversion(5000), lambda: measures.conversion(500))
    row("Conversion of 5,000 lines", long, "500 lines", short, 12)


def warm(directory):
    pairs = sorted(again.saves(directory, PAIRS), key=lambda pair: pair[0] / pair[1])
    ours, peer = pairs[PAIRS // 2]
    row("A four-layer Flax model: from a save to the tree", ours, "printing", peer, 0.3)
    reopen = again.reopening(directory, target(GPT))
    ours, peer = median_pair(reopen, lambda: measures.printing(GPT).seconds)
    row(f"{named(GPT)}: opening it again", ours, "printing", peer, 0.25)


def during_work(directory):
    longest_waits("100,000: longest wait, ", waits.during_work(directory, LARGE[1]))
    longest_waits("Longest wait, ", waits.in_long_detail(directory))


def retraces(directory):
    once, often = waits.memory_after_retraces(directory, 20_000, 20)
    row("20,000: UI's memory after 20 retraces", often, "after one", once, 1.3, "MiB")


def answers(directory):
    peer = printing()
    saved = measures.save(target(LARGE), f"{directory}/large.jaxprz")
    opened = measures.browsable(saved)
    row("Snapshot of 100,000: browsable", opened, "printing", peer.seconds, 1 / 5)
    seconds, kind = measures.slowest_report(saved)
    row(f"Slowest report of 100,000 (`{kind}`)", seconds, "`str`", peer.str_seconds, 1)
    longer = measures.save(target(("unrolled", 100_400)), f"{directory}/longer.jaxprz")
    row("Diff of 100,000 and 100,400", measures.diff(saved, longer), "`str`", peer.str_seconds, 2)
    cold, change = measures.live_change("tracers", "total", "grad,sum,vmap")
    row("`x` on the demo `tracers`", change, "cold start", cold, 1 / 4)


def million(directory):
    longest_waits("1,000,000: longest wait, ", waits.during_work(directory, HUGE[1]))


def scaling(_directory):
    large, huge = (measures.browsing(target(model)) for model in (LARGE, HUGE))
    row("1,000,000: browsable", huge.browsable, "100,000", large.browsable, 12)
    row("1,000,000: UI's memory", huge.peak, "100,000", large.peak, 12, "MiB")
    # Two runs of one size differ by about a tenth.
    row("1,000,000: key, median", huge.latency.median, "100,000", large.latency.median, 1.1)


def running(_directory):
    small = "tests.programs.models:gpt(12, 96, 512, 32)"
    ours, peer = median_pair(
        lambda: runs.once("stepped", small)["seconds"],
        lambda: runs.once("jitted", small)["seconds"],
    )
    row("Values of a GPT of width 96", ours, "first jitted call", peer, 1)
    large = runs.once("stepped", "tests.programs.models:gpt(2)")
    row("`gpt(2)`: memory of a run", large["memory"], "`memory`", large["estimate"], 2, "MiB")
    watched = runs.training_step(*measures.COMMAND, "run", "--stop-at-nan")
    plain = runs.training_step(sys.executable, "-u")
    row("`train.py`: a step under `--stop-at-nan`", watched, "under `python`", plain, 1.25)
    before, during, after = runs.keys(target(("unrolled", 200_000)))
    row("`unrolled(200_000)`: key during a run", during, "before it", before, 1.3)
    row("`unrolled(200_000)`: key with values", after, "before the run", before, 1.3)


def nans(_directory):
    for case, limit in (("long_loop()", 4), ("late_nan()", 5)):
        ours, peer = median_pair(
            partial(runs.whole_report, case), partial(runs.whole_process, case)
        )
        row(f"`{case}`: the `nans` report", ours, "running it jitted", peer, limit)
    large = runs.once("stepped", "tests.cases.numerics:all_nans()")
    row(
        "`all_nans()`: memory of a run",
        large["memory"],
        "its estimate",
        large["to fit"],
        1.25,
        "MiB",
    )
    many, few = median_pair(
        lambda: runs.once("stepped", "tests.cases.numerics:many_origins(3000)")["seconds"],
        lambda: runs.once("stepped", "tests.cases.numerics:many_origins(300)")["seconds"],
    )
    row("A run with 3,000 origins", many, "300 origins", few, 12)


def checks(_directory):
    found = runs.once("structure", "tests.programs.models:gpt(96)")
    row("`gpt(96)`: the checks of structure", found["ours"], "its `str`", found["str"], 1 / 2)
    small = "tests.programs.models:gpt(12, 96, 512, 32)"
    ours, peer = median_pair(
        lambda: runs.once("checked", small)["seconds"],
        lambda: runs.once("values", small)["seconds"],
    )
    row("All checks of a GPT of width 96", ours, "its values", peer, 1.5)
    watched = runs.training_step(*measures.COMMAND, "check")
    plain = runs.training_step(sys.executable, "-u")
    row("`train.py`: a later step under `check`", watched, "under `python`", plain, 1.25)


def numerics(_directory):
    small = "tests.programs.models:gpt(12, 96, 512, 32)"
    ours, peer = median_pair(
        partial(runs.command, "diff", small, small, "--values", "--json"),
        partial(runs.command, small, "--values", "--filter", "nan", "--print"),
    )
    row("`diff --values` of a GPT of width 96", ours, "the values of one side", peer, 3)
    for case in (small, "tests.cases.numerics:long_chain()"):
        ours, peer = (runs.once(how, case)["memory"] for how in ("compared", "values"))
        what = f"`{case.partition(':')[2]}`: memory of `diff --values`"
        row(what, ours, "that of one side's values", peer, 2, "MiB")
    ours, peer = median_pair(
        lambda: runs.once("precision", small)["seconds"],
        lambda: runs.once("values", small)["seconds"],
    )
    row("`precision` of a GPT of width 96", ours, "its values", peer, 5)


def compiling(_directory):
    linen = runs.once("compiled", "tests.programs.models:flax_linen()")
    what = f"`flax_linen()`: reading {linen['instructions']:,} instructions"
    row(what, linen["ours"], "XLA's compile", linen["xla"], 1 / 4)
    small, large = (runs.once("compiled", f"tests.programs.models:gpt({n})") for n in (6, 24))
    growth = large["instructions"] / small["instructions"]
    what = f"`gpt(24)`: reading {growth:.1f} times the instructions"
    row(what, large["ours"], "`gpt(6)`", small["ours"], 1.3 * growth)
    in_tree, beside, in_pane = runs.keys_in_hlo("tests/programs/models.py:gpt(18)")
    row("`gpt(18)`: key in the tree, beside the HLO", beside, "without it", in_tree, 1.3)
    row("`gpt(18)`: key in the HLO", in_pane, "stock `Tree`", stock().median, 1 / 4)
    ours, peer = median_pair(
        lambda: 1e6 * runs.call(*measures.COMMAND, "run"), lambda: 1e6 * runs.call(sys.executable)
    )
    row("A trivial call under `run`", ours, "under `python`", peer, 3, "µs")


def gpus(_directory):
    words = target(("gpt", 2)), "--gpu", "h100", "--report", "buffers"
    ours, peer = median_pair(lambda: runs.command(*words), lambda: runs.compile_for_h100()[0])
    row("`gpt(2) --gpu h100 --report buffers`", ours, "a script's one compile", peer, 2.5)
    ours, peer = median_pair(runs.reading_of_h100s, lambda: runs.compile_for_h100()[1])
    row("Reading and linking that HLO", ours, "XLA's compile", peer, 1 / 4)


def opening_files(directory):
    kinds = {
        "jaxpr": (LARGE[1], "printed jaxpr"),
        "hlo": (10, " · HLO"),
        "profile": (200, "idle for"),
    }
    for kind, (size, sign) in kinds.items():
        path, making = files.made(kind, size, directory)
        seconds, peak = sorted(files.opening(path, sign) for _ in range(PAIRS))[PAIRS // 2]
        if kind == "jaxpr":
            row(f"The printed {named(LARGE)}: browsable", seconds, "its `str`", making, 1.5)
        elif kind == "hlo":
            what = f"HLO of {path.read_text().count(' = '):,} instructions: browsable"
            row(what, seconds, "its compile", making, 1 / 2)
        large = files.opening(files.made(kind, 10 * size, directory)[0], sign)
        row(f"Ten times the {kind}: browsable", large[0], "a tenth", seconds, 12)
        row(f"Ten times the {kind}: memory", large[1], "a tenth", peak, 12, "MiB")


def page(directory):
    saved, path = measures.save(target(GPT), f"{directory}/gpt.jaxprz"), Path(directory, "gpt.html")
    path.write_bytes(subprocess.check_output([*measures.COMMAND, saved, "--html"]))
    with chromium() as browser:
        ours, peer = median_pair(
            lambda: measures.page_opening(browser, path), lambda: measures.browsable(saved)
        )
    what = f"{named(GPT)}: opening its page of {path.stat().st_size / 2**20:.1f} MiB"
    row(what, ours, "its snapshot", peer, 2)


PARTS = {
    part.__name__: part
    for part in (
        keys,
        start,
        warm,
        during_work,
        million,
        retraces,
        answers,
        scaling,
        running,
        nans,
        checks,
        numerics,
        compiling,
        gpus,
        opening_files,
        page,
    )
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= PARTS.keys():
        sys.exit(f"The parts are: {' '.join(PARTS)}")
    print("| Measure | jaxpr-tui | Peer | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or PARTS:
            PARTS[name](scratch)
