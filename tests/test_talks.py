"""Decks, and playing them."""

import re
import subprocess
from contextlib import closing

import pytest

from jaxpr_tui.cli.talks import read_slide
from jaxpr_tui.control.talk import MAX_TRACING_SLIDES, Talk
from jaxpr_tui.loading import deck
from jaxpr_tui.view.input import keyboard
from tests.helpers import Driver, cli, eventually, write

DECK = """\
# Title

## First

Say **this**, and press `D`.

```jaxpr-tui
code/m.py:f 'f32[2,3]' -t vmap --keys 'w t'
```

## Words alone

```python
## not a slide
```

## Broken

```jaxpr-tui
code/m.py:nothing $(touch pwned)
```

## Last

```jaxpr-tui
code/m.py:f --keys 'j y'
```
"""


@pytest.fixture
def path(tmp_path):
    write(tmp_path, "talk/code/m.py", "import jax.numpy as jnp\nf = lambda x: jnp.sin(x)")
    return write(tmp_path, "talk/deck.md", DECK)


@pytest.mark.parametrize(
    "vary",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("```", "~~~").encode(),
        lambda text: f"---\ntitle: x\n## no\n---\n{text}".encode(),
        lambda text: text.replace(" -t ", "\t-t \\\n  ").rstrip().encode(),
    ],
)
def test_spellings_of_a_deck(path, vary):
    def read():
        return [(slide.caption, slide.words) for slide in deck.read(str(path))]

    clean = read()
    assert [caption.title for caption, _ in clean] == ["First", "Words alone", "Broken", "Last"]
    assert clean[0][1] == ("code/m.py:f", "f32[2,3]", "-t", "vmap", "--keys", "w t")
    path.write_bytes(vary(DECK))
    assert read() == clean


def test_check_names_each_failing_slide_with_its_line(path, tmp_path):
    path.write_text(
        DECK
        + "\n## Keys\n\n```jaxpr-tui\ncode/m.py:f --keys n\n```\n## Quote\n```jaxpr-tui\n'\n```"
    )
    done = cli("present", "--check", "talk/deck.md", cwd=tmp_path, code=1)
    assert re.findall(r"deck\.md:(\d+): (\w+)", done.stderr) == [
        ("20", "Broken"),
        ("32", "Keys"),
        ("36", "Quote"),
    ]
    assert not list(tmp_path.rglob("pwned"))
    path.write_text(DECK.partition("## Broken")[0])
    assert cli("present", "--check", path).stdout == "2 slides, 0 failing\n"


def test_a_command_may_end_in_a_comment():
    block = """run --program step#2 'a #b' "#c" \\\n  s.py  # It's the second.\n# Another."""
    (slide,) = deck.parse(f"## One\n```jaxpr-tui\n{block}\n```")
    assert slide.words == ("run", "--program", "step#2", "a #b", "#c", "s.py")


@pytest.mark.parametrize("is_held", [True, False])
def test_leafing_through_a_deck_starts_few_processes(tmp_path, monkeypatch, is_held):
    write(tmp_path, "m.py", "import time\ntime.sleep(600)")
    processes, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(start(*a, **k)) or processes[-1]
    )
    monkeypatch.setattr("jaxpr_tui.control.talk._PASSING", 600 if is_held else 0)
    with closing(
        Talk(deck.parse("## Slide\n```jaxpr-tui\nm:f\n```\n" * 12), str(tmp_path), read_slide)
    ) as talk:
        for _ in range(11):
            talk.pump()
            keyboard.press(talk.session, "]")
            talk.pump()
            assert sum(process.poll() is None for process in processes) <= MAX_TRACING_SLIDES
        assert len(processes) <= 2 if is_held else talk.controllers[-1].has_started


def test_playing(path):
    talk = Talk(deck.read(str(path)), str(path.parent), read_slide)

    def screen(*keys):
        for key in keys:
            keyboard.press(talk.session, key)
            talk.pump()
        return Driver(talk.session).text

    try:
        eventually(
            lambda: talk.pump() or not any(c.session.loaded.loading for c in talk.controllers)
        )
        opening = screen()
        assert "Say this, and press D." in opening
        assert "tracers of a · 2 of 2" in opening
        assert screen("T", "j", "D") != opening
        assert screen("ctrl+r") == opening
        assert "## not a slide" in screen("pagedown")
        assert "nothing" in screen("]")
        assert "= sin" in screen("]", "]")
        assert screen("pageup", "[", "[") == opening
        assert "4 / 4" in screen("p", "G", "enter")
    finally:
        talk.close()
