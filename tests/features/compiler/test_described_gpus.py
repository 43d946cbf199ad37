"""--gpu, against XLA's real compiler for an H100. It needs the CUDA plugin, and no GPU."""

import json
import math
import os
import re
import subprocess
import sys
from collections import Counter
from importlib.util import find_spec

import jax
import jaxlib
import pytest

import jaxpr_tui
from jaxpr_tui.loading.child import plugins_folder
from jaxpr_tui.program.gpus import GPUS, PLUGINS_VARIABLE
from jaxpr_tui.tracing.jax_compat import hooks
from tests import manual
from tests.features.compiler import test_dumps
from tests.helpers import CASES, ROOT, cli, cli_json, f32, line_of, needs, write

PLUGIN = "{}/jax{}-python{}.{}".format(plugins_folder(), jaxlib.__version__, *sys.version_info)
# Whoever names a folder expects these tests to run.
if not (os.getenv(PLUGINS_VARIABLE) or os.path.isdir(PLUGIN) or find_spec("jax_cuda13_plugin")):
    pytest.skip("--gpu needs the CUDA plugin: see docs/gpus.md", allow_module_level=True)

STEPS = CASES / "gpu" / "steps.py"
EIGHT = "--gpu", "h100", "--devices", 8
MIB = 1 << 20


def case(name):
    return f"{STEPS}:{name}()"


def line_with(text):
    return next(n for n, line in enumerate(STEPS.read_text().splitlines(), 1) if text in line)


def sent_in(dump):
    """By kind. In these cases a collective outside the entry and its wrappers is in a scan of 6."""
    bodies = set(re.findall(r"body=%([\w.-]+)", dump))
    blocks = dict(re.findall(r"^(?:ENTRY )?%([\w.-]+) \(.*?\{\n(.*?)^\}", dump, re.S | re.M))
    looped = bodies | {
        it for name in bodies for it in re.findall(r"calls=%([\w.-]+)", blocks[name])
    }
    kinds, sent = "all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute", Counter()
    for name, block in blocks.items():
        for shape, kind in re.findall(rf" = (.*?) ({kinds})(?:-done)?\(", block):
            for bits, sizes in re.findall(r"f(\d+)\[([\d,]*)\]", shape):
                elements = math.prod(map(int, re.findall(r"\d+", sizes)))
                sent[kind] += elements * int(bits) // 8 * (6 if name in looped else 1)
    return sent


@pytest.mark.parametrize("name", ["data_parallel", "tensor_parallel", "fsdp", "scanned", "by_hand"])
def test_totals_are_xlas_own_and_collectives_those_of_its_dump(name, tmp_path):
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "8", "PYTHONPATH": PLUGIN}
    variables["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    variables["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={PLUGIN}/nvidia/cu13"
    command = [sys.executable, "-m", "tests.features.compiler.on_eight_h100s", name, tmp_path]
    totals = json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | variables))
    cli(case(name), *EIGHT, "--hlo", "-o", saved := tmp_path / "s.jaxprz")
    buffers, sent = (cli_json(saved, "--report", kind) for kind in ("buffers", "collectives"))

    assert [buffers["other_total"], buffers["total"]] == sorted(totals.values())
    assert (buffers["device"], buffers["fits"]) == ("NVIDIA H100 80GB HBM3", True)
    assert buffers["capacity"] == 84_942_979_072 * 3 // 4
    temporaries = [row for row in buffers["rows"] if row["role"] == "temporary"]
    placed = sum(row["bytes"] for row in temporaries if row["source"])
    assert 0.95 * buffers["temporaries"] <= placed <= buffers["temporaries"]
    folder = tmp_path / max(totals, key=totals.get)
    (dump,) = folder.glob("*jit_*gpu_after_optimizations.txt")
    by_kind = Counter()
    for row in sent["rows"]:
        by_kind[row["kind"]] += row["bytes"]
        assert row["source"] and row["axes"]
    assert by_kind == sent_in(dump.read_text()) != {}
    assert all(row["inserted"] == (name != "by_hand") for row in sent["rows"])

    of_dump = cli_json(folder, "--report", "buffers")
    assert (of_dump["total"], of_dump["bytes_from"]) == (buffers["total"], "xla")
    assert test_dumps.by_kind(cli_json(folder, "--report", "collectives")) == test_dumps.by_kind(
        sent
    )


def test_a_guard_judges_by_the_larger_choice_and_the_users_dump_flags_change_nothing():
    words = case("single"), *EIGHT, "--report", "buffers"
    flags = "--xla_dump_hlo_module_re=none --xla_dump_compress_protos --xla_dump_hlo_to_subfolder"
    found = cli_json(*words, env=os.environ | {"XLA_FLAGS": flags})
    assert found["other_total"] < found["total"]
    assert found["rows"][-1]["bytes"] < found["total"] / 100
    done = cli(*words, "--max", found["other_total"], code=3)
    assert (done.stdout + done.stderr).count("no real GPU was asked") == 1


def test_what_is_too_large_does_not_fit_and_xla_does_not_call_that_an_error():
    done = cli(case("too_large"), *EIGHT, "--report", "buffers")
    assert done.stdout.startswith("buffers · does not fit on H100 · ")
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("name", "call"), [("attention", "cuDNN's attention"), ("foreign", "my_kernel")]
)
def test_a_call_that_needs_a_driver_is_named_and_no_guard_passes(name, call):
    done = cli(case(name), *EIGHT, "--report", "buffers", "--max", "1GiB", code=1)
    assert f"An empty call stands for {call}" in done.stderr


