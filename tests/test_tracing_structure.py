"""What tracing promises about its cost, its data, its progress and its use of JAX's internals."""

import dis
import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from unittest import mock

import jax
import numpy as np
import pytest

from jaxpr_tui.program import sharding_syntax, snapshot
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Mesh, Recording, Sharding
from jaxpr_tui.protocol import messages
from jaxpr_tui.protocol.job import Script, Target
from jaxpr_tui.protocol.messages import Finished, Job, Prepare, TraceProgress
from jaxpr_tui.tracing.jax_compat import hooks, tracebacks
from jaxpr_tui.tracing.jax_compat.avals import describe_sharding
from jaxpr_tui.tracing.python.progress import TraceSampler
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.scripts.catching import Catcher
from jaxpr_tui.tracing.target import trace
from tests.helpers import ROOT, cli, eventually, f32, traced, write

P = jax.sharding.PartitionSpec


@pytest.fixture
def no_losses(monkeypatch):
    """A notice stays for the rest of the process, and must not reach another test."""
    monkeypatch.setattr(hooks, "_lost", {})


# Cost


def test_positions_are_those_that_jax_gives():
    code, positions = trace.trace.__code__, tracebacks.Positions()
    for offset in [-1, *(instruction.offset for instruction in dis.get_instructions(code))]:
        assert positions.of(code, offset) == tracebacks.position_from_jax(code, offset)


def test_without_jaxs_positions_python_3_10_gets_a_notice(monkeypatch, no_losses):
    moved = hooks.HOOKS["position"]._replace(attribute="moved")
    monkeypatch.setitem(hooks.HOOKS, "position", moved)
    assert traced(lambda x: -x, f32(3)).frames
    assert not hooks.notices()
    code_without_positions = object()
    assert tracebacks.Positions().of(code_without_positions, 0) is None
    assert moved.loss in hooks.notices()[0]


def test_literals_that_are_equal_stay_apart():
    program = traced(lambda x: (x + 0.0, x + -0.0, x + 0.0), f32(3))
    assert [literal.text for literal in program.literals] == ["0.0", "-0.0"]


def test_a_targets_garbage_is_collected_and_a_script_keeps_the_defaults(tmp_path):
    text = """
        import gc, weakref
        import jax
        print("thresholds", gc.get_threshold())
        class Cycle:
            def __init__(self):
                self.cycle = self
        def f(x):
            garbage = weakref.ref(Cycle())
            kept = [[] for _ in range(300_000)]
            print("collected", garbage() is None)
            return x
    """
    write(tmp_path, "m.py", text)
    assert "collected True" in cli("m:f", cwd=tmp_path).stderr
    plain = subprocess.check_output([sys.executable, "m.py"], cwd=tmp_path, text=True)
    assert plain in cli("run", "--json", "m.py", cwd=tmp_path, code=1).stderr


# Shardings


def abstract_mesh(*names):
    kinds = jax.sharding.AxisType
    types = tuple(kinds.Auto if name == "it's" else kinds.Explicit for name in names)
    return jax.sharding.AbstractMesh((2,) * len(names), names, axis_types=types)


def real_mesh(name):
    return jax.sharding.Mesh(np.array(jax.devices()[:1]), (name,))


@pytest.mark.parametrize(
    "spec",
    [
        P(),
        P("a"),
        P(None, ("b", "a")),
        P(P.UNCONSTRAINED, "it's"),
        P(unreduced={"a"}),
        P("b", reduced={"a"}),
        P("it's", None, unreduced={"a"}, reduced={"b"}),
    ],
    ids=str,
)
def test_a_sharding_reads_as_jax_prints_it_and_can_be_read_back(spec):
    sharding = describe_sharding(jax.NamedSharding(abstract_mesh("a", "b", "it's"), spec))
    printed = repr(spec).replace("PartitionSpec", "P").replace(",)", ")")
    assert sharding.text == f"{printed} on mesh(a=2, b=2, it's=2)"
    assert sharding.mesh.axes == (("a", 2), ("b", 2), ("it's", 2))
    assert not sharding.verbatim_spec
    without_axis_types = sharding._replace(mesh=Mesh(sharding.mesh.axes))
    assert sharding_syntax.parse(sharding.text) == without_axis_types


def test_an_axis_that_is_not_named_by_a_string():
    sharding = describe_sharding(jax.NamedSharding(abstract_mesh(7), P(7)))
    assert (sharding.text, sharding.spec) == ("P(7) on mesh(7=2)", (("7",),))
    assert sharding_syntax.parse(sharding.text).text == sharding.text


@pytest.mark.parametrize(
    "text",
    ["‹unknown: KeyError›", "P('x') on mesh(d=2)", "P(() on mesh(d=2)", "P() on mesh(d)", "in"],
)
def test_a_text_that_cannot_be_read_is_still_shown(text):
    assert sharding_syntax.parse(text).text == text


