"""`r`, `--watch`, `x`, `a`, and traces that fail."""

import json
from contextlib import closing

import pytest

from jaxpr_tui.cli import parse
from jaxpr_tui.control.controller import Controller
from tests.helpers import Driver, cli, eventually, needs, primitives, write

MODEL = """
    import jax, jax.numpy as jnp
    from helper import finish
    def f(x):
        y = jnp.sin(x)
        z = jax.jit(lambda v: v * v)(y)
        return finish(jnp.exp(z))
"""


@pytest.fixture
def model(tmp_path):
    write(tmp_path, "helper.py", "def finish(x):\n    return x.sum()")
    return write(tmp_path, "m.py", MODEL)


def test_r_keeps_the_place_and_a_failure_keeps_the_view(launch, model):
    driver = launch("m:f", "f32[3]", cwd=model.parent).press("1G h 3G w f text:-prim:sin enter")
    model.write_text(model.read_text().replace("jnp.sin(x)", "jnp.sin(jnp.cos(x))"))
    driver.press("r")
    assert "= exp" in driver.row
    assert driver.selected == driver.row[0]
    assert driver.shown[0] == "cos"
    assert "sin" not in driver.shown
    assert "= mul" not in driver.text
    assert "1 added, 0 removed" in driver.press("=").text
    model.write_text(model.read_text().replace("jnp.exp(z)", "z @ jnp.ones(9)"))
    assert "last good view" in driver.press("escape r").text
    assert "dot_general requires" in driver.text
    assert "= exp" in driver.row
    assert "has ended" in driver.press("L").text


def test_watch_follows_every_file_that_was_used_and_recovers(launch, model):
    driver = launch("m:f", "f32[3]", "--watch", cwd=model.parent)

    def shows(text):
        eventually(lambda: driver.controller.pump() or text in driver.text)

    write(model.parent, "helper.py", "def finish(x:")
    shows("SyntaxError")
    write(model.parent, "new.py", "def finish(x):\n    return x.max()").replace(
        model.parent / "helper.py"
    )
    shows("reduce_max")
    assert "SyntaxError" not in driver.text


@pytest.mark.parametrize(
    ("broken", "name", "mended"),
    [
        ("open('on', 'w')\nwhile True: pass", "m.py", "f = lambda x: -x"),
        ("from later import f", "later.py", "f = lambda x: -x"),
        ("from pkg import later\nf = later.f", "pkg/later.py", "f = lambda x: -x"),
    ],
)
def test_watch_sees_the_save_that_mends_an_endless_or_failed_import(tmp_path, broken, name, mended):
    write(tmp_path, "m.py", broken)
    write(tmp_path, "pkg/__init__.py", "")
    with closing(Controller(parse(["m:f", "--watch"], str(tmp_path)))) as controller:
        controller.start()
        shelf = controller.session.loaded
        eventually(lambda: controller.pump() or shelf.failure or (tmp_path / "on").exists())
        write(tmp_path, name, mended)
        eventually(lambda: controller.pump() or shelf.programs)
        assert "= neg" in Driver(controller.session).text


@needs("compiler")
def test_live_changes(launch, model):
    driver = launch("m:f", "f32[3]", cwd=model.parent)
    assert driver.press("x text:vm tab text:,gr tab").session.workspace.prompt.text == "vmap,grad"
    assert "m:f 'f32[3]' -t vmap,grad" in driver.press("enter").lines[0]
    assert "a:f32[4,2]" in driver.press('a text:"f32[4, 2]" enter').text
    for keys, explanation in (
        ("x text:vmpa", "Did you mean vmap"),
        ("a text:f33[2]", "no dtype f33"),
    ):
        assert explanation in driver.press(f"{keys} enter").text
        assert driver.session.workspace.prompt
        assert "m:f 'f32[4, 2]' -t vmap,grad" in driver.press("escape").lines[0]
    assert "a:f32[3]" in driver.press("ctrl+r").text
    assert "stablehlo.sine" in driver.press("L").text


def test_a_failed_trace_shows_what_was_recorded(launch, tmp_path):
    write(
        tmp_path,
        "bad.py",
        """
        import jax, jax.numpy as jnp
        def step(c, x):
            y = jnp.sin(c)
            return y @ jnp.ones(5), None
        def f(x):
            return jax.lax.scan(step, x * 2, x)
        """,
    )
    (program,) = json.loads(cli("bad:f", "f32[3]", "--json", cwd=tmp_path, code=1).stdout)[
        "programs"
    ]
    assert program["partial"]
    assert primitives(program)[:3] == ["mul", "(unfinished)", "sin"]
    driver = launch("bad:f", "f32[3]", cwd=tmp_path)
    assert "partial" in driver.lines[0]
    assert "return y @ jnp.ones(5), None" in driver.lines[-2]
    assert "no outputs" in driver.press("D").text
