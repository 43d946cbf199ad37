"""Single measurements, of the real command in a pseudo-terminal and of its peers."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from jaxpr_tui import features
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.loading import last_trace
from jaxpr_tui.program import snapshot
from jaxpr_tui.render.diff_table import DiffTable
from jaxpr_tui.render.report_table import ReportTable
from tests.terminal import COMMAND, Terminal

features.install()  # So that the reports here are those of the command's menu, row for row.
os.environ[last_trace.SWITCH] = "1"  # Each start is a first one, unless a measure says otherwise.
ROOT = Path(__file__).resolve().parent.parent
SIZE = 160, 50
KEYS = 200
LONG = 1800  # Seconds to wait for a million equations.


class Printing(NamedTuple):
    seconds: float
    str_seconds: float
    peak: float


class Latency(NamedTuple):
    median: float
    p95: float


class Browsing(NamedTuple):
    first_frame: float
    browsable: float
    latency: Latency
    peak: float


def target(model):
    return "tests/programs/models.py:{}({})".format(*model)


def timed(act, *args, **kwargs):
    start = time.perf_counter()
    result = act(*args, **kwargs)
    return time.perf_counter() - start, result


def import_jax():
    return timed(subprocess.run, [sys.executable, "-c", "import jax"], check=True)[0]


def printing(model):
    command = [sys.executable, "-m", "benchmarks.print_jaxpr", *map(str, model)]
    seconds, done = timed(
        subprocess.run,
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        cwd=ROOT,
        check=True,
    )
    figures = json.loads(done.stderr.splitlines()[-1])
    return Printing(seconds, figures["str"], figures["peak"])


def scrolling(terminal, quiet):
    """The cursor starts at the foot of the window, so that each key moves every row."""
    for _ in range(SIZE[1] + 10):
        terminal.press("down", quiet=quiet, patience=5)
    return further(terminal, quiet, KEYS)


def further(terminal, quiet, keys):
    times = [terminal.press("down", quiet=quiet, patience=5) for _ in range(keys)]
    return Latency(statistics.median(times), statistics.quantiles(times, n=20)[-1])


def stock_tree(rows):
    with Terminal([sys.executable, "-m", "benchmarks.stock_tree", rows], *SIZE, ROOT) as terminal:
        terminal.wait_for("ready", LONG)
        terminal.settle(3.0, 60)
        return scrolling(terminal, quiet=0.12)


def memory(terminal, field):
    status = Path(f"/proc/{terminal.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def browsable(name, sign=" · JAX "):
    with Terminal([*COMMAND, name], *SIZE, ROOT) as terminal:
        return terminal.wait_for(sign, LONG) - terminal.started


def browsing(name):
    with Terminal([*COMMAND, name], *SIZE, ROOT) as terminal:
        first_frame = terminal.wait_for("q quit") - terminal.started
        browsable = terminal.wait_for(" · JAX ", LONG) - terminal.started
        terminal.press("E", "2", "G", "w", quiet=1.0, patience=60)
        assert "● defined" in terminal.text
        latency = scrolling(terminal, quiet=0.04)
        peak = memory(terminal, "VmHWM")
        terminal.press("q")
        terminal.exit_code()
        return Browsing(first_frame, browsable, latency, peak)


def save(name, path):
    subprocess.run([*COMMAND, name, "-o", path], cwd=ROOT, check=True)
    return path


def page_opening(browser, path):
    """From the request to a painted tree, in a new tab of a browser that is running."""
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_function("document.querySelector('[role=treeitem]')", polling="raf")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def conversion(lines):
    command = [sys.executable, "-m", "benchmarks.convert_lines", str(lines)]
    return float(subprocess.run(command, capture_output=True, cwd=ROOT, check=True).stdout)


def report(path, kind):
    lens = Lens.of(snapshot.read(path).programs[0])
    return timed(ReportTable.build, kind, lens)[0]


def slowest_report(path):
    return max((report(path, kind), kind) for kind in REPORTS if not REPORTS[kind].needs)


def diff(old_path, new_path):
    old, new = (snapshot.read(path).programs[0] for path in (old_path, new_path))
    return timed(lambda: DiffTable("", Lens.of(old), Lens.of(new)))[0]


def live_change(demo, function, transforms):
    """A cold start of a demo, and the wait for a new view after `x`."""
    with Terminal([*COMMAND, "demo", demo], *SIZE, ROOT) as terminal:
        cold = terminal.wait_for(" · JAX ") - terminal.started
        time.sleep(20)  # The speaker talks, and the other slides are traced.
        terminal.press("x", transforms)
        start = time.perf_counter()
        terminal.send("enter")
        return cold, terminal.wait_for(f".py:{function} -t {transforms}") - start
