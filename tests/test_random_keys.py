"""No sequence of keys, clicks and resizes crashes the view or loses its cursor."""

import random

import jax
import pytest

from jaxpr_tui.view.input import keyboard
from jaxpr_tui.view.input.commands import bindings
from jaxpr_tui.view.layout.screen import Screen
from tests.helpers import SNAPSHOT_JOB, Driver, f32, traced
from tests.random_programs import WIDTH, random_function

KEYS = [*bindings(), *"0123", *["j", "w", "enter", "escape", "tab"] * 4]
TYPED = [
    "prim:sin enter",
    "dead enter",
    "-prim:add enter",
    "nothing enter",
    "bytes> enter escape",
    "escape",
]
SIZES = [(120, 36), (80, 24), (40, 12), (100, 9), (200, 60), (12, 3), (1, 1)]


def programs(seed):
    function = random_function(seed)

    def failing(*values):
        return jax.jit(lambda x: bool(x + 1))(function(*values)[0])

    many = traced(lambda tree: jax.tree.map(lambda x: x * 2, tree), {"a": [f32()] * 9, "b": f32(2)})
    others = [many, traced(failing, *[f32()] * WIDTH), traced(lambda: ())]
    edited = traced(random_function(seed + 1), *[f32()] * WIDTH)._replace(first_trace=0)
    return traced(function, *[f32()] * WIDTH, lowered=True), edited, others[seed % 3]


@pytest.mark.parametrize("seed", range(18))
def test_random_input(seed):
    choose = random.Random(seed)
    driver = Driver.of(*programs(seed), job=SNAPSHOT_JOB)
    for _ in range(600):
        roll, (width, height) = choose.random(), driver.size
        point = choose.randrange(width), choose.randrange(height)
        if driver.session.workspace.prompt and roll < 0.5:
            driver.press(f"text:{choose.choice(TYPED)}".replace("text:escape", "escape"))
        elif roll < 0.85:
            keyboard.press(driver.session, choose.choice(KEYS))
        elif roll < 0.95:
            driver.click_at(*point)
        elif roll < 0.98:
            driver.wheel(*point, choose.choice([-3, 3]))
        else:
            driver.size = choose.choice(SIZES)
        lines = driver.draw()
        if roll < 0.2:  # What is kept from the last frame changes nothing.
            assert Screen().show(driver.session, *driver.size).lines == lines
        tree = driver.explorer.tree
        assert list(tree.visible) == sorted(set(tree.visible))
        if tree.size:
            assert tree.shown[tree.row]
            assert tree.top <= tree.cursor < tree.top + tree.height
        else:
            assert 1 not in tree.shown or tree.zooms
