"""Ways to get a program, a session or a finished command."""

import inspect
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

from jaxpr_tui import features
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.cli import parse
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.output import as_json, as_text, sections
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.protocol.answers import Answers, OneProgram
from jaxpr_tui.protocol.job import File, Job, Target
from jaxpr_tui.protocol.messages import Caught, Finished, RunOptions
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import plain, width_of
from jaxpr_tui.tracing.convert.converter import convert
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.serving.questions import Questions
from jaxpr_tui.tracing.serving.server import Server
from jaxpr_tui.tracing.target import trace
from jaxpr_tui.view.input import keyboard, keys, mouse
from jaxpr_tui.view.layout.screen import Screen
from jaxpr_tui.view.loaded import LoadedPrograms
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.startup import StartupOptions
from tests.terminal import COMMAND

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "tests" / "programs"
JOB, SNAPSHOT_JOB = Job(Target("model.py:f")), Job(File("saved.jaxprz"))
CASES = ROOT / "tests" / "cases"
JAX = tuple(map(int, jax.__version__.split(".")[:2]))
features.install()
_WITH_LIMIT = (
    "import os, resource, sys; _, name, bound, *command = sys.argv; "
    "resource.setrlimit(getattr(resource, name), (int(bound),) * 2); os.execv(command[0], command)"
)
recent_jax = pytest.mark.skipif(JAX < (0, 10), reason="needs the libraries of a recent JAX")

needs_refs = pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="needs Refs")
newest_jax = pytest.mark.skipif(JAX < (0, 12), reason="uses what JAX 0.12 has")


def needs(*names):
    """Marks a test that cannot run if one of these features has been taken off the list."""
    return pytest.mark.skipif(not set(names) <= set(features.NAMES), reason="needs a feature")


needs_all = needs("checks", "values", "numerics", "compiler", "timing")


def needs_nnx():
    """Flax reads private names of JAX, so that a new JAX can break it until its next release."""
    return pytest.importorskip("flax.nnx", exc_type=ImportError)


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def traced(function, *args, lowered=False, **kwargs):
    trace = kept(function, *args, **kwargs)
    can_lower = "compiler" in features.NAMES
    return answered(trace, "stablehlo") if lowered and can_lower else trace.program


def kept(function, *args, **kwargs):
    recorder = Recorder()
    subject = trace.already_traced(function) or trace.trace(function, args, kwargs, recorder)
    program, bodies = convert(subject, recorder)
    return KeptTrace(program, subject, bodies, True, recorder.rule_calls.within(bodies))


def ran(function, *args, kind="values", seed=None, **request):
    """A lens on the program, with its values or another answer."""
    program = answered(kept(function, *args), kind, RunOptions(seed), **request)
    if error := program.attachments[0].error:
        raise user_error(error)
    return Lens.of(program, attachments=attachments.records(program))


def nan_report(function, *args):
    return json.loads(as_json.report("nans", ran(function, *args, checks_compiled=True)))


@contextmanager
def served(function, *args, size=(120, 36), options=()):
    """A session whose tracing process is a thread of this one, as under `explore`."""
    (requests, our_requests), (our_events, events) = os.pipe(), os.pipe()
    with os.fdopen(requests, "rb") as reader, os.fdopen(events, "wb") as writer:
        server, parsed = Server(reader, writer), parse(["m.py:f", *options])
        server.offer(parsed.job, kept(function, *args))
        thread = threading.Thread(target=server.serve, daemon=True)
        thread.start()
        controller = Controller(parsed, caller=Loader((our_requests, our_events)))
        try:
            controller.start()
            controller.finish()
            yield Driver(controller.session, size, controller)
        finally:
            controller.close()
            thread.join(30)


def answered(kept, kind, options=None, **request):
    """The program, with the answer to a question attached."""

    def exchange(question):
        events = []
        questions = Questions(events.append)
        questions.start(question, kept)
        questions.wait()
        return events

    answers = Answers(OneProgram(JOB, kept.program), options or RunOptions(), lambda kind: "")
    answers.change_request(kind, **request)
    return attachments.attached(kept.program, answers.fetch(kind, exchange))


