"""A spare process gives what a new one would, and the last trace is shown but never used."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from jaxpr_tui.cli import parse
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.loading import last_trace
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.loading.spares import Spares
from jaxpr_tui.protocol.messages import Caught, Finished, Output
from tests.helpers import Driver, as_data, cli, eventually, needs, write

LIBRARY = """
import os, jax
print("imported in", os.getpid())
activate, factor = jax.numpy.tanh, float(os.environ.get("FACTOR", 2))
"""
MODEL = """
import os, sys
{before}
import jax
{between}
import shelf
{after}
def f(x):
    print("traced in", os.getpid())
    return shelf.activate(x) * shelf.factor + jax.numpy.zeros(jax.device_count()).sum() * {scale}
"""


class Project:
    def __init__(self, folder, monkeypatch):
        self.folder, self.site = folder / "own", folder / "site-packages"
        write(self.site, "shelf.py", LIBRARY)
        monkeypatch.setenv("PYTHONPATH", str(self.site), prepend=os.pathsep)
        self.edit()
        self.job = parse(["m.py:f", "f32[3]"], str(self.folder)).job

    def edit(self, before="", between="", after="", scale=1):
        write(self.folder, "m.py", MODEL.format(**locals()))


def trace(job, spares=None):
    """Its program, and what it has printed."""
    with closing(Loader()) as loader:
        if spares:
            loader.use_spares(spares)
        loader.load(job)
        events = list(loader.events(wait=True))
    assert [it.failure for it in events if isinstance(it, Finished)] == [None]
    (program,) = (it.program for it in events if isinstance(it, Caught))
    return as_data(program), "".join(it.text for it in events if isinstance(it, Output))


def warmed(spares, job):
    """The process of a spare, once that has imported the library."""
    spares.prepare(job)
    spare = spares._spare
    eventually(lambda: any(isinstance(it, Output) for it in spare._events))
    return spare.child._process.pid


def edit_library(project):
    write(project.site, "shelf.py", LIBRARY.replace("tanh", "sin"))


XLA_FLAGS = "os.environ['XLA_FLAGS'] = '--xla_force_host_platform_device_count=3'"
EDITS = {
    "the function": (lambda it: it.edit(scale=5), True),
    "XLA_FLAGS": (lambda it: it.edit(before=XLA_FLAGS), False),
    "XLA_FLAGS after the imports": (lambda it: it.edit(after=XLA_FLAGS), True),
    "a JAX_ variable": (lambda it: it.edit(before="os.environ['JAX_ENABLE_X64'] = '1'"), False),
    "a library's variable": (lambda it: it.edit(between="os.environ['FACTOR'] = '7'"), False),
    "a patch": (lambda it: it.edit(between="jax.numpy.tanh = jax.numpy.cos"), False),
    "a library's file": (edit_library, False),
    "a namesake": (lambda it: write(it.folder, "shelf.py", "activate, factor = abs, 3"), False),
}


@pytest.mark.parametrize("name", EDITS)
def test_after_an_edit_a_warm_trace_equals_a_cold_one(name, tmp_path, monkeypatch):
    project, (edit, stays_warm) = Project(tmp_path, monkeypatch), EDITS[name]
    with closing(Spares()) as spares:
        before, _ = trace(project.job, spares)
        process = warmed(spares, project.job)
        edit(project)
        warm, output = trace(project.job, spares)
    assert warm == trace(project.job)[0] != before
    assert (f"traced in {process}" in output) == stays_warm


@pytest.mark.parametrize("change", ["base.Config.factor = 7.0", "base.configure(7.0)"])
def test_a_library_reads_what_was_changed_deep_in_an_earlier_one(change, tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    base = "class Config:\n    factor = 2.0\ndef configure(it):\n    Config.factor = it\n"
    write(project.site, "base.py", base)
    write(project.site, "shelf.py", LIBRARY + "import base\nfactor = base.Config.factor\n")
    project.edit(between="import base")
    with closing(Spares()) as spares:
        before, _ = trace(project.job, spares)
        warmed(spares, project.job)
        project.edit(between=f"import base; {change}")
        warm, _ = trace(project.job, spares)
    assert warm == trace(project.job)[0] != before


@pytest.mark.parametrize(
    ("reading", "change"),
    [
        ("import math; factor = math.e", "import math; math.e = 7.0"),
        ("import numpy; factor = numpy.pi", "import numpy; numpy.pi = 7.0"),
        (
            "import decimal; factor = decimal.getcontext().prec",
            "import decimal; decimal.getcontext().prec = 7",
        ),
    ],
    ids=["a constant", "NumPy", "deep"],
)
def test_a_library_reads_what_was_changed_above_all_imports(reading, change, tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    write(project.site, "shelf.py", LIBRARY + reading)
    with closing(Spares()) as spares:
        before, _ = trace(project.job, spares)
        warmed(spares, project.job)
        project.edit(before=change)
        warm, _ = trace(project.job, spares)
    assert warm == trace(project.job)[0] != before


def test_what_is_imported_after_the_user_has_acted_is_not_imported_ahead(tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    project.edit(after="abs(1); import jax.scipy.stats")
    with closing(Spares()) as spares:
        trace(project.job, spares)
        process = warmed(spares, project.job)
        assert [it.module for it in spares._spare.imports] == ["jax", "shelf"]
        assert f"traced in {process}" in trace(project.job, spares)[1]


@pytest.mark.parametrize("patch", ["math.e = 7.0", "jax.custom_jvp.note = 1"])
def test_a_late_part_of_jax_is_imported_anew_after_a_patch(patch, tmp_path, monkeypatch):
    project, late = Project(tmp_path, monkeypatch), "import jax.scipy.stats"
    project.edit(after=f"import math; {late}")
    with closing(Spares()) as spares:
        trace(project.job, spares)
        process = warmed(spares, project.job)
        assert f"traced in {process}" in trace(project.job, spares)[1]
        process = warmed(spares, project.job)
        project.edit(after=f"import math; {patch}; {late}")
        assert f"traced in {process}" not in trace(project.job, spares)[1]


USUAL_START = """
import dataclasses, pathlib
os.environ["JAX_ENABLE_X64"] = "1"
os.environ.setdefault("FACTOR", str(3))
sys.path.append(str(pathlib.Path(__file__).resolve().parent / "lib"))
assert "jax" not in sys.modules
@dataclasses.dataclass(frozen=True)
class Config:
    width: int = 3
