"""Work on a whole program runs in threads, and the keys go on."""

import gc
import os
import platform
import random
import subprocess
import sys
import threading
import weakref
from contextlib import contextmanager

import jax
import jax.numpy as jnp
import pytest

from jaxpr_tui.analysis import chunks
from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.program import cancelling
from jaxpr_tui.program.cancelling import Cancellable, Cancelled
from jaxpr_tui.protocol.messages import Caught, Finished, TraceProgress
from jaxpr_tui.render.detail import Detail
from jaxpr_tui.render.outline import Outline
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.ui.tuning import PythonTuning
from jaxpr_tui.view import tasks
from jaxpr_tui.view.input import keyboard
from jaxpr_tui.view.input.commands import bindings
from jaxpr_tui.view.tree import explorer
from tests.helpers import ROOT, Driver, eventually, f32, traced
from tests.random_programs import WIDTH, random_function


def chain(length):
    def f(x):
        for _ in range(length):
            x = jnp.sin(x) * 2
        return x

    return traced(f, f32(3), lowered=True)


def threaded(*programs):
    driver = Driver.of(*programs)
    driver.session.tasks.use_threads(lambda: None)
    return driver


def settled(driver):
    eventually(lambda: driver.session.advance() or not driver.session.tasks.tags)
    return driver


def retrace(driver, program):
    driver.session.retrace(driver.session.loaded.job, fresh=True)
    for event in (Caught(program), Finished()):
        driver.session.receive(event)
    return driver


@contextmanager
def held_up(owner, name):
    """That function waits until the block ends. The block gets an event for its being cancelled."""
    original, gate, was_cancelled = getattr(owner, name), threading.Event(), threading.Event()

    def waiting(*args, **kwargs):
        assert threading.current_thread() is not threading.main_thread()
        try:
            while not gate.wait(0.005):
                cancelling.check()
        except BaseException:
            was_cancelled.set()
            raise
        return original(*args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, waiting)
        try:
            yield was_cancelled
        finally:
            gate.set()


WORK = {
    "search": (explorer, "search", "/ text:mul enter", "Searching…"),
    "filter": (explorer, "search", "f text:mul enter", "Filtering…"),
    "slice": (Dependencies, "backward", "s", "Slicing…"),
    "regrouping": (Outline, "__init__", "m", "Grouping…"),
    "report": (ReportTable, "__init__", "report:memory", "Working out the memory report…"),
    "diff": (Diff, "__init__", "=", "Comparing…"),
}


@pytest.fixture(params=WORK)
def work(request):
    return WORK[request.param]


@pytest.fixture
def driver():
    return settled(settled(retrace(threaded(chain(20)), chain(21))).press("10G"))


def test_it_shows_progress_and_ends_as_it_would_have_at_once(driver, work):
    owner, name, keys, label = work
    with held_up(owner, name):
        assert label in driver.press(keys).text
        assert "Esc cancel" in driver.lines[-1]
        keyboard.press(driver.session, "5")
        assert driver.lines[-1].endswith(" 5")
        driver.press("escape")  # It drops the count, and no more.
    at_once = retrace(Driver.of(chain(20)), chain(21)).press("10G").press(keys)
    assert settled(driver).lines == at_once.lines


def test_esc_stops_it_and_leaves_the_screen_as_it_was(driver, work):
    owner, name, keys, _ = work
    before = driver.lines
    with held_up(owner, name) as was_cancelled:
        assert "Cancelled." in driver.press(f"{keys} escape").text
        assert was_cancelled.wait(30)
    assert settled(settled(driver.press("j")).press("k")).lines == before


def test_a_move_acts_at_once_and_again_on_the_result(driver):
    with held_up(explorer, "search"):
        assert driver.press("f text:mul enter j j").explorer.equation == 12
    assert settled(driver).explorer.equation == 15


def test_the_last_view_takes_the_keys_until_a_retrace_is_indexed(driver):
    with held_up(Flat, "build_indexes"):
        assert "42 equations" in retrace(driver, chain(30)).text
        assert driver.press("j j").explorer.equation == 12
    assert "60 equations" in settled(driver).text
    assert driver.explorer.equation == 12


def test_esc_keeps_the_last_view_in_place_of_a_retrace(driver):
    with held_up(Flat, "build_indexes"):
        retrace(driver, chain(30)).press("escape")
    assert "42 equations" in settled(driver).text
    assert driver.session.loaded.loading is None


