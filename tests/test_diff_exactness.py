"""Whatever decides what a program computes is compared, or listed as not compared."""

import dataclasses
import functools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

from jaxpr_tui.analysis.diff import Diff
from jaxpr_tui.analysis.lens import Lens
from tests.cases import pairs
from tests.helpers import CASES, JAX, ROOT, cli, cli_json, f32, recent_jax, traced, write
from tests.programs import models
from tests.programs.zoo import CASES as ZOO

LIKE = f32(3)


def diff_of(old, new, *args):
    return Diff(Lens.of(traced(old, *args)), Lens.of(traced(new, *args)))


def counts(diff):
    kinds = [entry.kind for entry in diff.changes]
    return tuple(map(kinds.count, ("added", "removed", "changed")))


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("key", "[0, 0] → [0, 1]"),
        ("digits", "[0.0001234, 0.01, 0.1] → [0.0001226, 0.01, 0.1]"),
        ("context", "threefry_partitionable: True → False"),
        pytest.param("memory", "in pinned_host", marks=recent_jax),
        ("donation", "input x is now donated"),
        ("callback", "the code of <lambda> at pairs.py"),
        ("outputs", "output 0 was result['lo'], and is result['hi']"),
    ],
)
def test_pairs_that_differ(name, told):
    words = ["diff", f"pairs.py:{name}_a", f"pairs.py:{name}_b", "f32[3]", "--exit-code"]
    assert told in cli(*words, cwd=CASES, code=3).stdout


def test_two_processes_agree_on_every_digest(tmp_path):
    text = f"""
        import contextlib, sys, jax, jax.extend
        sys.path.append({str(ROOT)!r})
        from tests.programs.zoo import CASES
        hold = jax.extend.core.Primitive("hold")
        hold.multiple_results = True
        hold.def_abstract_eval(lambda jaxpr: [])
        def f():
            for make in CASES.values():
                with contextlib.suppress(Exception):  # An older JAX lacks some of them.
                    function, args = make()
                    jaxpr = jax.make_jaxpr(function)(*args)
                    jax.jit(hold.bind, static_argnames="jaxpr")(jaxpr=jaxpr)
    """
    write(tmp_path, "m.py", text)
    found = cli_json("diff", "m:f", "m:f", cwd=tmp_path)
    assert [found[key] for key in ("added", "removed", "changed", "interface")] == [[]] * 4
    assert len(cli_json("m:f", cwd=tmp_path)["programs"][0]["equations"]) > len(ZOO) * 0.8


def clipping(limit, factor):
    @functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
    def clip(_, x):
        return x

    backward = (lambda k, _, g: (g * k,)) if factor else (lambda k, _, g: (g + k,))
    clip.defvjp(lambda k, x: (clip(k, x), None), backward)
    return lambda x: clip(limit, x)


def sloped(slope):
    identity = jax.custom_jvp(lambda x: x)
    identity.defjvps(lambda tangent, *_: tangent * slope)
    return lambda x: identity(x)


@dataclasses.dataclass(frozen=True)
class Options:
    mode: object

    def __repr__(self):
        raise RuntimeError


def carrying(value):
    primitive = core.Primitive("carry")
    primitive.def_abstract_eval(lambda x, **_: x)
    return lambda x: primitive.bind(x, value=value)


def calling(function):
    return lambda x: jax.pure_callback(function, LIKE, x)


def with_gradient(sign):
    return jax.custom_gradient(lambda x: (x, lambda g: g * sign))


def rooted(sign):
    return lambda x: lax.custom_root(lambda y: y - x, x, lambda _, y: y, lambda _, y: y * sign)


class Kept:
    def __call__(self, value):
        return self.apply(value)

    def apply(self, value):
        return value


class Negated(Kept):
    def apply(self, value):
        return -value


def saving(name):
    return jax.checkpoint(jnp.sin, policy=jax.checkpoint_policies.save_only_these_names(name))


