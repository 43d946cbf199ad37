"""Each piece of state is changed by its owner alone, and drawing changes none."""

import ast
from array import array
from collections import deque

import jax
import jax.numpy as jnp
import pytest

from tests.helpers import ROOT, Driver, answered, f32, kept

# What is still being made, or is a library's, which has no other way to be set.
UNOWNED = ("options.", "fold.", "self.folds[", "lexer.")
ROOMS = ["view", "render", "control", "output", "cli", "ui", "loading"]


def foreign_assignments(source):
    """Of attributes, on anything other than `self`."""
    return [
        ast.unparse(node)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, (ast.Store, ast.Del))
        and ast.unparse(node.value) != "self"
        and not ast.unparse(node).startswith(UNOWNED)
    ]


def test_no_attribute_is_assigned_from_outside():
    assert foreign_assignments("self.a = self.b.c = d.e = 1") == ["self.b.c", "d.e"]
    paths = [path for room in ROOMS for path in (ROOT / "jaxpr_tui" / room).rglob("*.py")]
    found = {path.name: foreign_assignments(path.read_text("utf-8")) for path in paths}
    assert {name: targets for name, targets in found.items() if targets} == {}


def state_of(value, seen):
    """All that the view holds, down to the records and caches of the lower layers."""
    if isinstance(value, (str, bytes, int, float, bytearray, array, type(None))):
        return repr(value)
    if isinstance(value, dict):
        return [(state_of(key, seen), state_of(part, seen)) for key, part in value.items()]
    if isinstance(value, (list, set, deque)):
        return [state_of(part, seen) for part in value]
    is_view = type(value).__module__.startswith("jaxpr_tui.view") and hasattr(value, "__dict__")
    if not is_view or id(value) in seen:
        return id(value)
    seen.add(id(value))
    return state_of(vars(value), seen)


@pytest.mark.parametrize(
    "keys",
    ["w", "c tab j", "L tab w", "X tab j w", "R enter", "report:memory", "? G", "p", "w t tab G"],
)
def test_drawing_changes_nothing(keys):
    trace = kept(jax.grad(lambda x: jnp.tanh(x @ x).sum()), f32(3, 3))
    answers = (answered(trace, kind).attachments[0] for kind in ("stablehlo", "hlo", "values"))
    driver = Driver.of(trace.program._replace(attachments=tuple(answers))).press(keys)
    layout = driver.screen.resize(driver.session, 80, 24)
    before = state_of([driver.session, driver.screen], set())
    driver.screen.draw(driver.session, layout)
    assert state_of([driver.session, driver.screen], set()) == before
