"""One key that a script gives to several calls. Each script has many functions, to start once."""

import pytest

from tests.features.checks.test_command import check, code_at, script
from tests.helpers import cli, needs_nnx, recent_jax

START = """
    from functools import partial
    from jax.random import PRNGKey, bernoulli, categorical, fold_in, key, normal, permutation, split
    def run(step, state, *arguments, steps=5):
        for i in range(steps):
            state = step(state, *(it(i) if callable(it) else it for it in arguments))
    w = jnp.ones(64)
"""


def outcome(directory, text):
    """The functions with a finding, and those that are only named."""
    answer = check("s.py", script(directory, START + text))
    assert {it["check"] for it in [*answer["findings"], *answer["skipped"]]} <= {"key-reuse"}
    assert answer["code"] == (3 if answer["findings"] else 0)
    named = {it["why"].partition(":")[0] for it in answer["skipped"]}
    assert all("may be meant" in it["why"] for it in answer["skipped"])
    return {it["program"]: it for it in answer["findings"]}, named


def test_a_step_that_draws_the_same_numbers_again_is_found(tmp_path):
    text = """
    @partial(jax.jit, donate_argnums=0)
    def typed(w, k): return w - normal(k, w.shape)
    run(typed, w + 1, key(1))

    @jax.jit
    def made_anew(w, k): return w - normal(split(k)[1], w.shape)
    run(made_anew, w, lambda i: PRNGKey(2))

    @jax.jit
    def never_advanced(state): return state[0] - normal(state[1], (64,)), state[1]
    run(never_advanced, (w, key(3)))

    outer = key(4)
    @jax.jit
    def captured(w): return w - normal(outer, w.shape)
    run(captured, w)

    @jax.jit
    def seeded(w): return w - jax.grad(lambda w: (w * bernoulli(key(5), 0.5, w.shape)).sum())(w)
    run(seeded, w)

    @jax.jit
    def each_epoch(w, k): return w - normal(k, w.shape)
    run(each_epoch, w, lambda i: fold_in(key(6), i % 3), steps=6)

    @jax.jit
    def scanned(w, k):
        return jax.lax.scan(lambda w, k: (w - normal(k, w.shape), None), w, split(k, 500))[0]
    run(scanned, w, key(7))

    @jax.jit
    def decode(token, k): return categorical(k, jnp.zeros((9, 9))[token])
    run(decode, jnp.arange(8), key(8))

    @jax.jit
    def one_of_several(w, keys):
        for k in keys:
            w = w - normal(k, w.shape)
        return w
    run(one_of_several, w, lambda i: [key(30 + i), key(40)])

    @jax.jit
    def ahead(w, k): return w - normal(k, w.shape)
    run(ahead.lower(w, key(9)).compile(), w, key(9))
    """
    found, named = outcome(tmp_path, text)
    assert named == set()
    assert set(found) == {
        *("typed", "made_anew", "never_advanced", "captured", "seeded", "each_epoch"),
        *("scanned", "decode", "ahead", "one_of_several"),
    }
    assert "def typed" in code_at(found["typed"]["source"], tmp_path)
    assert "state = step(" in code_at(found["typed"]["related"][0], tmp_path)
    assert "Call 5 draws the same numbers as call 2" in found["each_epoch"]["message"]
    assert "the same state[1]." in found["never_advanced"]["message"]
    assert "was captured" in found["captured"]["message"]


def test_a_repeat_that_may_be_meant_is_named_and_is_no_finding(tmp_path):
    text = """
    @jax.jit
    def evaluate(w, k): return (w * normal(k, w.shape)).sum()
    [evaluate(w + i, key(1)) for i in range(5)]

    @jax.jit
    def metric(total, x, k): return total + (x * normal(k, x.shape)).mean()
    run(metric, jnp.float32(0), lambda i: w + i, key(2))

    @jax.jit
    def greedy(token, heat, k):
        logits = jnp.eye(9)[token]
        return jnp.where(heat > 0, categorical(k, logits), logits.argmax(-1))
    run(greedy, jnp.arange(8), 0.0, key(3))

    @jax.jit
    def no_dropout(w, k): return w * bernoulli(k, 1.0, w.shape)
    run(no_dropout, w, key(4))

    @jax.jit
    def shuffled(w, k, i): return jnp.sin(w) + permutation(k, 640).reshape(10, 64)[i]
    run(shuffled, w, key(5), lambda i: i)

    @jax.jit
    def features(w): return jnp.tanh(normal(key(6), (64, 64)) @ w)
    run(features, w)

    @jax.jit
    def kept_until_used(w, k, is_due): return w + jnp.where(is_due, normal(k, w.shape), 0)
    run(kept_until_used, w, lambda i: key(70 + i // 2), lambda i: i % 2 == 1, steps=12)

    @jax.jit
    def sweep(w, k): return w - normal(k, w.shape)
    for _ in range(2):
        run(sweep, w, lambda i: fold_in(key(8), i))

    @jax.jit
    def another(k): return normal(k)
    another(key(1))
    """
    assert outcome(tmp_path, text) == (
        {},
        {
            *("evaluate", "metric", "greedy", "no_dropout", "shuffled", "features"),
            *("kept_until_used", "sweep", "another"),
        },
    )


