"""Jobs of two real processes under jax.distributed, on loopback."""

import gzip
import json
import os
import socket
import subprocess
import sys

import pytest

from tests.helpers import CASES, cli_json, line_of, needs, needs_all, recent_jax
from tests.terminal import COMMAND

pytestmark = recent_jax
SCRIPT = CASES / "gpu" / "ranks.py"
LOG = next(n for n, line in enumerate(SCRIPT.read_text().splitlines(), 1) if "jnp.log" in line)


def job(directory, *lines, script=SCRIPT):
    """One command line for both ranks, or one for each. An empty one is plain Python."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    ranks = [
        subprocess.Popen(
            [*COMMAND, *line.split(), script] if line else [sys.executable, script],
            cwd=directory,
            env=os.environ | {"RANK": str(rank), "PORT": port},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank, line in enumerate((lines * 2)[:2])
    ]
    try:
        done = [(*rank.communicate(timeout=200), rank.returncode) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    ours = (it for it, line in zip(done, lines * 2, strict=False) if line)
    assert not any("internal error" in out + err or "Traceback" in err for out, err, _ in ours)
    return done


@needs("values")
def test_all_ranks_stop_at_the_nan_of_one_shard_and_each_keeps_its_file(tmp_path):
    for rank, (_, log, code) in enumerate(job(tmp_path, "run --stop-at-nan -o nan.jaxprz")):
        assert (code, f"{rank} 2 " in log, f"{rank} 3 " in log) == (0, True, False)
    for name in ("nan.jaxprz", "nan.rank1.jaxprz"):
        assert list(map(line_of, cli_json(tmp_path / name, "--report", "nans")["rows"])) == [LOG]


ON_ONE_RANK = """
import gzip
from jax.experimental.multihost_utils import sync_global_devices
log, packed = open(f"log{rank}", "w"), gzip.open(f"log{rank}.gz", "wt")
evaluate = jax.jit(lambda x: jnp.log(x))
jax.jit(lambda x: -x)(1.0)
for n in range(6):
    sync_global_devices(str(n))
    print(n, file=log), print(n, file=packed)
    if rank == STOPPING:
        evaluate(2.5 - n)
    elif n == 3:
        with open("checkpoint", "w") as file:
            for part in "whole":
                time.sleep(PAUSE)
                file.write(part)
"""


@needs("values")
@pytest.mark.parametrize(
    ("stopping", "pause", "lines"),
    [
        (0, 1.6, ["run --stop-at-nan -o nan.jaxprz"]),
        (1, 0, ["run", "run --stop-at-nan -o nan.jaxprz"]),
    ],
)
def test_a_rank_that_stops_alone_costs_the_other_no_file(tmp_path, stopping, pause, lines):
    joining = SCRIPT.read_text().partition("mesh = ")[0]
    (script := tmp_path / "alone.py").write_text(
        f"{joining}STOPPING, PAUSE = {stopping}, {pause}{ON_ONE_RANK}"
    )
    done = job(tmp_path, *lines, script=script)
    assert [code for _, _, code in done] == [0, 0]
    assert f"ended, since rank {stopping} has stopped" in done[1 - stopping][1]
    for rank in range(2):
        assert (tmp_path / f"log{rank}").read_text().split() == list("0123")
        assert gzip.decompress((tmp_path / f"log{rank}.gz").read_bytes()) == b"0\n1\n2\n3\n"
    assert (tmp_path / "checkpoint").read_text() == "whole"
    assert len(cli_json(tmp_path / "nan.jaxprz", "--report", "nans")["rows"]) == 1


def test_a_rank_that_is_called_off_gives_its_launcher_no_reason_to_kill(tmp_path):
    joining = SCRIPT.read_text().partition("mesh = ")[0]
    text = f"{joining}STOPPING, PAUSE = 0, 0{ON_ONE_RANK}".replace("lambda x: jnp.log(x)", "last")
    (script := tmp_path / "alone.py").write_text(f"def last(x): return -x\n{text}")
    stopped, other = job(tmp_path, "run --stop-at last", script=script)
    assert (stopped[2], other[2], "neg" in stopped[0], other[0]) == (0, 0, True, "")
    assert (tmp_path / "log1").read_text() == "0\n"


def test_a_stop_is_refused_before_any_work_if_a_rank_cannot_be_told(tmp_path):
    joining = SCRIPT.read_text().partition("mesh = ")[0]
    (script := tmp_path / "s.py").write_text(f"{joining}open(f'ran{{rank}}', 'w')\njax.devices()")
    (_, log, code), _ = job(tmp_path, "run --stop-at step", "", script=script)
    assert (code, "Start every rank with jaxpr-tui run" in log) == (1, True)
    assert not (tmp_path / "ran0").exists()


@needs_all
def test_check_runs_all_its_checks_across_ranks(tmp_path):
    for out, _, code in job(tmp_path, "check --json"):
        found = json.loads(out)
        assert (code, found["skipped"]) == (3, [])
        assert [(it["check"], line_of(it)) for it in found["findings"]] == [("nan", LOG)]


@needs("timing")
def test_time_makes_the_same_calls_on_each_after_the_scripts_end(tmp_path):
    first, second = (json.loads(out) for out, _, _ in job(tmp_path, "run --report time --json"))
    assert first["calls"] == second["calls"] >= 3
    assert any(row["collective"] == "all-reduce" for row in second["rows"])


@needs("timing", "compiler")
def test_what_one_rank_cannot_do_alone_is_refused_and_the_other_goes_on(tmp_path):
    alone, other = job(tmp_path, "run --report time", "run --report buffers")
    assert (alone[2], other[2]) == (1, 0)
    assert "one of them cannot run it alone" in alone[1]
