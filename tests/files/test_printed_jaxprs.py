"""A printed jaxpr gives what its trace gives, however it was pasted."""

import json
import re
import textwrap

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.output import as_json
from jaxpr_tui.program import validation
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.limits import MAX_PRINTED_NESTING, MAX_PROGRAMS
from tests.files.reading import read, recording_of, structure
from tests.helpers import JAX, as_data, cli, equations, f32, marked_line, traced, write
from tests.programs import models, zoo
from tests.random_programs import WIDTH, random_function


def total(kind, program):
    return json.loads(as_json.report(kind, Lens.of(program)))["total"]


def assert_reads_as_its_trace(jaxpr):
    trace, program = traced(jaxpr), read(str(jaxpr))
    validation.validate(program)
    assert structure(program) == structure(trace)
    assert (program.failure, program.notices) == (None, ())
    commented = read(jaxpr.pretty_print(source_info=True, name_stack=True))
    assert structure(commented) == structure(trace)
    assert [total(it, program) for it in ("flops", "memory")] == [
        total(it, trace) for it in ("flops", "memory")
    ]
    diff = Diff(Lens.of(program), Lens.of(trace))
    assert [(it.aspects, diff.details(it)) for it in diff.changes] + diff.interface == []
    if "pallas_call" in str(jaxpr):  # Only the trace has the equations of a kernel's index maps.
        assert "index maps" in diff.not_compared[0]
        return
    if JAX >= (0, 12) or "while[" not in str(jaxpr):  # An older DCE does not look into a while.
        assert Lens.of(program).dead.live == Lens.of(trace).dead.live


@pytest.mark.parametrize("name", zoo.CASES)
def test_the_zoo(name):
    try:
        function, args = zoo.CASES[name]()
        jaxpr = jax.make_jaxpr(function)(*args)
    except Exception:
        if JAX >= (0, 10):
            raise
        pytest.skip("this JAX cannot trace it")
    assert_reads_as_its_trace(jaxpr)


def test_random_programs():
    ambiguous = 0
    for seed in (*range(60), 95, 145, 167):
        jaxpr = jax.make_jaxpr(random_function(seed))(*[f32()] * WIDTH)
        if not (program := read(str(jaxpr))).notices:
            assert_reads_as_its_trace(jaxpr)
            continue
        ambiguous += 1
        assert "several variables as _" in program.notices[0]
        if JAX >= (0, 12):
            ours, theirs = Lens.of(program), Lens.of(traced(jaxpr))
            assert all(ours.dead.live[it] >= theirs.dead.live[it] for it in ours.flat.all_equations)
    assert ambiguous < (10 if JAX >= (0, 12) else 30)


def test_a_training_step_and_the_gradient_of_a_strided_convolution():
    function, args = models.gpt(2, 24, 64, 8)
    assert_reads_as_its_trace(jax.make_jaxpr(function)(*args))
    gradient = jax.grad(lambda x, w: lax.conv(x, w, (2, 2), "SAME").sum())
    assert_reads_as_its_trace(jax.make_jaxpr(gradient)(f32(1, 2, 9, 9), f32(4, 2, 3, 3)))


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.float16])
def test_a_literal_differs_from_that_of_a_trace_only_if_its_value_does(dtype):
    def jaxpr(number):
        return jax.make_jaxpr(lambda x: jnp.where(x > 0, x + number, -1e3))(jnp.ones(2, dtype))

    printed = Lens.of(read(str(jaxpr(1e-3))))
    assert not Diff(printed, Lens.of(traced(jaxpr(1e-3)))).is_different
    assert Diff(printed, Lens.of(traced(jaxpr(1.01e-3)))).is_different


def test_a_tuple_of_equal_items_is_compared_with_that_of_a_trace():
    def jaxpr(width):
        return jax.make_jaxpr(lambda x: jnp.pad(x, width))(f32(2, 2, 2, 2))

    printed = Lens.of(read(str(jaxpr((1, 0)))))
    assert not Diff(printed, Lens.of(traced(jaxpr((1, 0))))).is_different
    assert Diff(printed, Lens.of(traced(jaxpr((0, 1))))).is_different


def test_variables_that_are_called_in_inf_and_nan():
    def chain(x):
        for _ in range(4500):
            x = lax.max(lax.min(x, jnp.inf), jnp.nan)
        return x

    jaxpr = jax.make_jaxpr(chain)(f32())
    assert all(f" {name}:f32[] = " in str(jaxpr) for name in ("in", "inf", "nan"))
    assert structure(read(str(jaxpr))) == structure(traced(jaxpr))


