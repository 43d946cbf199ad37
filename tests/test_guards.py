"""`--max`, which must never pass by accident."""

import json

import jax
import jax.numpy as jnp
import pytest
from jax import export, lax

import jaxpr_tui
from jaxpr_tui.analysis.guards import parse_bound
from jaxpr_tui.program.errors import UserError
from tests.helpers import cli, f32, needs, write


def product(a, b):
    return jnp.tanh(a @ b)


@pytest.fixture
def saved(tmp_path):
    def saved(function, *args, name="f.jaxprz"):
        jaxpr_tui.save(tmp_path / name, function, *args)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("0", 0),
        ("16GiB", 16 * 2**30),
        ("16 gib", 16 * 2**30),
        ("1.5GB", 1_500_000_000),
        ("2TFLOP", 2 * 10**12),
        ("1e3", 1000),
        ("1,000,000", 10**6),
        ("10k", 10_000),
        ("-1KiB", -1024),
        ("250ms", 0.25),
    ],
)
def test_units(text, number):
    assert parse_bound(text).number == number


@pytest.mark.parametrize("text", ["", "nan", "inf", "GiB", "1,5", "16 gigs", "1e999"])
def test_what_is_no_number_is_refused(text):
    with pytest.raises(UserError, match="Cannot read --max"):
        parse_bound(text)


def test_a_total_may_reach_its_bound_and_one_more_prints_the_line(saved):
    path, flops = saved(product, f32(3, 5), f32(5, 7)), 2 * 3 * 5 * 7
    passed = cli(path, "--report", "flops", "--max", flops)
    assert passed.stdout.count("\n") == 1
    assert "within" in passed.stdout
    failed = cli(path, "--report", "flops", "--max", flops - 1, code=3)
    assert "return jnp.tanh(a @ b)" in failed.stdout
    assert f"above --max {flops - 1} by 1 FLOP" in failed.stderr
    as_json = cli(path, "--report", "flops", "--max", 0, "--json", code=3)
    assert json.loads(as_json.stdout)["total"] == flops


def test_a_filter_counts_its_matches_and_not_the_calls_around_them(saved):
    path = saved(lambda a, b: jax.jit(product)(a, b) + 1, f32(3, 5), f32(5, 7))
    query = "--filter", "prim:dot_general in:dtype:f32"
    cli(path, *query, "--max", 1)
    assert "return jnp.tanh(a @ b)" in cli(path, *query, "--max", 0, code=3).stdout
    cli(path, "--filter", "prim:dot_general in:dtype:bf16", "--max", 0)
    cli(path, "--filter", "prim:conv_general_dilated", "--max", 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--filter", "prim:dot_genral", "--max", 0], "dot_general"),
        (["--report", "flops", "--max", "16GiB"], "does not fit"),
        (["--report", "dead", "--dce", "--max", 0], "--dce removes"),
        (["--filter", "prim:dot_general OR prim:add", "--max", 0], "OR is no term"),
        (["--filter", "size>1KB", "--max", 0], "is no term"),
        (["--filter", "shape:3x7", "--max", 0], "Cannot read the shape"),
        (["--filter", "prim:tanh prim:dot_general", "--max", 0], "No equation is both"),
        (["--filter", "prim:tanh", "--filter=callback", "--max", 0], "twice"),
        (["--filter", "nan", "--max", 0], "--values"),
    ],
)
@needs("values")
def test_a_question_that_would_always_pass_is_bad_usage(saved, words, message):
    done = cli(saved(product, f32(3, 5), f32(5, 7)), *words, code=2)
    assert message in done.stderr
    assert not done.stdout


@needs("values")
def test_an_unknown_total_or_a_missing_answer_is_no_pass(saved):
    shape = export.symbolic_shape("batch, 5")
    path = saved(product, f32(*shape), f32(5, 7))
    assert "unknown" in cli(path, "--report", "flops", "--max", "1PFLOP", code=1).stderr
    assert "not known" in cli(path, "--filter", "bytes>1GB", "--max", 0, code=1).stderr
    cli(path, "--report", "nans", "--max", 0, code=1)


def test_a_partial_trace_is_no_pass(saved, tmp_path):
    with pytest.raises(TypeError):
        saved(lambda a, b: product(-a, b), f32(3, 5), f32(4, 7))
    partial, whole = tmp_path / "f.jaxprz", saved(product, f32(3, 5), f32(5, 7), name="g.jaxprz")
    for words in ([partial], [partial, "--report", "flops"], ["diff", whole, partial]):
        assert not cli(*words, "--max", 1000, code=1).stdout


