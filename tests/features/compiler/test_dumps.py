"""HLO that is read from a file, against the live compile that wrote it."""

import json
import os
import textwrap
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.output import as_json
from jaxpr_tui.program import attachments, validation
from jaxpr_tui.program.errors import UserError
from tests.files.reading import read, recording_of
from tests.helpers import CASES, Driver, as_data, cli, cli_json, f32, line_of, marked_line, python

LIKE_A_TPU = Path(__file__).with_name("like_a_tpu.hlo")
KIB = 1024


def report(kind, program):
    lens = Lens.of(program, attachments=attachments.records(program))
    return json.loads(as_json.report(kind, lens))


def by_kind(sent):
    """With a jaxpr at hand, a collective can be charged to a closer line than XLA names."""
    sizes = Counter()
    for row in sent["rows"]:
        assert "steps.py" in row["source"]
        sizes[row["kind"], row["inserted"]] += row["bytes"]
    return sizes


@pytest.mark.parametrize("name", ["fsdp", "scanned", "by_hand"])
def test_a_dump_has_the_totals_and_the_collectives_of_the_live_compile(name, tmp_path):
    dump = {"xla_dump_to": str(tmp_path / "dump")}
    script = f"""
        from tests.cases.gpu import steps
        function, args = steps.{name}()
        figures = function.lower(*args).compile({dump}).memory_analysis()
        sizes = [getattr(figures, it + "_size_in_bytes") for it in ("argument", "output", "temp")]
        print(sum(sizes) - figures.alias_size_in_bytes)
    """
    total = int(python("-c", textwrap.dedent(script), devices=8))
    live = tmp_path / "live.jaxprz"
    cli(f"{CASES}/gpu/steps.py:{name}()", "--devices", 8, "--hlo", "-o", live)

    buffers = cli_json(tmp_path / "dump", "--report", "buffers")
    assert (buffers["total"], buffers["bytes_from"], buffers["devices"]) == (total, "xla", 8)
    temporaries = [row for row in buffers["rows"] if row["role"] == "temporary"]
    placed = sum(row["bytes"] for row in temporaries if row["source"])
    assert 0.95 * buffers["temporaries"] <= placed <= buffers["temporaries"]
    ours, theirs = (cli_json(it, "--report", "collectives") for it in (tmp_path / "dump", live))
    assert by_kind(ours) == by_kind(theirs) != {}


def glow(grid, lamps, spent):
    gap = grid[None] - lamps[:, None, None]
    near = jnp.exp(-jnp.sum(gap * gap, -1))  # here
    carry, _ = jax.lax.scan(lambda c, _: (jnp.tanh(c @ c), None), spent, length=7)
    return jnp.einsum("lxy,lxy->l", near, jnp.sort(near, 0)), carry


LOWERED = jax.jit(glow, donate_argnums=2).lower(f32(32, 32, 3), f32(900, 3), f32(8, 8))
COMPILED = LOWERED.compile()
TEXT = COMPILED.as_text()


def test_text_alone_gives_an_estimate_that_says_so_and_that_no_guard_goes_by(tmp_path):
    program = read(TEXT)
    validation.validate(program)
    buffers, figures = report("buffers", program), COMPILED.memory_analysis()
    assert buffers["bytes_from"] == "estimate"
    assert buffers["arguments"] == figures.argument_size_in_bytes
    assert 0.5 < buffers["temporaries"] / figures.temp_size_in_bytes < 1.5
    lines = {line_of(row) for row in buffers["rows"] if row["bytes"] >= 900 * 32 * 32 * 4}
    assert lines and lines <= set(range(marked_line(glow) - 1, marked_line(glow) + 3))
    assert [(it["input"], it["reused"]) for it in report("donation", program)["rows"]] == [
        ("spent", True)
    ]
    (path := tmp_path / "glow.txt").write_text(TEXT)
    assert "our estimate" in cli(path, "--report", "buffers", "--max", "1GiB", code=1).stderr


def test_instructions_are_rows_and_a_loop_is_wired_to_its_bodies():
    program = read(TEXT)
    entry = TEXT[TEXT.index("\nENTRY") :].splitlines()
    names = [it.split(" = ")[0].split("%")[1] for it in entry if " = " in it]
    top = as_data(program)
    results = [out["name"] for it in top["equations"] for out in it["outputs"]]
    assert sorted(names) == sorted([*results, *(it["name"] for it in top["inputs"])])
    (loop,) = (it for it in program.operations if it.primitive == "while")
    assert [(it.kind, it.trips) for it in loop.calls] == [("predicate", None), ("loop", 7)]
    driver = Driver.of(program).press("/ text:tanh enter")
    assert "jnp.tanh(c @ c)" in driver.text
    assert "holds no tracers" in driver.press("t").text