def test_a_trace_under_way_shows_its_equations_and_its_line(driver):
    driver.session.retrace(driver.session.loaded.job, fresh=True)
    driver.session.receive(TraceProgress(12_345, "model.py:7"))
    assert "Tracing: 12,345 equations so far, at model.py:7" in driver.text
    driver.session.receive(TraceProgress())
    assert "Tracing:" not in driver.text


@pytest.mark.parametrize(
    "keys", ["w s", "c tab j", "L tab w", "report:memory", "= n", "/ text:sin enter"]
)
def test_a_retrace_frees_the_old_view_without_the_collector(keys):
    programs = [chain(length) for length in (5, 6, 7)]
    gc.disable()
    try:
        driver = retrace(Driver.of(programs[0]), programs[1]).press(f"4G {keys}")
        old = weakref.ref(driver.explorer.flat)
        retrace(driver, programs[2]).draw()
        assert old() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", range(6))
def test_random_keys_that_never_wait_for_their_work(seed, monkeypatch):
    monkeypatch.setattr(tasks, "BLINK", 0)
    choose, arguments = random.Random(seed), [f32()] * WIDTH
    programs = [traced(random_function(seed + n), *arguments, lowered=True) for n in range(3)]
    driver = threaded(*programs[:2])
    keys = [key for key in bindings() if key not in ("r", "x", "a")] + ["enter", "tab", "w"] * 4
    for _ in range(800):
        keyboard.press(driver.session, choose.choice(keys))
        if choose.random() < 0.02:
            retrace(driver, choose.choice(programs))
        driver.draw()
    assert not settled(driver).session.loaded.loading


def test_a_long_plot_leads_to_the_peak_of_its_report():
    def f(x):
        for step in range(700):
            x = jnp.outer(x, x).sum(0) if step == 450 else jnp.sin(x)
        return x

    program = traced(f, f32(30))
    peak = REPORTS["memory"].build(Lens.of(program)).fields["peak_equation"]
    assert peak > 450
    assert Driver.of(program).press("report:memory enter").explorer.equation == peak


def test_the_detail_pane_makes_only_the_lines_that_it_shows(monkeypatch):
    driver = Driver.of(traced(lambda x: [jax.lax.neg(x) for _ in range(3000)][-1], f32()))
    assert " 2999 " in driver.press("0G b tab G").text
    made, entry = [], Detail.entry
    monkeypatch.setattr(Detail, "entry", lambda self, at: made.append(at) or entry(self, at))
    keyboard.press(driver.session, "k")
    driver.draw()
    assert 0 < len(made) < 3 * driver.size[1]


def test_paced_lets_another_thread_in_and_ends_there_if_it_is_cancelled():
    elements, taken = range(3 * chunks.CHUNK), []
    assert list(chunks.paced(elements)) == list(elements)

    def work():
        for element in chunks.paced(elements):
            taken.append(element)
            job.cancel()

    job = Cancellable(work)
    with pytest.raises(Cancelled):
        job.run()
    assert len(taken) == chunks.CHUNK


def test_no_full_collection_runs_during_work_and_what_it_leaves_is_frozen():
    usual, generations = (gc.get_threshold(), sys.getswitchinterval()), []
    tuning = PythonTuning()
    gc.collect()
    gc.freeze()  # A full collection waits for a share of what has survived the last.
    gc.collect()
    gc.callbacks.append(lambda _, about: generations.append(about["generation"]))
    try:
        tuning.follow(is_busy=True)
        assert sys.getswitchinterval() < usual[1]
        made = [[] for _ in range(600_000)]
        assert set(generations) == {0, 1}
        frozen = gc.get_freeze_count()
        tuning.follow(is_busy=False)
        assert gc.get_freeze_count() >= frozen + len(made)
    finally:
        gc.callbacks.pop()
        tuning.follow(is_busy=False)
        gc.unfreeze()
    assert (gc.get_threshold(), sys.getswitchinterval()) == usual


ARENAS = """
import ctypes, sys, threading
from jaxpr_tui.ui.tuning import share_one_heap
if sys.argv[1] == "shared":
    share_one_heap()
thread = threading.Thread(target=lambda: bytearray(10_000))
thread.start(), thread.join()
ctypes.CDLL(None).malloc_stats()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has such heaps")
@pytest.mark.parametrize(("how", "heaps"), [("shared", 1), ("as usual", 2)])
def test_threads_share_one_heap(how, heaps):
    environment = {name: it for name, it in os.environ.items() if name != "MALLOC_ARENA_MAX"}
    command = [sys.executable, "-c", ARENAS, how]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.stderr.count("Arena") == heaps