def test_a_key_of_which_the_inputs_do_not_tell_is_named(tmp_path):
    text = """
    @jax.jit
    def seldom(w, k, i): return w - normal(fold_in(k, i // 100), w.shape)
    run(seldom, w, key(1), lambda i: i)

    @jax.jit
    def new_anyway(w, k, i): return w - normal(fold_in(k, i // 100), w.shape)
    run(new_anyway, w, lambda i: key(10 + i), lambda i: i)
    """
    (skipped,) = check("s.py", script(tmp_path, START + text), 0)["skipped"]
    assert skipped["why"].startswith("seldom: At s.py:")
    assert "do not tell whether each call has a new key" in skipped["why"]


def test_a_key_that_changes_is_not_mentioned(tmp_path):
    text = """
    @jax.jit
    def given(w, k): return w - normal(k, w.shape)
    run(given, w, lambda i: key(10 + i))

    @jax.jit
    def folded(state, k): return state[0] - normal(fold_in(k, state[1]), (64,)), state[1] + 1
    run(folded, (w, jnp.int32(0)), key(2))

    @jax.jit
    def carried(state):
        k, part = split(state[1])
        return state[0] - normal(part, (64,)), k
    run(carried, (w, key(3)))

    for base in (key(20), key(21)):
        run(jax.jit(lambda w, i, base=base: w - normal(fold_in(base, i), (64,))), w, lambda i: i)

    @jax.jit
    def unread(w, k): return w - 1
    run(unread, w, key(4))

    @jax.jit
    def accepted(w, k): return normal(k, w.shape) * w  # jaxpr-tui: ignore[key-reuse]
    [accepted(w, key(5)) for _ in range(3)]
    """
    assert outcome(tmp_path, text) == ({}, set())


@recent_jax
def test_dropout_of_a_library_is_found_on_the_users_line(tmp_path):
    needs_nnx()
    pytest.importorskip("optax")
    text = """
    import flax.linen as nn, optax
    from flax import nnx
    class Net(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Dropout(0.5, deterministic=False)(nn.Dense(8)(x))
            return nn.Dense(1)(x)
    x, optimizer = jnp.ones((4, 3)), optax.adam(0.01)
    @jax.jit
    def linen(state, k):
        grads = jax.grad(lambda p: (Net().apply(p, x, rngs={"dropout": k}) ** 2).mean())(state[0])
        updates, moments = optimizer.update(grads, state[1])
        return optax.apply_updates(state[0], updates), moments
    params = Net().init(key(0), x)
    run(linen, (params, optimizer.init(params)), key(1))

    model = nnx.Dropout(0.5, rngs=nnx.Rngs(2))
    @nnx.jit
    def counted(w, model): return model(w)
    for _ in range(5):
        w = counted(w, model)
    """
    found, named = outcome(tmp_path, text)
    assert (set(found), named) == ({"linen"}, set())
    assert "nn.Dropout" in code_at(found["linen"]["source"], tmp_path)


def test_a_shared_report_names_a_repeat_without_its_folder(tmp_path):
    script(
        tmp_path,
        START + "    run(jax.jit(lambda _, k: w.sum() + normal(k, (3,)).sum()), 0.0, key(0))",
    )
    (elsewhere := tmp_path / "elsewhere").mkdir()
    written = cli("check", "--markdown", tmp_path / "s.py", cwd=elsewhere).stdout
    assert "may be meant" in written
    assert tmp_path.parent.name not in written.replace("\\", "")


def test_a_trial_repeats_no_effect(tmp_path):
    text = """
    from jax.experimental import io_callback
    def one():
        print(file=open("ran", "a"))
        return np.float32(1)
    @jax.jit
    def step(w, k): return w - normal(k, w.shape) * io_callback(one, np.float32(0))
    run(step, w, key(0))
    """
    answer = check("--allow-effects s.py", script(tmp_path, START + text), 0)
    assert "may be meant" in answer["skipped"][0]["why"]
    assert (tmp_path / "ran").read_text() == "\n" * 5
