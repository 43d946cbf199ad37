"""A failed trace opens on what was recorded, and leads to the line to fix."""

import json

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from tests.helpers import (
    CASES,
    Driver,
    as_data,
    cli,
    equations,
    f32,
    primitives,
    traced,
    write,
)

SOURCE = (CASES / "failing.py").read_text().split("\n")


def line_with(text, lines=SOURCE):
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize(
    ("name", "comment", "recorded"),
    [
        ("carry", "becomes f32 here", "min"),
        ("branches", "Only this branch", "div"),
        ("backward", "no reverse mode", "while"),
        ("rule", "should sum axis 0", "tanh"),
    ],
)
@pytest.mark.parametrize("how", ["plain", "jit", "run"])
def test_the_line_to_fix_is_the_last_frame(tmp_path, name, comment, recorded, how):
    words = [f"failing.py:{name}", "f32[3]", "--json"]
    if how == "jit":
        words[0] = f"failing.py:jax.jit({name})"
    elif how == "run":
        call = f"import jax, failing\njax.jit(failing.{name})(jax.numpy.ones(3))"
        script = write(tmp_path, "s.py", f"import sys\nsys.path.append({str(CASES)!r})\n{call}")
        words = ["run", "--json", script]
    done = cli(*words, cwd=CASES, code=1)
    frames = [line for line in done.stderr.split("\n") if line.startswith("  failing.py:")]
    assert frames[-1].startswith(f"  failing.py:{line_with(comment)} in ")
    (program,) = json.loads(done.stdout)["programs"]
    assert program["partial"]
    assert recorded in primitives(program)


@pytest.mark.parametrize(
    ("name", "comment", "marks"),
    [
        ("carry", "becomes f32 here", ["✗ becomes f32[]", "✗ ends as f32[]", "✗ f32[], was i32[]"]),
        ("branches", "Only this branch", ["✗ f32[3], not bf16[3]", "✗ bf16[3], not f32[3]"]),
        ("rule", "should sum axis 0", ["✗ the rule returns this"]),
    ],
)
def test_it_opens_on_the_equation_at_fault(launch, name, comment, marks):
    driver = launch(f"failing.py:{name}", "f32[3]", cwd=CASES, size=(140, 60))
    explorer = driver.explorer
    assert explorer.flat.source(explorer.item).endswith(f"failing.py:{line_with(comment)}")
    assert all(mark in driver.text for mark in marks)
    assert comment in Driver(driver.session, (100, 24)).text


def widen(x):
    return jnp.concatenate([x, x])  # It grows.


@pytest.mark.parametrize(
    "function",
    [
        lambda x: lax.while_loop(lambda c: c[0] < 3, lambda c: jnp.sin(widen(c)), x),
        lambda x: lax.fori_loop(0, 3, lambda _, c: -jax.jit(widen)(c), x),
        lambda x: lax.scan(lambda c, v: (widen(c * v) + 1, v), x, x),
        lambda x: lax.switch(x.argmax(), [jnp.sin, jnp.cos, lambda v: -widen(v)], x),
        jax.grad(lambda x: lax.scan(lambda c, _: (widen(c), None), x, length=2)[0].sum()),
    ],
)
def test_any_loop_or_branch_leads_to_where_the_shape_changed(function):
    program = traced(function, f32(3))
    assert program.failure.frames[-1].code.endswith("# It grows.")
    assert "concatenate" in Driver.of(program).row


def test_a_carry_of_another_structure_shows_the_body_and_names_it():
    def body(carry, _):
        return (carry, jnp.sin(carry)), None

    program = traced(lambda x: lax.scan(body, x, length=2), f32(3))
    assert "sin" in primitives(as_data(program))
    assert program.failure.frames[-1].function == "body"


def test_a_loop_outside_any_jit_is_caught_when_it_fails(tmp_path):
    text = """
        import jax
        def body(c, _):
            return c + 0.5, None
        jax.lax.scan(body, jax.numpy.int32(0), length=2)
    """
    write(tmp_path, "s.py", text)
    done = cli("run", "s.py", cwd=tmp_path, code=1)
    assert "✗ becomes" in done.stdout
    assert "s.py:3 in body" in done.stderr


