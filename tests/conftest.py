import os
import shlex
import shutil

import pytest
from hypothesis import HealthCheck, settings

from jaxpr_tui import features
from jaxpr_tui.cli import parse
from jaxpr_tui.control.controller import Controller
from jaxpr_tui.loading import last_trace
from jaxpr_tui.loading.loader import Loader
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.protocol.messages import Caught, Finished
from tests.helpers import CASES, ROOT, Driver, cli

collect_ignore = [
    str(folder)
    for folder in (ROOT / "tests" / "features").iterdir()
    if folder.name not in features.NAMES
]
os.environ[last_trace.SWITCH] = "1"  # Only its own tests use the cache, in a folder of theirs.
_PATIENT = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=150, derandomize=True, **_PATIENT)
settings.register_profile("thorough", max_examples=5_000, **_PATIENT)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def load():
    """The program of a command line. One tracing process serves each directory."""
    loaders = {}

    def load(*words, cwd=ROOT):
        job = parse(words, str(cwd)).job
        loader = loaders.setdefault((cwd, job.x64, job.devices), Loader())
        loader.load(job)
        events = list(loader.events(wait=True))
        if failure := next(event.failure for event in events if isinstance(event, Finished)):
            raise UserError(failure)
        return next(event.program for event in events if isinstance(event, Caught))

    yield load
    for loader in loaders.values():
        loader.close()


@pytest.fixture
def launch():
    """A session with a real tracing process, and no terminal."""
    controllers = []

    def launch(*words, cwd=ROOT, size=(120, 36)):
        controller = Controller(parse(words, str(cwd)))
        controllers.append(controller)
        controller.start()
        controller.finish()
        return Driver(controller.session, size, controller)

    yield launch
    for controller in controllers:
        controller.close()


@pytest.fixture
def in_copy_of(tmp_path, monkeypatch):
    """Works in a copy of a folder of cases, since some write files. It gives the command."""

    def in_copy_of(section):
        shutil.copytree(CASES / section, tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        return lambda line, **options: cli(*shlex.split(line), **{"cwd": tmp_path, **options})

    return in_copy_of