@pytest.mark.parametrize(
    ("make", "old", "new"),
    [
        (lambda limit: clipping(limit, True), 1.0, 2.0),
        (lambda factor: clipping(1.0, factor), True, False),
        (sloped, 1.0, 2.0),
        (calling, np.sin, np.cos),
        (lambda k: calling(functools.partial(np.add, k)), 1, 2),
        (lambda k: lambda x: jax.debug.callback(lambda v: print(v * k), x), 1, 2),
        (carrying, 1, "1"),
        (carrying, ("a, b",), ("a", "b")),
        (carrying, (*range(900), 0), (*range(900), 1)),
        (lambda n: carrying(Options((*range(900), n))), 0, 1),
        (saving, "a", "b"),
        (
            lambda n: jax.jit(jnp.sin, compiler_options={"xla_embed_ir_in_executable": n}),
            True,
            False,
        ),
        (lambda key: lambda x: {key: x}, "a", "b"),
        (lambda kind: lambda x: kind([x, x]), list, tuple),
        (lambda rest: jax.jit(lambda x: {"a": x, **rest}), {}, {"b": None}),
        (with_gradient, 1.0, -1.0),
        (rooted, 1.0, -1.0),
        (calling, Negated(), Kept()),
    ],
)
def test_other_things_that_differ(make, old, new):
    assert diff_of(make(old), make(new), LIKE).is_different
    assert not diff_of(make(old), make(old), LIKE).is_different


def test_input_paths_are_compared():
    assert diff_of(lambda x: -x, lambda y: -y, LIKE).interface == ["input 0 was x, and is y"]


def test_code_is_compared_by_content_and_not_by_name_or_line():
    def helper(v):
        return v * 2

    def first(value):
        """Only this one is documented."""
        doubled = helper(value)
        return doubled + 1

    def other_helper(w):
        return w * 2

    def second(v):
        result = other_helper(v)

        return result + 1

    same = diff_of(calling(first), calling(second), LIKE)
    assert (same.is_different, same.not_compared) == (False, [])


def test_what_cannot_be_compared_is_listed(tmp_path):
    write(
        tmp_path,
        "m.py",
        """
        import jax, numpy as np
        def make(n):
            table, log = np.ones(99, np.float32), [n]
            return lambda x: jax.pure_callback(lambda v: v + log[0], x, x) + table
        """,
    )
    words = ["diff", "m:make(1)", "m:make(2)", "f32[99]"]
    (closure,) = cli_json(*words, cwd=tmp_path)["not_compared"]
    assert "log, which <lambda> closes over" in closure
    text = cli(*words, cwd=tmp_path).stdout
    assert "no difference in what was compared" in text
    assert f"Not compared: {closure}." in text
    assert "cannot judge" in cli(*words, "--exit-code", cwd=tmp_path, code=1).stderr


def test_a_snapshot_of_release_0_1_invents_no_difference():
    program = traced(lambda x: calling(np.sin)(x) + np.float32([1, 2, 3]), LIKE)
    worded = [
        o._replace(
            context=(),
            params=tuple(p._replace(text="raw", digest="") if p.digest else p for p in o.params),
        )
        for o in program.operations
    ]
    bodies = tuple(body._replace(const_contents=()) for body in program.bodies)
    old = program._replace(python_version="", operations=tuple(worded), bodies=bodies)
    diff = Diff(Lens.of(old), Lens.of(program))
    assert not diff.is_different
    assert "release 0.1" in diff.not_compared[-1]


def runs_of_additions(diff):
    kinds = [entry.kind for entry in diff.entries]
    return sum(kind == "added" != before for before, kind in zip(["", *kinds], kinds, strict=False))


def test_a_layer_is_one_addition_in_each_pass():
    old, new = (traced(f, *args) for f, args in map(pairs.step, (8, 9)))
    diff = Diff(Lens.of(old), Lens.of(new))
    assert counts(diff)[:2] == (diff.new.count() - diff.old.count(), 0)
    assert counts(diff)[2] <= 2
    assert runs_of_additions(diff) == 3
    forward = [e.new for e in diff.changes if e.kind == "added"][:2]
    scopes = [diff.new.flat.provenance.scopes[diff.new.flat.scopes[e]].names for e in forward]
    assert scopes == [("layer_8",)] * 2