"""


def test_a_variable_that_is_always_set_keeps_it_warm(tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    project.edit(before=USUAL_START)
    with closing(Spares()) as spares:
        cold, _ = trace(project.job, spares)
        process = warmed(spares, project.job)
        warm, output = trace(project.job, spares)
    assert f"traced in {process}" in output
    assert warm == cold
    assert "f64" in str(warm)


def test_a_spare_starts_no_backend(tmp_path, monkeypatch):
    project = Project(tmp_path, monkeypatch)
    starting = (
        "try:\n    jax.devices()\n    print('has a backend')\nexcept BaseException:\n    pass"
    )
    write(project.site, "shelf.py", f"{LIBRARY}\n{starting}")
    with closing(Spares()) as spares:
        cold, output = trace(project.job, spares)
        assert "has a backend" in output
        warmed(spares, project.job)
        eventually(lambda: spares._spare.unfit)
        assert "has a backend" not in str(spares._spare._events)
        spares.prepare(project.job)
        assert "shelf" not in str([it.module for it in spares._spare.imports])
        process = spares._spare.child._process.pid
        warm, output = trace(project.job, spares)
    assert (warm, f"traced in {process}" in output) == (cold, True)


# The last trace

GATED = """
import os, time
while not os.path.exists("go"):
    time.sleep(0.01)
import jax.numpy as jnp
def f(x):
    y = jnp.sin(x)
    return getattr(jnp, open("go").read())(y)
"""


@pytest.fixture
def reopen(tmp_path, monkeypatch):
    """Opens `f`, whose trace waits for the file `go`. It has been opened once already."""
    monkeypatch.delenv(last_trace.SWITCH)
    monkeypatch.setattr(last_trace, "directory", lambda: tmp_path / "cache" / "traces")
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "m.py", GATED)
    controllers = []

    def reopen(*words):
        Path("go").unlink(missing_ok=True)
        controllers.append(controller := Controller(parse(["m.py:f", "f32[3]", *words])))
        controller.use_last_trace()
        controller.start()
        return controller

    first = reopen()
    release(first, "cos")
    first.close()
    yield reopen
    for controller in controllers:
        controller.close()


def release(controller, primitive):
    Path("soon").write_text(primitive)
    os.replace("soon", "go")
    controller.finish()


def remembered(controller):
    eventually(lambda: controller.pump() or controller.session.loaded.program)
    return Driver(controller.session)


@needs("values")
def test_it_is_shown_at_once_and_gives_way_to_the_new_one_before_anything_runs(reopen):
    controller = reopen("--seed", "0")
    driver = remembered(controller).press("j v")
    assert "From last time; tracing again" in driver.lines[0]
    assert driver.shown == ["sin", "cos"]
    release(controller, "tanh")
    assert (driver.shown, "= sin" in driver.row) == (["sin", "tanh"], True)
    assert "last time" not in driver.text and "= diff" not in driver.text
    assert "made-up inputs" in driver.lines[1]
    assert last_trace.directory().stat().st_mode & 0o077 == 0


def test_the_new_one_waits_for_a_prompt_and_a_failure_leaves_no_old_program(reopen):
    controller = reopen()
    driver = remembered(controller).press("/ text:si")
    release(controller, "missing")
    assert driver.session.workspace.prompt.text == "si"
    assert "cos" not in driver.press("escape").shown
    assert "missing" in driver.text


def test_it_is_not_shown_after_a_change(reopen, monkeypatch):
    entry, job = next(last_trace.directory().glob("*.jaxprz")), parse(["m.py:f", "f32[3]"]).job

    def found(job):
        cache = last_trace.LastTrace(job)
        cache.read()
        return cache.take()

    assert found(job._replace(x64=True)) is None
    for variable in ("JAX_ENABLE_X64", last_trace.SWITCH):
        with monkeypatch.context() as patch:
            patch.setenv(variable, "1")
            assert found(job) is None
    whole = entry.read_bytes()
    entry.write_bytes(whole[:100])
    assert found(job) is None
    entry.write_bytes(whole)
    assert found(job)
    write(Path.cwd(), "m.py", GATED.replace("sin", "exp"))
    assert found(job) is None


def test_what_prints_never_uses_it_and_it_is_bounded(reopen, monkeypatch):
    Path("go").write_text("tanh")
    home = {"XDG_CACHE_HOME": str(last_trace.directory().parent.parent)}
    last_trace.directory().parent.rename("jaxpr-tui")
    assert "= tanh" in cli("m.py:f", "f32[3]", cwd=Path.cwd(), env=os.environ | home).stdout
    Path("jaxpr-tui").rename("cache")
    monkeypatch.setattr(last_trace, "MAX_CACHE_ENTRIES", 1)
    (old,) = last_trace.directory().glob("*.jaxprz")
    release(controller := reopen("--x64"), "cos")
    controller.close()
    assert sorted(it.suffix for it in last_trace.directory().iterdir()) == [".jaxprz", ".json"]
    assert not old.exists()
