"""`explore` and `save`."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest
from jax._src import core

import jaxpr_tui
from jaxpr_tui.program import snapshot
from tests.helpers import as_data, needs, primitives, write
from tests.terminal import Terminal


def test_without_a_terminal_it_prints_and_leaves_jax_as_it_was(capsys):
    before = dict(vars(core.Primitive)), dict(vars(core.Trace))
    jaxpr_tui.explore(lambda p, *, n: p["w"] ** n, {"w": jnp.ones(2)}, n=3)
    text = capsys.readouterr().out
    assert "p['w']" in text
    assert "integer_pow[y=3]" in text
    assert (dict(vars(core.Primitive)), dict(vars(core.Trace))) == before


def test_inside_a_trace_it_shows_the_avals_and_adds_nothing(capsys):
    def outer(x):
        jaxpr_tui.explore(jnp.sin, x)
        return x + 1

    jaxpr = jax.make_jaxpr(jax.vmap(outer))(jnp.ones((2, 3)))
    assert "f32[3] = sin" in capsys.readouterr().out
    assert [equation.primitive.name for equation in jaxpr.eqns] == ["add"]


def test_save_takes_a_jaxpr_and_every_keyword_belongs_to_the_function(tmp_path):
    path = tmp_path / "f.jaxprz"
    jaxpr_tui.save(path, lambda path, fn_or_jaxpr: path * fn_or_jaxpr, path=1.0, fn_or_jaxpr=2.0)
    assert primitives(as_data(snapshot.read(str(path)).programs[0])) == ["mul"]
    jaxpr_tui.save(path, jax.make_jaxpr(jnp.cos)(1.0))
    assert primitives(as_data(snapshot.read(str(path)).programs[0])) == ["cos"]


def test_a_failed_trace_is_shown_and_then_raised(capsys):
    with pytest.raises(jax.errors.TracerBoolConversionError):
        jaxpr_tui.explore(lambda x: 1 if jnp.sin(x) > 0 else 0, 1.0)
    assert "partial" in capsys.readouterr().out


@needs("compiler")
def test_in_a_terminal_it_opens_the_ui_and_returns(tmp_path):
    script = write(
        tmp_path,
        "script.py",
        """
        import jax.numpy as jnp, jaxpr_tui
        jaxpr_tui.explore(lambda x: jnp.tanh(x), jnp.ones(2))
        print("back with", jnp.ones(2).sum())
        """,
    )
    with Terminal([sys.executable, script]) as terminal:
        terminal.wait_for("= tanh")
        terminal.press("r")
        terminal.wait_for("Under explore()")
        terminal.press("L")
        terminal.wait_for("stablehlo.tanh")
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert b"back with 2.0" in terminal.raw
        assert terminal.is_restored


@pytest.mark.parametrize("code", ["import jaxpr_tui", "main(['--help'])", "main(['--version'])"])
def test_neither_jax_nor_textual_is_imported_early(code):
    start = "" if code.startswith("import") else "from jaxpr_tui.cli import main; "
    check = "import sys; assert not {'jax', 'numpy', 'textual', 'rich'} & set(sys.modules)"
    subprocess.run(
        [sys.executable, "-c", f"{start}{code}; {check}"], check=True, capture_output=True
    )
