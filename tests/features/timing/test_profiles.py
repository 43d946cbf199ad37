"""A real profile of a CPU, and profiles that are made here in the shape of a GPU's and a TPU's."""

import json
import re

import jax
import jax.numpy as jnp
import pytest

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.loading.files import opening
from jaxpr_tui.output import as_json
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError
from tests.files.profiles import MICROSECOND, Event, modules_plane, plane, space
from tests.files.reading import read, recording_of
from tests.helpers import cli, cli_json, f32, line_of, marked_line, needs, recent_jax


def report(kind, program):
    lens = Lens.of(program, attachments=attachments.records(program))
    return json.loads(as_json.report(kind, lens))


def microseconds(found):
    return {
        line_of(row) if row["source"] else None: round(row["seconds"] * 1e6)
        for row in found["rows"]
    }


def step(x):
    y = x @ x  # product
    return jnp.sort(y)  # order


PRODUCT, ORDER = (marked_line(step, it) for it in ("# product", "# order"))


@pytest.fixture(scope="module")
def profiled(tmp_path_factory):
    folder, x = tmp_path_factory.mktemp("profile"), jnp.ones((400, 400))
    compiled = jax.jit(step).lower(x).compile()
    with jax.profiler.trace(folder):
        for _ in range(3):
            compiled(x).block_until_ready()
    if "hlo_op" not in next(folder.rglob("*.xplane.pb")).read_bytes().decode(errors="replace"):
        pytest.skip("the profiler gives no events")
    return folder, compiled


def test_the_folder_opens_on_time_by_the_users_lines(profiled, launch):
    found = cli_json(profiled[0], "--report", "time")
    assert {PRODUCT, ORDER} <= microseconds(found).keys()
    assert 0 <= found["idle"] < 1 and found["in_collectives"] == 0
    assert cli(profiled[0]).stdout.startswith("time · ")
    driver = launch(str(profiled[0]))
    assert "idle for" in driver.text and "jnp.sort(y)" in driver.text
    assert driver.press("enter").explorer.flat.program.name == "step"


@needs("compiler")
def test_its_module_has_xlas_own_bytes(profiled):
    figures = profiled[1].memory_analysis()
    found = report("buffers", opening.read(str(profiled[0])).programs[0])
    assert found["bytes_from"] == "xla"
    assert [found[it] for it in ("arguments", "outputs", "temporaries")] == [
        getattr(figures, f"{it}_size_in_bytes") for it in ("argument", "output", "temp")
    ]


def kernels():
    """The module, and the names of the instructions of its two lines."""
    compiled = jax.jit(step).lower(f32(8, 8)).compile()
    entry = compiled.as_text().partition("\nENTRY")[2]
    names = [
        re.search(rf'%(\S+) = .*op_name="[^"]*{it}"', entry)[1] for it in ("dot_general", "sort")
    ]
    (module,) = compiled.runtime_executable().hlo_modules()
    return module.as_serialized_hlo_module_proto(), *names


def on_gpu(instruction, start, length, label="kernel", program=7):
    stats = {"hlo_op": instruction, "hlo_module": "jit_step", "program_id": program}
    return Event(label, start, length, stats if instruction else {})


def test_on_gpus_kernels_count_and_launches_do_not():
    module, product, order = kernels()
    streams = {
        "Stream #1(Compute)": [on_gpu(product, 0, 600), on_gpu(order, 700, 100)],
        "Stream #2": [
            on_gpu("", 500, 150, "ncclDevKernel_AllReduce"),
            on_gpu("", 950, 50, "Memcpy"),
        ],
        "XLA Ops": [on_gpu(product, 0, 600)],  # A viewer has derived this one.
    }
    launches = {"python": [on_gpu(product, 0, 5000)]}
    devices = (plane(f"/device:GPU:{k}", streams) for k in range(2))
    data = space(plane("/host:CPU", launches), *devices, modules_plane({"jit_step(7)": module}))
    found = report("time", read(data))
    placed = [row for row in found["rows"] if row["source"]]
    assert microseconds({"rows": placed}) == {PRODUCT: 600, ORDER: 100}
    others = [
        (round(it["seconds"] * 1e6), it["collective"]) for it in found["rows"] if it["unmatched"]
    ]
    assert others == [(150, "collective"), (50, None)]
    assert (found["backend"], found["devices"], found["total"]) == ("gpu", 2, pytest.approx(800e-6))
    assert (found["idle"], found["in_collectives"]) == pytest.approx((0.2, 0.15))


def test_modules_of_one_name_are_told_apart_and_the_first_program_has_them_all():
    module, product, order = kernels()
    stream = {"Stream #1": [on_gpu(product, 0, 100), on_gpu(order, 100, 300, program=8)]}
    modules = modules_plane({"jit_step(7)": module, "jit_step(8)": module, "jit_step(9)": module})
    whole, *ran, idle = recording_of(space(plane("/device:GPU:0", stream), modules)).programs
    assert microseconds(report("time", whole)) == {PRODUCT: 100, ORDER: 300}
    assert [microseconds(report("time", it)) for it in ran] == [{ORDER: 300}, {PRODUCT: 100}]
    assert "did not run" in attachments.find(idle, "time").error


def on_tpu(name, start, length, **about):
    opcode = name.partition(".")[0]
    return Event(f"%{name} = f32[8,128]{{1,0:T(8,128)}} {opcode}(%x)", start, length, {}, about)


def test_on_a_tpu_only_the_innermost_of_xla_ops_count_also_without_their_module():
    stack = "/usr/lib/python3/site-packages/flax/linear.py:5\n/job/model.py:21"
    lines = {
        "XLA Modules": [Event("jit_step(7)", 0, 1000, {})],
        "XLA Ops": [
            on_tpu("while.1", 0, 900),
            on_tpu("fusion.1", 0, 700, source_stack=stack),
            on_tpu("all-reduce.1", 700, 200, source="/job/model.py:22"),
            on_tpu("copy.1", 990, 10),
        ],
        "Async XLA Ops": [on_tpu("copy-start.1", 0, 1000)],
    }
    found = report("time", read(space(plane("/device:TPU:0", lines))))
    assert microseconds(found) == {21: 700, 22: 200, None: 10}
    assert found["span"] == pytest.approx(1000 * MICROSECOND / 1e12)
    assert (found["idle"], found["in_collectives"]) == pytest.approx((0.09, 0.2))


def test_a_profile_that_is_cut_off_or_empty_is_refused():
    data = space(plane("/device:GPU:0", {"Stream #1": [on_gpu("dot", 0, 1)]}))
    with pytest.raises(UserError, match="is a damaged profile"):
        read(data[:-5])
    with pytest.raises(UserError, match="No kernel ran"):
        read(space(plane("/host:CPU", {})))


@recent_jax
def test_its_module_is_no_different_from_its_text_and_its_params_are_not_compared(tmp_path):
    compiled = jax.jit(lambda x: 0.9 * x + jnp.arange(4.0)).lower(f32(4, 4)).compile()
    with jax.profiler.trace(tmp_path / "profile"):
        compiled(jnp.ones((4, 4))).block_until_ready()
    (tmp_path / "step.txt").write_text(compiled.as_text())
    found = cli_json("diff", tmp_path / "profile", tmp_path / "step.txt")
    assert found["added"] == found["removed"] == found["changed"] == []
    assert "the params of instructions" in found["not_compared"][0]