def test_a_convolution_lacks_its_workspace_so_its_total_is_a_lower_bound(tmp_path):
    write(tmp_path, "m.py", "import jax\nf = lambda x, w: jax.lax.conv(x, w, (1, 1), 'SAME')")
    words = "m:f", "f32[8,64,32,32]", "f32[64,64,3,3]", "--gpu", "h100", "--report", "buffers"
    done = cli(*words, "--max", "1GiB", cwd=tmp_path, code=1)
    assert "cuDNN may take a workspace" in done.stderr


def test_the_scan_of_a_cumsum_hides_no_collective(tmp_path):
    module = """
    import jax
    rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "d"), jax.P("d"))
    f = jax.jit(lambda x: x.cumsum(1).sum(0), in_shardings=rows)
    """
    write(tmp_path, "m.py", module)
    guard = "--report", "collectives", "--max", 4 * 50_000
    assert "within" in cli("m:f", "f32[512,50000]", *EIGHT, *guard, cwd=tmp_path).stdout


def test_a_long_chain_of_norms_is_compiled_in_time_and_says_how():
    found = cli("demos/transformer.py:train_step", "--gpu", "h100", "--report", "buffers").stdout
    assert "fits on H100" in found
    assert "without Triton's kernels for norms" in found


@needs("numerics")
def test_the_stand_in_for_cudnn_keeps_its_dtypes_beside_64_bits(tmp_path):
    module = """
    import jax, jax.numpy as jnp
    f = jax.grad(lambda q: jax.nn.dot_product_attention(q, q, q, implementation="cudnn").sum())
    f_args = (jnp.ones((1, 128, 2, 64), jnp.bfloat16),)
    """
    write(tmp_path, "m.py", module)
    assert cli_json("m:f", "--gpu", "h100", "--report", "precision", cwd=tmp_path)["outputs"]


@pytest.mark.parametrize("name", ["compile_options", "client"])
def test_a_hook_that_has_moved_is_named(name, tmp_path):
    moving = f"""
    from jaxpr_tui.tracing.jax_compat.hooks import HOOKS
    HOOKS[{name!r}] = HOOKS[{name!r}]._replace(attribute="moved")
    f = lambda x: -x
    """
    write(tmp_path, "m.py", moving)
    done = cli("m:f", "f32[2]", "--gpu", "h100", "--report", "buffers", cwd=tmp_path, code=None)
    assert hooks.HOOKS[name].loss in done.stdout + done.stderr


def test_code_that_asks_is_told_of_the_gpu_and_listed():
    done = cli(case("asking"), *EIGHT, "--hlo")
    assert re.findall(r" (sine|cosine|tanh|exponential)\(", done.stdout) == [
        "sine",
        "cosine",
        "tanh",
    ]
    asked = re.findall(r"steps\.py:(\d+)", done.stderr)
    assert list(map(int, asked)) == [line_with("default_backend()"), line_with("[0].platform")]


def test_a_pallas_kernel_keeps_its_line_and_our_tags_stay_out_of_the_text(tmp_path):
    cli(case("kernel"), *EIGHT, "--hlo", "-o", saved := tmp_path / "s.jaxprz")
    rows = cli_json(saved, "--report", "buffers")["rows"]
    (output,) = (row for row in rows if row["role"] == "output")
    assert (line_of(output), output["borrowed"]) == (line_with("# The kernel."), False)
    assert "op_name" not in cli(saved, "--hlo").stdout


def test_what_is_offloaded_is_no_part_of_the_total():
    found = cli_json(case("host_state"), *EIGHT, "--report", "buffers")
    assert (found["arguments"], found["on_host"]) == (32 * MIB, 16 * MIB)
    assert {row["input"] for row in found["rows"]} == {"w", "g", None}


@needs("values", "timing")
def test_a_run_is_on_the_cpu_and_nothing_is_timed():
    assert "It ran on the CPU" in cli(case("attention"), *EIGHT, "--report", "nans").stdout
    assert "Nothing can be timed" in cli(case("asking"), *EIGHT, "--report", "time", code=1).stderr


def test_a_script_that_asks_for_gpus_is_compiled_where_it_is_stopped(tmp_path):
    script = """
    import jax, jax.numpy as jnp, numpy as np
    mesh = jax.sharding.Mesh(np.array(jax.devices("gpu")), "d")
    x = jax.device_put(jnp.ones((8, 32)), jax.NamedSharding(mesh, jax.P("d")))
    def step(x): return x.sum(0)
    jax.jit(step)(x)
    """
    write(tmp_path, "s.py", script)
    words = "run", *EIGHT, "--stop-at", "step", "--report", "collectives", "--json", "s.py"
    (row,) = json.loads(cli(*words, cwd=tmp_path).stdout)["rows"]
    assert (row["kind"], row["bytes"], line_of(row)) == ("all-reduce", 128, 4)


@pytest.mark.skipif(jax.__version__ != "0.12.1", reason="the manual shows the figures of 0.12.1")
def test_the_manual_shows_what_the_commands_print(tmp_path):
    manual.follow(manual.OF_GPUS, tmp_path)


def test_the_screen_names_the_device(launch):
    driver = launch(case("asking"), *map(str, EIGHT))
    assert "described 8 × H100" in driver.lines[0]
    assert "H100" in driver.press("X").text.partition("\n")[2]


def test_python_compiles_for_each_gpu_and_then_tells_the_truth_again():
    trace = jaxpr_tui.trace(lambda x: x @ x if jax.default_backend() == "gpu" else x, f32(64, 64))
    for name in GPUS:
        assert f"fits on {GPUS[name].title}" in str(trace.report("buffers", gpu=name))
    assert trace.report("flops", gpu="h100").total == 2 * 64**3
    assert jax.default_backend() == jax.devices()[0].platform == "cpu"
