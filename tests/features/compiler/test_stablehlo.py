import re

import jax
import jax.numpy as jnp
from jax import lax

from jaxpr_tui.features.compiler.analysis.stablehlo_values import definition_and_uses, mentions
from jaxpr_tui.render.highlighting import highlight
from jaxpr_tui.render.spans import plain
from tests.helpers import Driver, cli, f32, stablehlo_of, traced


def function(x):
    y = jax.jit(lambda v: jnp.cos(v))(jnp.sin(x))
    return lax.scan(lambda c, _: (jnp.tanh(c), None), y, length=3)[0]


def operations(text):
    return re.findall(r"stablehlo\.\w+", text)


def test_it_is_what_jax_lowers_to():
    ours = stablehlo_of(traced(function, f32(3), lowered=True)).text
    assert operations(ours) == operations(jax.jit(function).lower(f32(3)).as_text())
    assert "loc(" not in ours


def test_the_two_sides_follow_each_other():
    driver = Driver.of(traced(function, f32(3), lowered=True)).press("L")
    for equation, operation in ((2, "cosine"), (4, "tanh")):
        driver.press(f"{equation}G")
        pane = driver.session.workspace.pane("stablehlo")
        assert f"stablehlo.{operation}" in pane.lines[pane.cursor]
    line = next(number for number, text in enumerate(pane.lines, 1) if "stablehlo.sine" in text)
    assert "= sin" in driver.press(f"tab {line}G").row
    assert "is an operation's result · 1 use" in driver.press("w").text
    assert "is a block argument" in driver.press("w").text


def test_a_line_leads_to_its_own_call_site_of_a_shared_body():
    @jax.jit
    def helper(v):
        return jnp.cos(v)

    def step(carry, _):
        return jnp.tanh(carry), None

    def twice(x):
        return helper(lax.scan(step, helper(lax.scan(step, x, length=2)[0]), length=3)[0])

    driver = Driver.of(traced(twice, f32(3), lowered=True)).press("L tab")
    lines = driver.session.workspace.pane("stablehlo").lines

    def numbers(text):
        return [number for number, line in enumerate(lines, 1) if text in line]

    assert driver.shown == ["scan", "tanh", driver.shown[2], "cos"] * 2
    for text, equations in [("stablehlo.while", [0, 4]), ("call @helper", [2, 6])]:
        assert [driver.press(f"{n}G").explorer.equation for n in numbers(text)] == equations
    (shared,) = numbers("stablehlo.cosine")
    assert driver.press(f"{shared}G").explorer.equation == 7  # In the call that the tree is on.
    driver.press(f"{numbers('stablehlo.while')[0]}G {shared}G")
    assert "2 calls share it" in driver.text
    assert driver.explorer.equation == 0
    assert driver.press("enter j enter").explorer.equation == 7


def test_a_name_is_followed_only_within_its_function():
    lines = stablehlo_of(traced(function, f32(3), lowered=True)).text.split("\n")
    number = next(number for number, text in enumerate(lines) if "stablehlo.cosine" in text)
    definition, uses = definition_and_uses(lines, mentions(lines, number)[1])
    assert "func.func private" in lines[definition.line]
    assert [use.line for use in uses] == [number]


def test_the_lexer_colours_and_keeps_every_character():
    text = stablehlo_of(traced(function, f32(3), lowered=True)).text
    lines = highlight(text, "mlir")
    assert list(map(plain, lines)) == [line.rstrip() for line in text.split("\n")]
    roles = {span.text: span.role for line in lines for span in line}
    assert (roles["stablehlo.sine"], roles["tensor<3xf32>"]) == ("primitive", "aval")


def test_a_program_that_cannot_be_lowered_says_why():
    primitive = jax.extend.core.Primitive("mystery")
    primitive.def_abstract_eval(lambda x: x)
    assert "cannot lower" in Driver.of(traced(primitive.bind, f32(), lowered=True)).press("L").text


def test_it_is_lowered_on_demand_printed_and_saved(launch, tmp_path):
    assert "stablehlo.while" in launch("demos/scan.py:running_sum").press("L").text
    printed = cli("demos/scan.py:running_sum", "--stablehlo").stdout
    assert cli("demos/scan.py:running_sum", "--stablehlo", "-o", tmp_path / "s.jaxprz").stdout == ""
    assert cli(tmp_path / "s.jaxprz", "--stablehlo").stdout == printed
    assert (
        "stablehlo.dot_general"
        in launch("run", "--stop-at", "step", "demos/fit.py").press("L").text
    )
