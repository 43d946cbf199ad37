"""What running a program costs: for its values, for its NaNs, and while a script is watched."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import closing
from importlib.metadata import version
from itertools import pairwise

from benchmarks.measures import KEYS, LONG, ROOT, SIZE, further, scrolling, timed
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli import parse
from jaxpr_tui.cli.batch.sources import Source
from jaxpr_tui.loading.child import plugins_folder
from jaxpr_tui.program import attachments
from jaxpr_tui.protocol.messages import Answer, AnswerProgress
from jaxpr_tui.view.startup import StartupOptions
from tests.terminal import COMMAND, Terminal

TRAIN = "tests/programs/train.py", "--steps", "6"


def once(how, case):
    command = [sys.executable, "-m", "benchmarks.run_once", how, case]
    return json.loads(subprocess.run(command, capture_output=True, cwd=ROOT, check=True).stdout)


def whole_process(case):
    """The seconds of a process that imports JAX and runs it jitted."""
    return timed(once, "jitted", f"tests.cases.numerics:{case}")[0]


def whole_report(case):
    return command(f"tests/cases/numerics.py:{case}", "--report", "nans")


def command(*words):
    """The seconds of the whole of it."""
    return timed(subprocess.run, [*COMMAND, *words], capture_output=True, cwd=ROOT, check=True)[0]


def compile_for_h100():
    """The seconds of a whole process, and those of its compile."""
    plugin = "{}/jax{}-python{}.{}".format(plugins_folder(), version("jaxlib"), *sys.version_info)
    variables = {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
    variables |= {
        "PYTHONPATH": plugin,
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={plugin}/nvidia/cu13",
    }
    words = [sys.executable, "-m", "benchmarks.compile_for_h100"]
    seconds, printed = timed(subprocess.check_output, words, cwd=ROOT, env=os.environ | variables)
    return seconds, float(printed)


def reading_of_h100s():
    """From the tracing process's word that it reads XLA's text, to the three reports."""
    job = parse(["tests/programs/models.py:gpt(2)", "--gpu", "h100"], str(ROOT)).job
    with closing(Source(job, StartupOptions())) as source:
        source.start()
        source.finish()
        source.loader.ask(source.answers(0).ask("hlo"))
        for event in source.loader.events(wait=True):
            if isinstance(event, AnswerProgress):
                start = time.perf_counter()
            elif isinstance(event, Answer):
                records = {"hlo": attachments.unpack(event.attachment)}
        lens = Lens.of(source.recording.programs[0], attachments=records)
        for kind in ("buffers", "collectives", "donation"):
            REPORTS[kind].build(lens)
        return time.perf_counter() - start


def training_step(*command):
    """The median time between two lines of the script, which leaves out the first step."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*command, *TRAIN], cwd=ROOT, text=True, **output) as process:
        times = [time.perf_counter() for line in process.stdout if line.startswith("step ")]
    return statistics.median(later - earlier for earlier, later in pairwise(times))


def keys(name):
    """The median key before `v`, during the run, and with the values shown."""
    with Terminal([*COMMAND, name, "--view", "tree"], *SIZE, ROOT) as terminal:
        terminal.wait_for(" · JAX ", LONG)
        terminal.press("2", "G", "w", patience=5)
        before = scrolling(terminal, quiet=0.04).median
        terminal.press("v")
        terminal.wait_for("Running: ", LONG)
        during = further(terminal, 0.04, KEYS // 4).median  # A fast machine is done in seconds.
        assert "Running: " in terminal.text
        terminal.wait_for("made-up inputs", LONG)
        return before, during, scrolling(terminal, quiet=0.04).median


def call(*command):
    done = subprocess.run(
        [*command, "benchmarks/call_often.py"], capture_output=True, cwd=ROOT, text=True, check=True
    )
    return float((done.stdout + done.stderr).partition("seconds ")[2].split()[0])


def keys_in_hlo(name):
    """The median key in the tree, and in the HLO pane with every instruction shown."""
    with Terminal([*COMMAND, name, "--view", "tree"], *SIZE, ROOT) as terminal:
        terminal.wait_for(" · JAX ", LONG)
        terminal.press("2", "G", "w", patience=5)
        in_tree = scrolling(terminal, quiet=0.04).median
        terminal.press("X")
        terminal.wait_for(" kernels ", LONG)
        beside = scrolling(terminal, quiet=0.04).median
        terminal.press("tab", "E", "9000", "G", patience=5)
        return in_tree, beside, scrolling(terminal, quiet=0.04).median