def test_the_name_of_an_axis_puts_nothing_on_the_host():
    rows = jax.NamedSharding(real_mesh("per_host"), P("per_host"))
    program = traced(jax.jit(lambda x: -x, in_shardings=rows), f32(4))
    assert program.input_placements == (Sharding(Mesh((("per_host", 1),)), (("per_host",),)),)
    assert not any(aval.on_host for aval in program.avals)


def sharded_program():
    rows = jax.NamedSharding(real_mesh("d"), P("d"))
    step = jax.jit(lambda x, y: x + y, in_shardings=(rows, None), donate_argnums=(0, 1))
    program = traced(step, f32(4), f32(4))
    placed = program.avals[0]._replace(placement=program.input_placements[0])
    return program._replace(avals=(placed, *program.avals[1:]))


def test_a_file_with_only_the_texts_gains_its_placements(tmp_path):
    program, path = sharded_program(), str(tmp_path / "old.jaxprz")
    text = "P('d') on mesh(d=1)"
    avals = program.avals[0]._replace(placement=None, sharding=text), *program.avals[1:]
    notes = f"donated · {text}", "donated"
    old = program._replace(avals=avals, input_placements=(), input_notes=notes)
    snapshot.write(path, Recording((old,)))
    (read,) = snapshot.read(path).programs
    assert (read.avals, read.input_placements) == (program.avals, program.input_placements)


@pytest.mark.parametrize(
    "placements",
    [(None,), (Sharding(Mesh((("d", -1),))), None), (Sharding(spec=(("d",),)), None)],
)
def test_placements_that_make_no_sense_are_refused(tmp_path, placements):
    path = str(tmp_path / "bad.jaxprz")
    snapshot.write(path, Recording((sharded_program()._replace(input_placements=placements),)))
    with pytest.raises(UserError, match="damaged"):
        snapshot.read(path)


# Progress

SLOW = """
    import os, threading, jax
    from jax import lax
    def inner(x):
        x = lax.neg(x)
        while not os.path.exists("go"): pass
        assert len(threading.enumerate()) == 1
        return x
    def f(x):
        finished = jax.jit(lambda x: lax.sin(lax.sin(lax.sin(x))))(x)
        return jax.jit(inner)(lax.cos(finished))
    if __name__ == "__main__":
        jax.jit(f)(1.0)
"""


@contextmanager
def child_events(request, directory):
    """What a tracing process sends about one request."""
    serve = (
        "import sys; from jaxpr_tui.tracing.serving.server import Server;"
        "Server(sys.stdin.buffer, sys.stdout.buffer).main()"
    )
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": directory}
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-c", serve], env=environment, **options) as child:
        deadline = threading.Timer(120, child.kill)
        deadline.start()
        try:
            messages.send(child.stdin, request)
            child.stdin.close()
            yield iter(lambda: messages.receive(child.stdout), None)
        finally:
            deadline.cancel()
            child.kill()


@pytest.mark.parametrize("job", [Job(Target("m:f")), Job(Script("m.py"))], ids=["target", "run"])
def test_a_trace_in_an_endless_loop_tells_its_equations_and_its_line(tmp_path, job):
    write(tmp_path, "m.py", SLOW)
    with child_events(job, tmp_path) as events:
        # The finished jit is one equation, the cosine another, and the open body holds the third.
        assert TraceProgress(3, "m.py:5") in events
        (tmp_path / "go").touch()
        rest = list(events)
    reports = [event for event in rest if isinstance(event, TraceProgress)]
    assert reports.index(TraceProgress()) == len(reports) - 1
    assert rest[-1] == Finished()


def test_a_quiet_trace_reports_nothing(tmp_path):
    write(tmp_path, "m.py", "import time\nf = lambda x: time.sleep(0.6)")
    with child_events(Prepare(Job(Target("m:f"))), tmp_path) as events:
        assert TraceProgress not in set(map(type, events))


def test_a_quick_trace_reports_nothing_and_leaves_no_thread(monkeypatch):
    monkeypatch.setattr("jaxpr_tui.tracing.python.progress._INTERVAL", 600)
    sent, threads = [], set(sys._current_frames())
    with TraceSampler(sent.append, len).reporting():
        pass
    eventually(lambda: set(sys._current_frames()) <= threads)
    assert sent == []


def test_a_fault_in_reporting_reaches_nobody(capfd):
    send = mock.Mock(side_effect=OSError)
    with TraceSampler(send, len).reporting():
        eventually(lambda: send.called)
    assert capfd.readouterr() == ("", "")


def test_a_stopped_catcher_observes_nothing_in_any_thread():
    listener, may_go_on = mock.Mock(), threading.Event()
    catcher = Catcher(Recorder(), listener, None)

    def waits(x):
        may_go_on.wait(60)
        return -x

    with catcher.catching():
        under_way = threading.Thread(target=jax.jit(waits).trace, args=(f32(3),))
        under_way.start()
        eventually(lambda: listener.on_progress.called)
        catcher.stop()
        listener.on_progress.assert_called_with(TraceProgress())
        listener.reset_mock()
        jax.jit(lambda x: time.sleep(0.4)).trace(f32(3))
        may_go_on.set()
        under_way.join()
    assert listener.mock_calls == []
