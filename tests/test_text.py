"""Whatever comes from the user's program stays text, in whatever form its file has."""

import pytest
from rich.cells import cell_len

from tests.helpers import Driver, cli, needs, write
from tests.terminal import COMMAND, Terminal

HOSTILE = r"""
    import jax
    EVIL = "[bold]x[/]\x1b]0;pwned\x07\x9b2J\n\u202e"
    print(EVIL)
    def inner(x):
        with jax.named_scope(EVIL):
            jax.debug.print(EVIL)
            return x * 2  # RAW
    inner.__name__ = EVIL
    def f(tree):
        return {EVIL: jax.jit(inner)(tree[EVIL])}
    f.__name__ = EVIL
    f_args = ({EVIL: 1.0},)
    def failing(x):
        raise ValueError(EVIL)
""".replace("RAW", "\x1b]0;pwned\x07")
NAME = "m\x1b]0;pwned\x07.py"
PAGES = (
    "E G c k k w t m m L L R enter escape report:memory escape p escape O escape / text:x enter o"
)


def is_harmless(text):
    return text.replace("\n", "").isprintable()


@needs("compiler")
def test_printed_output(tmp_path):
    write(tmp_path, NAME, HOSTILE)
    cli(f"{NAME}:f", "--stablehlo", "-o", "s.jaxprz", cwd=tmp_path)
    commands = [[f"{NAME}:f"], ["diff", f"{NAME}:f", f"{NAME}:inner"]]
    commands += [
        ["s.jaxprz", *words] for words in (["--stablehlo"], ["--report", "lines"], ["--keys", "m"])
    ]
    results = [cli(*words, cwd=tmp_path) for words in commands]
    results.append(cli(f"{NAME}:failing", cwd=tmp_path, code=1))
    assert all(is_harmless(done.stdout + done.stderr) for done in results)
    assert r"[bold]x[/]\x1b]0;pwned" in results[0].stdout


def test_every_screen(tmp_path, launch):
    write(tmp_path, NAME, HOSTILE)
    driver = launch(f"{NAME}:f", cwd=tmp_path)
    for key in PAGES.split():
        assert is_harmless("".join(span.text for line in driver.press(key).draw() for span in line))


def test_the_real_terminal(tmp_path):
    write(tmp_path, NAME, HOSTILE)
    with Terminal([*COMMAND, f"{NAME}:f", "--keys", "E c 2G"], cwd=tmp_path) as terminal:
        terminal.wait_for("= mul")
        assert "[bold]x[/]" in terminal.text
        terminal.press("O", "q")
        assert terminal.exit_code() == 0
        assert b"\x1b]0;pwned" not in terminal.raw


SOURCE = 'import jax.numpy as jnp\ndef f(x):\n    return {"é": 1, "k": jnp.sin(x)}["k"]\n'


@pytest.mark.parametrize(
    "data",
    [
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.encode("utf-8-sig"),
        SOURCE.replace("    ", "\t").replace(": jnp", ":\tjnp").encode(),
        f"# coding: latin-1\n{SOURCE}".encode("latin-1"),
        SOURCE.replace("é", "日本語🙂").encode(),
        SOURCE.replace("é", "❤️👍🏽 हिन्दी").encode(),
        f"\f\n# a\u2028b\n{SOURCE}".encode(),
    ],
)
def test_the_marked_expression_in_any_source_file(tmp_path, load, data):
    path = tmp_path / "m.py"
    path.write_bytes(data)
    lines = Driver.of(load(f"{path}:f"), size=(160, 36)).press("j c i").draw()
    assert "".join(s.text for line in lines for s in line if "expression" in s.role) == "jnp.sin(x)"
    assert {cell_len("".join(span.text for span in line)) for line in lines} == {160}
