import itertools
import random

import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax import lax

from jaxpr_tui.analysis.diff import Diff, alignment
from jaxpr_tui.analysis.lens import Lens
from tests.helpers import Driver, cli, cli_json, f32, traced, write
from tests.random_programs import WIDTH, random_function


def changes(old, new, *args):
    diff = Diff(Lens.of(traced(old, *args)), Lens.of(traced(new, *args)))
    return [
        (entry.kind, diff.side(entry)[0].operation(diff.side(entry)[1]).primitive, *entry.aspects)
        for entry in diff.changes
    ]


@given(st.text("abc", max_size=12), st.text("abc", max_size=12))
def test_alignment_is_a_longest_common_subsequence(old, new):
    lengths = {}
    for i, j in itertools.product(range(len(old)), range(len(new))):
        diagonal = lengths.get((i - 1, j - 1), 0) + (old[i] == new[j])
        lengths[i, j] = max(diagonal, lengths.get((i - 1, j), 0), lengths.get((i, j - 1), 0))
    pairs = alignment.align(old, new)
    assert len(pairs) == max(lengths.values(), default=0)
    assert all(old[i] == new[j] for i, j in pairs)
    assert all(a < c and b < d for (a, b), (c, d) in itertools.pairwise(pairs))


def test_very_different_sequences_still_align_validly():
    choose = random.Random(0)
    old, new = ([choose.randrange(50) for _ in range(size)] for size in (3000, 2000))
    pairs = alignment.align(old, new)
    assert len(pairs) > 300
    assert all(old[i] == new[j] for i, j in pairs)
    assert all(a < c and b < d for (a, b), (c, d) in itertools.pairwise(pairs))


@pytest.mark.parametrize("seed", range(10))
def test_a_program_equals_itself(seed):
    assert changes(random_function(seed), random_function(seed), *[f32()] * WIDTH) == []


def chain(edit=None, at=None):
    def function(x, y):
        for step in range(60):
            here = edit if step == at else None
            z = x if here == "remove" else lax.cos(x) if here == "replace" else lax.sin(x)
            z = lax.tanh(z) if here == "insert" else lax.sin(z) if here == "repeat" else z
            z = z * (3.0 if here == "literal" else 2.0)
            x = z + (x if here == "rewire" else y)
        return x

    return function


EDITS = {
    "insert": ("added", "tanh"),
    "repeat": ("added", "sin"),
    "remove": ("removed", "sin"),
    "replace": ("changed", "cos", "primitive"),
    "literal": ("changed", "mul", "wiring"),
    "rewire": ("changed", "add", "wiring"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_one_edit_in_a_chain_of_repeated_steps_is_one_change(edit):
    for at in (0, 59, *random.Random(edit).sample(range(60), 4)):
        assert changes(chain(), chain(edit, at), f32(2), f32(2)) == [EDITS[edit]]


def test_changes_inside_bodies_and_in_params():
    def looping(step, axis):
        return lambda x: lax.scan(lambda c, _: (step(c), None), x, length=2)[0].sum(axis)

    found = changes(looping(jnp.sin, 0), looping(lambda c: jnp.sin(-c), 1), f32(2, 2))
    assert found == [("added", "neg"), ("changed", "reduce_sum", "params")]


def test_the_view_folds_what_is_unchanged_and_steps_through_the_rest():
    old, new = (traced(function, f32(2), f32(2)) for function in (chain(), chain("insert", 30)))
    driver = Driver.of(old, new._replace(first_trace=0)).press("enter =")
    assert "1 added, 0 removed, 0 changed" in driver.text
    assert "91 unchanged equations" in driver.text
    assert "tanh" in driver.press("n enter").row


def test_the_command(tmp_path, launch):
    write(
        tmp_path,
        "m.py",
        "import jax.numpy as jnp\nold = lambda x: jnp.sin(x)\nnew = lambda x: jnp.sin(-x)",
    )
    found = cli_json("diff", "m:old", "m:new", "f32[2]", cwd=tmp_path)
    assert [(e["primitive"], e["source"]) for e in found["added"]] == [("neg", "m.py:3")]
    assert (found["format"], found["removed"], found["changed"]) == (1, [], [])
    assert "+ " in cli("diff", "m:old", "m:new", "--exit-code", cwd=tmp_path, code=3).stdout
    same = cli("diff", "m:old", "m:old", "f32[2]", "--exit-code", cwd=tmp_path)
    assert "no difference" in same.stdout
    assert "no difference" in cli("diff", "m:new", "m:new", "--filter", "sin", cwd=tmp_path).stdout
    driver = launch("diff", "m:old", "m:new", cwd=tmp_path)
    assert "1 added" in driver.text
    assert "1 added" in driver.press("r").text
    assert "name 'gone'" in launch("diff", "m:gone", "m:new", cwd=tmp_path).text