def test_hlo_from_before_optimization_opens_and_says_so():
    program = read(LOWERED.as_text("hlo", debug_info=True))
    assert report("flops", program)["total"] == 7 * 2 * 8**3 + 2 * 900 * 32 * 32
    assert attachments.records(program)["hlo"].is_unoptimized


PASTES = {
    "fence": f"It gives\n```\n{TEXT}```\nand then fails.\n",
    "indented": textwrap.indent(TEXT, "    "),
    "rank": "".join(f"3: {line}\n" for line in TEXT.splitlines()),
    "crlf": TEXT.replace("\n", "\r\n"),
    "powershell": TEXT.encode("utf-16"),
    "repr": repr(TEXT),
    "json": json.dumps({"hlo": TEXT}),
    "twice": TEXT + TEXT,
}


@pytest.mark.parametrize("how", PASTES)
def test_as_people_paste_it(how):
    program, clean = recording_of(PASTES[how]).programs[-1], read(TEXT)
    assert as_data(program) == as_data(clean)
    assert report("buffers", program) == report("buffers", clean)


def test_cut_off_it_is_partial_and_gives_no_total_and_damaged_it_names_the_line():
    for end in range(TEXT.index("ROOT") + 200, len(TEXT.rstrip()) - 2, 97):
        program = read(TEXT[:end] + "\nKilled\n")
        validation.validate(program)
        assert "cut off" in program.failure.message
        assert "not whole" in attachments.find(program, "hlo").error
    place = TEXT.index(" = ", TEXT.index("\nENTRY"))
    with pytest.raises(UserError, match=f"Line {TEXT.count(chr(10), 0, place) + 1} is no"):
        read(TEXT[:place] + TEXT[place + 2 :])


def test_a_folder_lists_its_largest_module_first_and_a_guard_must_choose(tmp_path, launch):
    script = "import jax, jax.numpy as jnp; jax.jit(lambda x: jnp.sort(x @ x))(jnp.ones((9, 9)))"
    python("-c", f"import os; os.environ['XLA_FLAGS'] = '--xla_dump_to={tmp_path}'; {script}")
    count = sum(name.endswith("after_optimizations.txt") for name in os.listdir(tmp_path))
    driver = launch(str(tmp_path))
    assert len(driver.session.loaded.programs) == count > 1
    assert "sort" in driver.press("enter").shown
    done = cli(tmp_path, "--report", "buffers", "--max", "1GiB", code=2)
    assert "--program" in done.stderr
    (one,) = tmp_path.glob("*lambda*after_optimizations.txt")
    cli("diff", one, tmp_path, "--exit-code")  # The other modules were not asked about.


def test_a_tpus_collectives_count_once_and_an_unknown_opcode_hides_none():
    sent = report("collectives", read(LIKE_A_TPU.read_text()))
    assert {(it["kind"], line_of(it), it["bytes"]) for it in sent["rows"]} == {
        ("all-gather", 11, 128 * KIB),
        ("reduce-scatter", 12, 32 * KIB),
        ("all-to-all", 13, 32 * KIB),
    }
    done = cli(LIKE_A_TPU, "--report", "collectives", "--max", "1GiB", code=1)
    assert "not-yet-invented is not understood" in done.stderr


def test_a_tpus_tiles_are_padded_and_its_other_memories_are_no_part_of_the_total():
    program = read(LIKE_A_TPU.read_text())
    buffers = report("buffers", program)
    assert (buffers["backend"], buffers["on_host"]) == ("tpu", 4 * KIB)
    assert buffers["arguments"] == 32 * KIB + 104 * 128 * 4
    assert (buffers["temporaries"], line_of(buffers["rows"][0])) == (128 * KIB, 11)
    assert report("donation", program)["total"] == 104 * 128 * 4


def test_hlo_is_not_called_a_jaxpr():
    text = cli(LIKE_A_TPU, "--report", "primitives").stdout
    assert "This describes the HLO" in text and "jaxpr" not in text