def stablehlo_of(program):
    return attachments.records(program)["stablehlo"]


def as_data(program, dce=False):
    return json.loads("".join(as_json.programs([Lens.of(program, dce)])))["programs"][0]


def report(kind, function, *args, dce=False):
    return json.loads(as_json.report(kind, Lens.of(traced(function, *args), dce)))


def line_of(row):
    return int(row["source"].rpartition(":")[2])


def marked_line(function, mark="# here"):
    lines, first = inspect.getsourcelines(function)
    return first + next(number for number, line in enumerate(lines) if mark in line)


def report_text(kind, lens):
    return "\n".join(as_text.section(sections.report(ReportTable.build(kind, lens, True))))


def equations(body):
    """Of a body in JSON, nested ones too."""
    for equation in body["equations"]:
        yield equation
        for inner in equation["bodies"]:
            yield from equations(inner)


def primitives(body):
    return [equation["primitive"] for equation in equations(body)]


def write(directory, name, text):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def blocks(page, language, fence="```"):
    """The code of a page of the manual."""
    pattern = rf"^{fence}{language}\n(.*?)^{fence}$"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def cli(*words, cwd=ROOT, code=0, limit=None, **options):
    """`limit` is the name of a resource, and its bound."""
    prefix = [sys.executable, "-c", _WITH_LIMIT, *map(str, limit)] if limit else []
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, words)],
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert code in (done.returncode, None), f"{words} gave {done.returncode}\n{done.stderr}"
    assert "internal error" not in done.stderr
    assert "Traceback" not in done.stderr
    return done


def started(directory, *words):
    # A test run in the background would pass on that it ignores interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    (directory / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(directory / "tmp")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *words], cwd=directory, env=environment, **pipes)


def python(*words, cwd=ROOT, devices=1):
    """What a script prints without us."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def cli_json(*words, **options):
    return json.loads(cli(*words, "--json", **options).stdout)


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Driver:
    """Presses keys on a session, and reads its screen."""

    def __init__(self, session, size=(120, 36), controller=None):
        self.session, self.size, self.controller = session, size, controller
        self.screen = Screen()
        self.draw()

    @classmethod
    def of(cls, *programs, size=(120, 36), job=None, **opening):
        session = Session(LoadedPrograms(job or JOB), StartupOptions(**opening))
        for event in (*map(Caught, programs), Finished()):
            session.receive(event)
        return cls(session, size)

    def draw(self):
        self.frame = self.screen.show(self.session, *self.size)
        lines = self.frame.lines
        assert [width_of(line) for line in lines] == [self.size[0]] * self.size[1]
        return lines

    def press(self, text):
        for key in keys.parse(text):
            keyboard.press(self.session, key)
            if self.controller:
                self.controller.finish()
            self.draw()
        return self

    def show_report(self, kind):
        with self.session.transaction():
            self.session.show_report(kind)
        return self

    def click(self, text, offset=0):
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        return self.click_at(line.index(text) + offset, y)

    def wheel(self, x, y, by):
        mouse.scroll(self.session, self.frame, x, y, by)
        self.draw()
        return self

    def click_at(self, x, y):
        mouse.click(self.session, self.frame, x, y)
        self.draw()
        return self

    @property
    def explorer(self):
        return self.session.explorer

    @property
    def lines(self):
        return [plain(line) for line in self.draw()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def row(self):
        """What the cursor's row says."""
        explorer = self.explorer
        if explorer.item is None:
            return explorer.outline.folds[explorer.tree.row].label
        return plain(explorer.notation.item(explorer.item))

    @property
    def selected(self):
        return self.explorer.flat.name(self.explorer.selection.value)

    @property
    def shown(self):
        lens = self.explorer.lens
        return [lens.operation(equation).primitive for equation in lens.equations()]