@pytest.mark.parametrize("has_scopes", [True, False])
def test_a_layer_of_a_gpt_rewires_only_its_neighbours(has_scopes):
    programs = [traced(f, *args) for f, args in map(models.gpt, (4, 5))]
    if not has_scopes:
        programs = [
            p._replace(scopes=tuple(s._replace(text="") for s in p.scopes)) for p in programs
        ]
    diff = Diff(*map(Lens.of, programs))
    assert counts(diff)[:2] == (diff.new.count() - diff.old.count(), 0)
    assert counts(diff)[2] <= 8
    # Adam goes over the parameters three times.
    assert runs_of_additions(diff) == 5


def test_the_results_of_a_call_over_all_layers_pair_by_path():
    scaled = jax.jit(lambda tree: jax.tree.map(lambda w: w * 2, tree))

    def update(tree):
        return jax.tree.map(jnp.add, tree, scaled(tree))

    old, new = (traced(update, {f"layer_{i}": LIKE for i in range(n)}) for n in (10, 11))
    assert counts(Diff(Lens.of(old), Lens.of(new))) == (2, 0, 1)


def sequence(names):
    def function(x):
        for name in names:
            x = getattr(lax, name)(x)
        return x

    return function


def test_thousands_of_insertions_invent_no_removal():
    choose = random.Random(0)
    old = choose.choices(["sin", "cos", "neg"], k=3000)
    new = [name for kept in old for name in (kept, choose.choice(["sin", "cos"]))]
    diff = diff_of(sequence(old), sequence(new), LIKE)
    assert (counts(diff), diff.not_compared) == ((3000, 0, 0), [])


def test_giving_up_on_an_exact_alignment_is_said():
    old, new = (random.Random(n).choices(["sin", "cos", "neg", "exp"], k=4000) for n in (1, 2))
    assert "exact alignment" in diff_of(sequence(old), sequence(new), LIKE).not_compared[0]


EDITS = ["literal", "param", "const", "wiring", "context"]


def edited_program(seed, edit=None):
    """Random steps in random nested bodies. `edit` changes one thing about one of the steps."""
    choose = random.Random(seed)
    steps = [(choose.random(), choose.choice([None, "jit", "scan", "cond"])) for _ in range(6)]
    target = choose.randrange(len(steps))

    def step(number, here, x, y):
        literal, table = np.float32(number), np.float32([number, 1, 2])
        if here == "literal":
            literal = np.nextafter(literal, np.float32(9))
        if here == "const":
            table[0] = np.nextafter(table[0], np.float32(9))
        with set_xla_metadata(tag="other" if here == "context" else "usual"):
            z = x * literal + table
        z = lax.cumsum(z, reverse=here == "param")
        return (y - z if here == "wiring" else z - y), x

    def function(*state):
        for index, (number, holder) in enumerate(steps):
            body = functools.partial(step, number, edit if index == target else None)
            if holder == "jit":
                state = jax.jit(body)(*state)
            elif holder == "scan":
                state = lax.scan(lambda c, _, body=body: (body(*c), None), state, length=2)[0]
            elif holder == "cond":
                state = lax.cond(state[0][0] > 0, body, lambda x, y: (x, y), *state)
            else:
                state = body(*state)
        return state

    return function


@pytest.mark.parametrize("seed", range(8 if JAX >= (0, 10) else 2))
def test_any_one_edit_of_a_random_program_is_reported(seed):
    original = Lens.of(traced(edited_program(seed), LIKE, LIKE))
    for edit in [None, *EDITS]:
        diff = Diff(original, Lens.of(traced(edited_program(seed, edit), LIKE, LIKE)))
        assert diff.is_different == (edit is not None), edit
        assert diff.not_compared == []