def step(x, w):
    with jax.named_scope("layer"):
        y = jnp.where(x > 0, x @ w, 0.0)  # here
    y, _ = lax.scan(lambda c, row: (c + row, None), y[0], y)
    y = lax.cond(y[0] > 0, jnp.sin, jnp.cos, y)
    return jnp.where(x > 1, y, 0.0), lax.concatenate([y * 2] * 50, 0)  # again


JAXPR = jax.make_jaxpr(step)(f32(3, 3), f32(3, 3))
TEXT = f"{JAXPR}\n"


def test_comments_give_lines_and_scopes_and_a_shared_body_has_the_line_of_each_call():
    program = read(JAXPR.pretty_print(source_info=True, name_stack=True))
    found, expected = (
        [
            (flat.operation(it).primitive, flat.source(it), flat.provenance.scopes[flat.scopes[it]])
            for it in flat.all_equations
        ]
        for flat in (Lens.of(each).flat for each in (program, traced(JAXPR)))
    )
    assert found == expected
    choices = [source for primitive, source, _ in found if primitive == "select_n"]
    lines = [marked_line(step, mark) for mark in ("# here", "# again")]
    assert [int(it.rpartition(":")[2]) for it in (choices[0], choices[-1])] == lines
    assert "def step" in program.files[0].text


def prefixed(prefix):
    return "".join(f"{prefix.format(k=k)}{line}\n" for k, line in enumerate(TEXT.splitlines(), 95))