@jax.custom_vjp
def doubled(x):
    return x * 2


doubled.defvjp(lambda x: (doubled(x), None), lambda _, g: (jnp.arctan(g),))


@jax.custom_jvp
def squared(x):
    return x * x


@squared.defjvp
def squared_jvp(primals, tangents):
    return squared(*primals), jnp.arctan(*primals) * tangents[0]


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, jax.checkpoint])
@pytest.mark.parametrize(("function", "rule"), [(doubled, "<lambda>"), (squared, "squared_jvp")])
def test_the_equations_of_a_rule_show_its_line_and_then_the_forward_call(wrap, function, rule):
    def first(x):
        return function(x)

    def second(x):
        return function(x)

    flat = Driver.of(traced(jax.grad(wrap(lambda x: second(first(x)))), f32())).explorer.flat
    stacks = [
        [frame.function for frame in flat.provenance.frames(flat.stacks[equation])[:2]]
        for equation in range(flat.equation_count)
        if flat.operation(equation).primitive == "atan"
    ]
    assert {tuple(stack) for stack in stacks} == {(rule, "first"), (rule, "second")}


LEAKY = """
    import jax, jax.numpy as jnp
    kept = []
    def remember(y):
        kept.append(jnp.sin(y))  # It leaks.
        return y.sum()
    def staged(x):
        jax.jit(remember)(x)
        return x + kept[-1]
    def differentiated(x):
        jax.grad(remember)(x)
        return x + kept[-1]
    if __name__ == "__main__":
        jax.jit(staged)(jnp.ones(3))
"""


@pytest.mark.parametrize(
    "words", [["m:staged"], ["m:jax.jit(staged)"], ["m:differentiated"], ["run", "m.py"]]
)
def test_a_leaked_tracer_is_marked(tmp_path, words):
    write(tmp_path, "m.py", LEAKY)
    done = cli(*words, cwd=tmp_path, code=1)
    assert "✗ leaked tracer" in done.stdout
    assert "m.py:4 in remember" in done.stderr
    assert "(unfinished)" not in done.stdout


def test_a_tracer_of_an_enclosing_trace_has_not_leaked():
    programs = []
    jax.make_jaxpr(lambda w: programs.append(traced(lambda x: x * w, f32())))(1.0)
    assert programs[0].failure is None
    assert [e["primitive"] for e in equations(as_data(programs[0]))][-1] == "mul"


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("breakpoint()", "PYTHONBREAKPOINT=0"),
        ("from json import lods", "Did you mean load"),
        ("from helper import other", "helper defines no other"),
        ("raise MemoryError", "run out of memory"),
    ],
)
def test_a_hint_fits_its_error(tmp_path, text, hint):
    write(tmp_path, "helper.py", "")
    write(tmp_path, "s.py", f"{text}\npass")
    stderr = cli("run", "s.py", cwd=tmp_path, code=1).stderr
    assert hint in stderr
    assert "Install it" not in stderr


def test_running_out_of_memory_in_our_own_code_is_no_bug(tmp_path):
    text = """
        from jaxpr_tui.tracing.convert import converter
        converter.check_expansion = lambda *_: bytes(1 << 60)
        f = lambda x: x
    """
    write(tmp_path, "m.py", text)
    stderr = cli("m:f", cwd=tmp_path, code=1).stderr
    assert ("run out of memory" in stderr, "bug" in stderr) == (True, False)


@pytest.mark.parametrize("words", [["book.ipynb"], ["book.ipynb:f"], ["run", "book.ipynb"]])
def test_a_notebook_is_named_as_one(tmp_path, words):
    write(tmp_path, "book.ipynb", '{"cells": []}')
    assert "jaxpr_tui.explore" in cli(*words, cwd=tmp_path, code=1).stderr
