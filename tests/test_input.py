"""The footer, the scrollbar, the prompt, the mouse and the keys of the StableHLO pane."""

import pytest

from tests.helpers import ROOT, needs


@pytest.fixture
def saved(launch, monkeypatch):
    monkeypatch.chdir(ROOT)
    return lambda size=(120, 36): launch("tests/fixtures/screens.jaxprz", cwd="", size=size)


def cursor_line(driver):
    return next(line for line in driver.lines[2:] if line.startswith("›"))


@pytest.mark.parametrize(
    ("keys", "start"),
    [
        ("", "j k move  Enter open  O output  ? help  q quit"),
        (
            "enter",
            "p programs  w variable  D DCE  t tracers  / search  j k move  m view  R reports",
        ),
        ("enter w", "p programs  w variable  d definition  u next use  D DCE  t tracers  o origin"),
        ("enter 1G", "p programs  Space fold  w variable  D DCE  t tracers  < back  / search"),
        ("enter 1G space", "p programs  Space unfold"),
        ("enter D", "p programs  w variable  D undo DCE"),
        ("enter t", "p programs  t unwrap tracer  T rewrap  w variable"),
        ("enter f text:sin enter", "p programs  Esc show all  w variable"),
        ("enter / text:sin enter", "p programs  n next match"),
        ("enter 1G enter", "p programs  Backspace zoom out"),
        ("enter c", "p programs  Tab to source"),
        ("enter L", "p programs  Tab to StableHLO"),
        ("enter tab", "j k scroll  Tab next pane  ? help"),
        ("enter c tab", "j k line  Enter its equations  h l frame  e edit  Tab next pane  ? help"),
        ("enter L tab", "w %value  d definition  u next use  Enter equation  Tab next pane"),
        (
            "enter report:memory",
            "Enter to the equations  h l along the plot  Esc back  m by caller  R reports",
        ),
        ("enter ?", "j k scroll  Space next page  Esc back"),
    ],
)
@needs("compiler")
def test_the_footer_offers_what_matters_now(saved, keys, start):
    assert saved((200, 36)).press(keys).lines[-1].startswith(f" {start}")


def test_a_narrow_footer_keeps_help_and_quit_and_shows_a_count(saved):
    assert saved((30, 24)).press("enter").lines[-1] == " p programs  ? help  q quit"
    assert saved().press("enter 4 2").lines[-1].endswith(" 42")


def scrollbar(driver):
    return "".join(line[79] for line in driver.lines[2:-1])


def test_the_scrollbar_shows_the_window_and_the_marks_and_takes_a_click(saved):
    driver = saved().press("j enter m m E g")
    assert scrollbar(driver).rstrip("│") in ("┃" * n for n in range(3, 9))
    assert scrollbar(driver.press("G")).lstrip("│").strip("┃") == ""
    assert {"●", "○"} <= set(scrollbar(driver.press("/ text:prim:one_minus* enter escape w")))
    assert scrollbar(driver.press("escape / text:prim:tanh enter")).count("•") >= 2
    driver.press("escape").click_at(79, 34)
    assert scrollbar(driver).endswith("┃")
    assert scrollbar(saved().press("enter")) == "│" * 33


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("text:x", "x"),
        ("backspace", "prim:sin dea"),
        ("left text:x", "prim:sin deaxd"),
        ("left left right text:x", "prim:sin deaxd"),
        ("home text:-", "-prim:sin dead"),
        ("ctrl+a delete", "rim:sin dead"),
        ("home end text:x", "prim:sin deadx"),
        ("home ctrl+e space text:x", "prim:sin dead x"),
        ("ctrl+w", "prim:sin"),
        ("ctrl+w ctrl+w", "prim:"),
        ("left ctrl+u", "d"),
        ("home right ctrl+k", "p"),
    ],
)
def test_editing_a_prompt(saved, keys, text):
    driver = saved().press(f'enter f text:"prim:sin dead" enter f {keys}')
    assert driver.lines[-1].removeprefix(" filter ").split("  ")[0] == text


def test_a_long_prompt_keeps_its_caret_in_view(saved):
    line = saved((30, 24)).press(f"enter f text:{'a' * 40}z").lines[-1]
    assert line.startswith(" filter …aaa")
    assert "az" in line


def test_clicks_on_pages_and_panes(saved):
    driver = saved((120, 50)).click("step#2")
    assert "step#2" in cursor_line(driver)
    assert "step#2 (3 of 4)" in driver.click("step#2").lines[1]
    assert "Go to the mark" in driver.press("report:memory").click("0 ┤", 5).text
    driver.press("escape p g enter 2G c").click("on_screen.py:36 in small")
    assert "frame 2 of 2" in driver.text
    assert driver.lines[-1].startswith(" j k line")
    assert driver.click("= sin", 2).lines[-1].startswith(" p programs")


def test_the_wheel_scrolls_what_is_under_it(saved):
    driver = saved((120, 12)).press("j enter E 1G")
    tree, detail = driver.lines[3][:78], driver.lines[3][80:]
    assert (driver.wheel(100, 5, 3).lines[3][:78], driver.lines[3][80:] != detail) == (tree, True)
    assert driver.wheel(5, 5, 3).lines[3][:78] != tree
    first = driver.press("?").lines[4]
    assert driver.wheel(5, 5, 1).lines[3] == first


def stablehlo_line(driver):
    return next(line[60:] for line in driver.lines[2:] if line[60:61] == "›")


@needs("compiler")
def test_following_a_value_in_the_stablehlo(saved):
    driver = saved().press("enter L 0G tab w")
    assert "%0 is an operation's result · 1 use" in driver.text
    assert "call @squared(%0)" in stablehlo_line(driver.press("u"))
    assert "jit[squared]" in cursor_line(driver)
    assert "%0 = stablehlo.sine" in stablehlo_line(driver.press("d"))
    assert "call @squared(%0)" in stablehlo_line(driver.press("U"))
    assert "%0 is" in driver.press("b").text
    assert "%arg0 is a block argument" in driver.press("k b").text
    assert "block argument" not in driver.press("escape").text
    assert "%1 is" in driver.click("%1 = call", 1).text
    assert driver.press("enter").lines[-1].startswith(" p programs")


@needs("compiler")
def test_paging_through_a_long_line_of_stablehlo(saved):
    driver = saved().press("j enter L tab 2G")
    assert "func.func public @main" in stablehlo_line(driver)
    assert stablehlo_line(driver.press("l")).startswith("›  …")
    assert "func.func public @main" in stablehlo_line(driver.press("h"))