PASTES = {
    "log": f"starting\nINFO:root:the jaxpr is {TEXT}step 1 loss=0.5\ndone\n",
    "fence": f"It prints:\n\n```text\n{TEXT}```\n\nWhy {{ lambda x }}?\n",
    "indented": textwrap.indent(TEXT, "    "),
    "tabs": textwrap.indent(TEXT, "\t"),
    "without indentation": re.sub(r"(?m)^ +", "", TEXT),
    "double-spaced": TEXT.replace("\n", "\n\n"),
    "trailing spaces": TEXT.replace("\n", "  \n"),
    "quoted": prefixed("> "),
    "rank": prefixed("[rank0]: "),
    "timestamps": prefixed("2026-03-01T10:00:{k}.5Z worker-0 | "),
    "colours": JAXPR.pretty_print(use_color=True).replace("let", "\x1b[1;35mlet\x1b[0m"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "no last newline": TEXT.rstrip(),
    "hard spaces": TEXT.replace("  ", "\xa0 "),
    "bom": TEXT.encode("utf-8-sig"),
    "powershell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "latin-1 around it": b"caf\xe9\n" + TEXT.encode(),
    "json": json.dumps({"level": "info", "message": TEXT}),
    "repr": repr(TEXT),
}


@pytest.mark.parametrize("how", PASTES)
def test_as_people_paste_it(how):
    assert as_data(read(PASTES[how])) == as_data(read(TEXT))


def test_other_output_between_its_lines_is_passed_over_and_said():
    lines = TEXT.splitlines(keepends=True)
    for position in range(1, len(lines)):
        if re.fullmatch(r" +[a-z ]+\n", lines[position]):  # It goes on with the line before.
            continue
        other = "W0301 10:00:00.1 7 loader.cc:12] the disk is slow\n"
        program = read("".join([*lines[:position], other, *lines[position:]]))
        assert structure(program) == structure(read(TEXT)), position
    assert program.notices == (f"Passed over as other output: 1 line, from line {position + 1}.",)


def test_several_in_one_file_and_one_that_is_damaged_among_them():
    small = f"{jax.make_jaxpr(lax.sin)(f32(2))}\n"
    damaged = TEXT.replace(" = dot_general[", " dot_general[")
    recording = recording_of(f"{small}first\n{TEXT}{damaged}{small}")
    assert list(map(structure, recording.programs)) == [
        structure(read(it)) for it in (small, TEXT, small)
    ]
    whole = f"{small}first\n{TEXT}{damaged}"
    line = whole[: whole.rindex(" dot_general[")].count("\n") + 1
    assert f"Line {line} " in recording.failure.message
    many = recording_of(small * (MAX_PROGRAMS + 1))
    assert len(many.programs) == MAX_PROGRAMS and str(MAX_PROGRAMS) in many.notices[0]


def rows(program):
    found = equations(as_data(program))
    return {(it["primitive"], *(out["name"] for out in it["outputs"])) for it in found}


@pytest.mark.parametrize("after", ["", "\nKilled\nsrun: error: task 0: Out Of Memory\n"])
def test_cut_off_anywhere_it_is_partial_and_has_only_true_equations(after):
    whole, count = rows(read(TEXT)), 0
    for end in range(TEXT.index("\n") + 1, len(TEXT) - 3, 7):
        program = read(TEXT[:end] + after)
        validation.validate(program)
        line = int(re.search(r"cut off at line (\d+)", program.failure.message)[1])
        assert line <= TEXT.count("\n", 0, end) + 1
        found = rows(program) - {("let",)}
        assert found <= whole
        count = max(count, len(found))
    assert count == len(whole)


def test_without_its_head_or_its_middle_it_is_partial():
    lines, whole = TEXT.splitlines(keepends=True), rows(read(TEXT))
    scan = next(k for k, line in enumerate(lines) if "= scan[" in line)
    for text in ("".join(lines[scan + 2 :]), "".join([*lines[: scan - 1], "...\n", *lines[scan:]])):
        program = read(text)
        assert program.failure and rows(program) < whole
        assert "concatenate" in [it[0] for it in rows(program)]


def test_a_variable_that_nothing_defines_is_damage_and_its_line_is_named():
    text = "{ lambda ; a:f32[]. let\n    b:f32[] = sin z\n    c:f32[] = cos b\n  in (c,) }\n"
    with pytest.raises(UserError, match="Line 2 reads z, which nothing has defined"):
        read(text)


OF_JAX_0_4 = """
{ lambda a:f32[3]; b:f32[3,3] c:bool[]. let
    d:f32[3] = dot_general[dimension_numbers=(([1], [0]), ([], []))] b a
    e:i32[] = convert_element_type[new_dtype=int32 weak_type=False] c
    f:f32[3] = cond[
      branches=(
        { lambda ; g:f32[3]. let h:f32[3] = mul g inf in (h,) }
        { lambda ; i:f32[3]. let j:f32[3] = add i 1.0; _:f32[3] = neg i in (j,) }
      )
      linear=(False,)
    ] e d
     = debug_callback[
      callback=<function debug_callback.<locals>._flat_callback at 0x7fcc500a2700>
      effect=Debug
    ] f
    k:f32[3] = custom_vjp_call_jaxpr[
      fun_jaxpr={ lambda ; l:f32[3]. let m:f32[3] = mul l 2.0 in (m,) }
      num_consts=0
    ] f
  in (k, True) }
"""


def test_the_notation_of_jax_0_4():
    program = read(OF_JAX_0_4)
    found = list(equations(as_data(program)))
    assert [(it["primitive"], it["dead"]) for it in found if it["primitive"] != "mul"] == [
        *(("dot_general", False), ("convert_element_type", False), ("cond", False)),
        *(("add", False), ("neg", True), ("debug_callback", False)),
        ("custom_vjp_call_jaxpr", False),
    ]
    assert [it.kind for op in program.operations[:-1] for it in op.calls][:2] == ["branch"] * 2
    assert [it.text for it in program.literals] == ["inf", "1.0", "2.0", "True"]
    assert total("flops", program) == 18


def test_a_primitive_that_is_not_jaxs_own_is_never_dead_and_never_free():
    program = read("{ lambda ; a:f32[3]. let _:f32[3] = my_kernel a in (a,) }")
    assert not as_data(program)["equations"][0]["dead"]
    assert json.loads(as_json.report("flops", Lens.of(program)))["not_counted"]


def nested(depth):
    opening = "{ lambda ; a:f32[]. let b:f32[] = jit[name=f jaxpr="
    return opening * depth + "{ lambda ; a:f32[]. let  in (a,) }" + "] a in (b,) }" * depth


def test_the_limits_of_nesting_and_of_sharing():
    assert len(read(nested(MAX_PRINTED_NESTING - 1)).bodies) == MAX_PRINTED_NESTING
    calls = (
        "{{ lambda ; a:f32[]. let b:f32[] = jit[jaxpr={0}] a; c:f32[] = jit[jaxpr={0}] b in (c,) }}"
    )
    doubling = "".join(f"let f{k} = {calls.format(f'f{k + 1}')} in\n" for k in range(60))
    for text, cause in (
        (nested(5000), f"more than {MAX_PRINTED_NESTING} bodies"),
        (f"let f = {calls.format('f')} in\n{calls.format('f')}", "holds itself"),
        (f"{doubling}let f60 = {nested(0)} in\n{calls.format('f0')}", "The limits are"),
    ):
        with pytest.raises(UserError, match=cause):
            read(text)


def test_no_guard_or_check_rests_on_a_guess_between_two_dropped_variables(tmp_path):
    text = """{ lambda ; a:f32[3]. let
    _:f32[3] = sin a
    %s:f32[3] = cos a
    b:f32[3] = neg _
  in (b,) }"""
    guessed, sure = write(tmp_path, "g.txt", text % "_"), write(tmp_path, "s.txt", text % "c")
    for path, code in ((guessed, 1), (sure, 0)):
        for words in (
            [path, "--report", "memory", "--max", "1000"],
            ["diff", path, path, "--exit-code"],
            ["check", path],
        ):
            done = cli(*words, code=code)
            assert ("several variables named _" in done.stdout + done.stderr) == bool(code)
