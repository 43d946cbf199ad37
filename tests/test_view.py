"""The keys and the mouse, on the view's state alone."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxpr_tui.protocol.messages import Question
from jaxpr_tui.view.effects import CopyToClipboard, OpenEditor, Quit
from jaxpr_tui.view.input.commands import commands
from tests.helpers import Driver, f32, traced


@jax.jit
def squared(v):
    return v * v


def model(w, x):
    h = jnp.tanh(x @ w)
    _unused = jnp.sin(h)
    with jax.named_scope("head"):
        y = squared(h)
    z, _ = lax.scan(lambda c, _: (jnp.cos(c), None), y, length=3)
    return lax.cond(z.sum() > 0, lambda: z + h, lambda: -z)


def chain(x):
    for _ in range(200):
        x = squared(x) + 1
    return x


@pytest.fixture(scope="module")
def program():
    return traced(model, f32(3, 3), f32(2, 3))


@pytest.fixture
def driver(program):
    return Driver.of(program)


@pytest.fixture
def long():
    return Driver.of(traced(chain, f32(3)), view="tree")


def primitive(driver):
    return driver.explorer.flat.operation(driver.explorer.item).primitive.replace("pjit", "jit")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("j j", "dot_general"),
        ("3j", "tanh"),
        ("down down down up", "dot_general"),
        ("4G", "mul"),
        ("0G", "dot_general"),
        ("3G J", "scan"),
        ("5G K", "jit"),
        ("4G H", "jit"),
        ("4G h", "jit"),
        ("3G l j", "mul"),
        ("3G h j", "scan"),
        ("3G space j", "scan"),
        ("4G space j", "scan"),
        ("3G left right j j", "mul"),
        ("4G C", "jit"),
        ("C E 3G j j", "mul"),
        ("3G enter j", "mul"),
        ("3G enter G backspace", "jit"),
        ("C 6G", "cos"),
    ],
)
def test_moving_and_folding(driver, keys, expected):
    assert primitive(driver.press(keys)) == expected


def test_a_small_program_opens_unfolded_and_a_large_one_folded_with_counts(driver, long):
    assert driver.explorer.tree.size == driver.explorer.outline.size
    assert long.explorer.tree.size == 402
    assert "1 eqn" in long.text


def test_paging(long):
    tree = long.explorer.tree
    assert long.press("pagedown").explorer.tree.cursor == tree.height
    assert long.press("ctrl+u").explorer.tree.cursor == tree.height - tree.height // 2
    assert long.press("end").row.startswith("out")
    assert long.press("pageup home").row.startswith("in")


def test_the_breadcrumb_names_the_bodies(driver):
    assert driver.press("6G").lines[1].strip() == "model › scan 5 › body"
    assert "cond 10 › branch 0 (False)" in driver.press("11G").lines[1]


def marks(driver, mark):
    return [line for line in driver.lines if mark in line[:6]]


def test_definition_and_uses_differ_without_colour(driver):
    driver.press("1G w")
    assert (len(marks(driver, "●")), len(marks(driver, "○"))) == (1, 3)
    assert [primitive(driver.press(key)) for key in ["u", "*", "u", "u", "U", "#", "d"]] == [
        *("sin", "jit", "cond", "sin", "cond", "jit", "tanh")
    ]
    assert driver.selected == driver.row[0]


def test_an_operand_used_twice_counts_twice_and_being_returned_is_a_use(driver):
    assert "2 uses" in driver.press("4G b").text
    assert "mul, operands 0, 1" in driver.text
    assert "operand 0 of" in driver.text
    assert "returned" in driver.press("w").text


def test_selection_goes_by_identity_not_by_name(long):
    long.press("E 1G w")
    assert long.explorer.selection.use_count == 1
    assert len(marks(long, "●")) == 1


def test_a_folded_row_counts_the_marks_that_it_hides(driver):
    assert len(marks(driver.press("1G w"), "·")) >= 4
    assert "·2" in next(line for line in driver.press("C").lines if "squared" in line)


def test_origin_and_history(driver):
    assert primitive(driver.press("5G b o")) == "mul"
    assert primitive(driver.press("<")) == "scan"
    assert primitive(driver.press(">")) == "mul"
    assert "2 origins" in driver.press("escape 10G o").text
    assert primitive(driver.press("j enter")) == "add"
    assert primitive(driver.press("ctrl+o")) == "cond"


def test_slices_say_what_they_hide_and_escape_undoes_them(driver):
    everything = driver.shown
    assert driver.press("4G s").shown[:2] == ["dot_general", "tanh"]
    assert len(driver.shown) == 4
    assert "9 hidden: what" in driver.lines[1]
    assert driver.press("escape").shown == everything
    assert "sin" not in driver.press("S").shown


@pytest.mark.parametrize("keys", ["", "2G", "2G w", "1G w 11G", "C 5G", "m 2G c", "3G enter"])
@pytest.mark.parametrize("size", [(120, 36), (80, 14)])
def test_dce_twice_restores_the_screen(program, keys, size):
    driver = Driver.of(program, size=size).press(keys)
    before = driver.draw()
    assert "sin" not in driver.press("D").shown
    assert driver.press("D").draw() == before


def test_use_counts_follow_dce(driver):
    assert "3 uses" in driver.press("1G w").text
    assert "2 uses" in driver.press("D").text


def test_search_looks_inside_folds_as_you_type_and_escape_restores(long):
    before = long.press("j k").draw()
    assert "1 of 200" in long.press("/ text:prim:mul").text
    assert primitive(long) == "mul"
    assert long.press("escape").draw() == before
    assert "3 of 200" in long.press("/ text:prim:mul enter n n").text
    assert "200 of 200" in long.press("3N").text


def test_the_header_marks_a_query_that_it_cuts(driver):
    driver.press('/ text:"prim:dot_general -scope:head/and/more" enter')
    assert driver.lines[1].endswith("prim:dot_general -scope:head/…")


def test_a_malformed_query_is_explained_and_changes_nothing(driver):
    everything = driver.shown
    assert "There is no dtype" in driver.press("f text:dtype:nope enter").text
    assert driver.press("escape").shown == everything


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("tanh", ["tanh"]),
        ("TANH", []),
        ("prim:reduce_*", ["reduce_sum"]),
        ("PRIM: cos", ["scan", "cos"]),
        ("dead", ["sin"]),
        ("dtype:bool", ["gt"]),
        ("dtype:int32", ["convert_element_type"]),
        ("shape:2,* prim:*n*h", ["tanh"]),
        ("shape:2, 3 dead", ["sin"]),
        ("bytes<2", ["gt"]),
        ("bytes>1mb", []),
        ("bytes > 0.02kB prim:dot*", ["dot_general"]),
        ("scope:head -prim:*jit", ["jit", "mul"]),
        ("file:test_view.py:20", ["dot_general", "tanh"]),
        ("-file:test_view.py", []),
        ("length=3 prim:scan", ["scan"]),
    ],
)
def test_queries(program, query, expected):
    shown = Driver.of(program, filter=query).shown
    assert [name.replace("pjit", "jit") for name in shown] == expected


def test_cursor_folds_and_selection_survive(driver):
    driver.press("3G h 6G w")
    selected, tree = driver.selected, driver.explorer.tree
    for keys in ("D", "f text:tanh enter escape", "m", "m", "m", "D"):
        driver.press(keys)
        assert (primitive(driver), driver.selected) == ("cos", selected)
        assert not tree.is_open(driver.explorer.outline.row_of(3))
    for size in ((40, 12), (200, 60), (80, 24)):
        driver.size = size
        assert any(line.startswith("›") and "cos" in line for line in driver.lines)


def test_a_group_has_its_count_and_its_result_and_the_pane_their_bytes(driver):
    row = next(line for line in driver.press("m m i").lines if " head" in line)
    assert row.split()[-2:] == ["2", "f32[2,3]"]
    assert "2 equations, whose results take 24 B" in driver.click(" head", 3).press("i").text


def test_long_lists_fold_by_path_and_rows_keep_to_their_line():
    params = {"layers": [{"w": f32(2), "b": f32(2)} for _ in range(30)]}
    driver = Driver.of(traced(lambda params: jax.jit(lambda p: p)(params), params), size=(80, 24))
    assert driver.row == "params['layers']"
    assert driver.press("l 4j").row == "params['layers'][3]"
    assert " …5" in driver.press("g C j").text


def test_regrouping_keeps_the_cursor_on_a_group_that_both_have(driver):
    assert driver.press("m 3G H").row == "head"
    assert driver.press("m").row == "head"


def test_a_slice_keeps_the_output_that_it_starts_from(driver):
    row = driver.press("G").row
    assert driver.press("s").row == row


def test_the_source_pane_works_both_ways(driver):
    marked = [
        span.text
        for line in driver.press("g j j c").draw()
        for span in line
        if "expression" in span.role
    ]
    assert set(marked) == {"x @ w"}
    assert " 2│    h = jnp.tanh(x @ w)" in driver.text
    assert "1 match: test_view.py:21" in driver.press("tab j").text
    assert primitive(driver.press("enter")) == "sin"
    assert "test_view.py:16 in squared" in driver.press("4G").text
    assert "test_view.py:23 in model · frame 2" in driver.press("tab h").text


def test_the_detail_pane_explains_params_and_scrolls(program):
    driver = Driver.of(program, size=(130, 12)).press("j j")
    assert "contracts lhs axis 1 with rhs axis 0" in driver.text
    assert "─ test_view.py:" not in driver.text
    assert "─ test_view.py:" in driver.press("tab G").text
    assert "dimension_numbers" not in driver.press("i").text


def test_the_detail_pane_shows_roles_rules_effects_and_consts():
    @jax.custom_jvp
    def smooth(x):
        return x * jnp.arange(2.0)[0]

    @smooth.defjvp
    def smooth_rule(primals, tangents):
        return smooth(*primals), tangents[0]

    table = jnp.array([1.5, 2.5])

    def function(x):
        jax.debug.print("{}", x)
        return lax.scan(lambda c, t: (smooth(c) + t + x, None), x, table)[0]

    driver = Driver.of(traced(function, f32()), size=(160, 70))
    assert "value [1.5, 2.5]" in driver.text
    assert "effects" in driver.press("j j").text
    assert all(f"· {role}" in driver.press("1G").text for role in ("const", "carry", "xs"))
    assert "smooth_rule" in driver.press("2G").text
    assert f"at tests/test_view.py:{smooth_rule.__code__.co_firstlineno}" in driver.text


def test_the_mouse(driver, long):
    assert primitive(driver.click("= tanh", 3)) == "tanh"
    name = driver.row[0]
    assert driver.click(f"sin {name}", 4).selected == name
    assert "= mul" not in driver.click("▾").text
    assert primitive(driver.click("defined")) == "tanh"
    assert "Keep only the equations" in driver.click("? help").press("space").text
    long.wheel(5, 5, 30)
    assert long.explorer.tree.top == 30


def test_the_palette_finds_a_command_by_name(driver):
    assert "sin" not in driver.press(": text:dce enter").shown
    assert "commands" not in driver.lines[2]


@pytest.mark.parametrize("position", range(len(commands())), ids=[c.label for c in commands()])
def test_each_command_of_the_palette_does_what_its_key_does(program, position):
    by_key, by_palette = (Driver.of(program).press("1G w 4G") for _ in range(2))
    by_key.press(commands()[position].keys.split()[0])
    by_palette.press(": " + "down " * position + "enter")
    assert by_palette.lines[1:] == by_key.lines[1:]
    effects = [
        [it._replace(id=0) if isinstance(it, Question) else it for it in driver.session.effects]
        for driver in (by_palette, by_key)
    ]
    assert effects[0] == effects[1]


def test_help_lists_every_key_and_explains_the_marks(program):
    text = Driver.of(program, size=(120, 120)).press("?").text
    assert all(command.help in text for command in commands())
    assert "A jaxpr is" in text


def test_effects(driver):
    driver.press("1G y e q")
    assert driver.session.effects == [
        CopyToClipboard(driver.row),
        OpenEditor(__file__, 20),
        Quit(0),
    ]


def test_a_literal_has_the_digits_of_its_dtype():
    assert (
        Driver.of(traced(lambda x: x + jnp.float32(1e-5), f32())).press("j").row.endswith(" 1e-05")
    )


def test_reset(driver):
    before = driver.draw()
    assert driver.press("D m c 4G w t f text:mul enter ctrl+r").draw() == before