def test_a_total_that_leaves_something_out_is_no_pass(saved):
    def loop(a):
        return jnp.fft.fft(lax.while_loop(lambda x: x.sum() < 9, lambda x: x @ x, a))

    done = cli(saved(loop, f32(3, 3)), "--report", "flops", "--max", "1k", code=1)
    assert "counts one iteration" in done.stderr
    assert "leaves out 1 equation" in done.stderr


def test_a_guard_with_nothing_to_judge_is_no_pass(saved):
    path = saved(jax.named_scope("layer_1")(product), f32(3, 5), f32(5, 7))
    assert "through grad" in cli(path, "--report", "gradients", "--max", 0, code=1).stderr
    stale = cli(path, "--report", "flops", "--filter", "scope:layer1", "--max", 0, code=2)
    assert "The scope layer1 occurs nowhere" in stale.stderr
    assert not cli(path, "--filter", "scope:layer_1 dtype:bf16", "--max", 0).stderr


def test_a_primitive_that_jax_has_renamed_is_not_overlooked(saved):
    path = saved(lambda x: jax.jit(jnp.negative)(x), f32(3))
    (equation,) = jax.make_jaxpr(jax.jit(jnp.negative))(f32(3)).eqns
    (other,) = {"jit", "pjit"} - {name := equation.primitive.name}
    assert f"prim:{name}" in cli(path, "--filter", f"prim:{other}", "--max", 0, code=2).stderr


def test_a_function_with_several_traces_is_not_judged_by_its_first():
    guard = "tests/fixtures/screens.jaxprz", "--max", 120, "--program"
    assert "step#2" in cli(*guard, "step", code=2).stderr
    cli(*guard, "step#1")
    cli(*guard, "step#2", code=3)


@needs("compiler", "values")
def test_reports_that_run_and_compile(tmp_path):
    write(tmp_path, "m.py", "import jax.numpy as jnp\ndef f(x):\n    return jnp.log(x)\n")
    nans = "--report", "nans", "--max", 0
    assert "m.py:3" in cli("m:f", "jnp.array(-1.0)", *nans, cwd=tmp_path, code=3).stdout
    assert "made-up inputs" in cli("m:f", "f32[3]", *nans, cwd=tmp_path, code=1).stderr
    cli("m:f", "f32[256]", "--report", "buffers", "--max", "2047B", cwd=tmp_path, code=3)


SCRIPT = """
import sys
import jax, jax.numpy as jnp
step = jax.jit(lambda x: jnp.log(x))
step(float(sys.argv[1]))
if sys.argv[2:]:
    jax.vmap(step)(-jnp.ones(2))
"""


def test_a_script_passes_only_if_all_of_it_was_checked(tmp_path):
    write(tmp_path, "s.py", SCRIPT)
    guard = "run", "--stop-at-nan", "--max", 0
    assert "No NaN came" in cli(*guard, "--markdown", "s.py", 1, cwd=tmp_path).stdout
    assert "s.py:3" in cli(*guard, "s.py", -1, cwd=tmp_path, code=3).stdout
    assert "s.py:3" in cli(*guard, "s.py", 1, "batch", cwd=tmp_path, code=3).stdout
    done = cli(*guard, "--report", "flops", "s.py", 1, cwd=tmp_path, code=1)
    assert "nothing to judge" in done.stderr


def test_a_diff_bounds_the_growth(saved):
    small = saved(product, f32(3, 5), f32(5, 7))
    large = saved(product, f32(4, 5), f32(5, 7), name="g.jaxprz")
    growth, flops = 2 * 5 * 7, ("--report", "flops")
    cli("diff", small, large, *flops, "--max", growth)
    failed = cli("diff", small, large, *flops, "--max", growth - 1, code=3)
    assert "return jnp.tanh(a @ b)" in failed.stdout
    cli("diff", large, small, *flops, f"--max=-{growth}")
    cli("diff", large, small, *flops, f"--max=-{growth + 1}", code=3)


def test_text_that_is_nearly_a_primitive_of_the_program_is_a_slip():
    def guard(text, code):
        query = f"dtype:f32 {text}"
        return cli("demos/dce.py:wasteful", "--filter", query, "--max", "0", code=code)

    assert "Did you mean tanh" in guard("tanhh", 2).stderr
    guard("atanh", 0)  # JAX has this one, so its absence may be what is asked for.
