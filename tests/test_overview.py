"""The overview and its findings, the gradients and the peak, and reports at other levels."""

import json
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import primitives as jax_primitives

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.output import as_json
from jaxpr_tui.program.primitive_names import JAX_PRIMITIVES
from jaxpr_tui.view.panes import overview
from tests.cases import structure
from tests.helpers import (
    CASES,
    ROOT,
    Driver,
    cli,
    cli_json,
    eventually,
    f32,
    needs,
    recent_jax,
    report,
    traced,
    write,
)
from tests.programs import models, zoo
from tests.test_outline import plain_loop


def of_case(case):
    function, args = case()
    return traced(function, *args)


def code_of(row):
    path, _, line = row["source"].rpartition(":")
    return (ROOT / path).read_text(encoding="utf-8").split("\n")[int(line) - 1]


# Gradients


def in_a_train_step(loss):
    def step(params, x):
        half = jax.tree.map(lambda p: p.astype(jnp.float16), params)
        grads = jax.grad(loss)(half, x)
        return jax.tree.map(lambda p, g: p - 0.1 * g - 0.01 * p, params, grads)

    return step


def in_a_scan(loss):
    return lambda p, x: lax.scan(lambda c, _: (c + loss(p, x), None), 0.0, length=2)[0]


def cut_loss(params, x):
    gate = jnp.round(jax.nn.sigmoid(x @ params["gate"]))
    skip = lax.stop_gradient(x @ params["skip"])
    return jnp.mean((jax.nn.relu(x @ params["dense"]) * gate + skip) ** 2)


@pytest.mark.parametrize(
    "function",
    [
        structure.cut()[0],
        pytest.param(in_a_train_step(cut_loss), marks=recent_jax),
        jax.jit(in_a_train_step(jax.jit(cut_loss))),
        pytest.param(in_a_train_step(in_a_scan(cut_loss)), marks=recent_jax),
        pytest.param(in_a_train_step(jax.checkpoint(cut_loss)), marks=recent_jax),
        lambda params, x: jax.vmap(jax.grad(cut_loss), (None, 0))(params, x),
    ],
    ids=["grad", "step", "jit", "scan", "remat", "vmap"],
)
def test_each_zero_gradient_has_its_cause(function):
    rows = {row["input"]: row for row in report("gradients", function, *structure.cut()[1])["rows"]}
    assert {name: row["primitive"] for name, row in rows.items()} == {
        "params['gate']": "round",
        "params['skip']": "stop_gradient",
        "params['unused']": None,
    }
    assert "jnp.round" in code_of(rows["params['gate']"])
    assert "stop_gradient" in code_of(rows["params['skip']"])
    assert rows["params['unused']"]["source"] is None


def test_the_listed_gradients_are_those_that_jax_computes_as_zero():
    def loss(p):
        metric = (p["aux"] * 2).sum()
        steps = p["index"].astype(jnp.int32) + (p["mask"] > 0) + lax.stop_gradient(p["both"])
        return (p["w"] * steps + p["both"]).sum(), metric

    function = jax.grad(loss, has_aux=True)
    params = {name: jnp.float32([1.5, 2.5]) for name in ("aux", "both", "index", "mask", "w")}
    zero = {f"p[{name!r}]" for name, grad in function(params)[0].items() if not grad.any()}
    rows = {row["input"]: row for row in report("gradients", function, params)["rows"]}
    assert rows.keys() == zero != set()
    assert [rows[f"p[{name!r}]"]["primitive"] for name in ("aux", "index", "mask")] == [
        *(None, "convert_element_type", "gt")
    ]
    assert "metric =" in code_of(rows["p['aux']"])


def test_a_jaxpr_from_elsewhere_does_not_claim_that_its_gradients_are_whole():
    function, args = structure.cut()
    assert report("gradients", jax.make_jaxpr(function)(*args))["total"] is None


def test_a_gradient_of_computed_values_is_checked_too():
    def function(a, b):
        mixed = a + b
        return jax.grad(lambda scaled, _: (b * b).sum(), (0, 1))(a * 2, mixed)

    text = Driver.of(traced(function, f32(3), f32(3)), report="gradients").text
    assert "a is never read" in text
    assert "mixed is never read" in text


# The overview

TABLE = np.ones((1024, 512), np.float32)


def ailing(params, x):
    def loss(params):
        y = x.astype(jnp.bfloat16) * np.float32(2)  # promotion
        for _ in range(60):  # unrolled loop
            y = jnp.sin(y) * params["w"]
        y = y * jnp.floor(params["gate"])  # no gradient
        y = y + jnp.sort(jnp.arange(200_000.0))[0]  # constant work
        return (y.sum() * TABLE).sum()  # large const

    def body(carry, _):
        jax.debug.print("{}", carry)  # callback in a loop
        return carry + 1, None

    return jax.value_and_grad(loss)(params), lax.scan(body, x[0], length=3)[0]


AILING = {"w": f32(3), "gate": f32(3)}, f32(3)


@needs("checks")
def test_each_finding_leads_to_its_line():
    rows = report("overview", ailing, *AILING)["rows"]
    assert len({row["finding"] for row in rows}) == len(rows) == 6
    assert [code_of(row).rpartition("# ")[2] for row in rows] == [row["finding"] for row in rows]


def found_in(function):
    return [row["finding"] for row in report("overview", function, f32(3))["rows"]]


@needs("checks")
def test_a_callback_behind_a_branch_is_no_finding():
    def body(x, _):
        lax.cond(x[0] > 0, lambda: jax.debug.print("{}", x), lambda: None)
        return x + 1, None

    assert found_in(lambda x: lax.scan(body, x, length=3)[0]) == []


@pytest.mark.parametrize(("iterations", "found"), [(40, []), (41, ["unrolled loop"])])
@needs("checks")
def test_a_loop_is_long_beyond_the_layers_of_most_models(iterations, found):
    def function(x):
        for _ in range(iterations):
            x = lax.sin(x)
        return x

    assert found_in(function) == found


@pytest.mark.parametrize(("size", "found"), [(2**18 - 1, []), (2**18, ["large const"])])
@needs("checks")
def test_a_const_is_large_from_a_mebibyte_on(size, found):
    table = np.ones(size, np.float32)
    assert found_in(lambda x: x[0] * table) == found


@needs("checks")
def test_the_findings_of_one_line_are_one_row():
    tables = [np.ones(2**18 + n, np.float32) for n in range(5)]
    program = traced(lambda x: [x[0] * table for table in tables], f32(3))
    assert Driver.of(program, report="overview").text.count("large-const  ×5") == 1


def test_the_figures_are_those_of_the_reports_and_the_arguments():
    function, args = models.gpt(2, 24, 64, 8)
    found = report("overview", function, *args)
    leaves = jax.tree.leaves(args[0])
    assert found["rows"] == []
    assert found["inputs"][0] == {
        "argument": "params",
        "arrays": len(leaves),
        "elements": sum(leaf.size for leaf in leaves),
        "bytes": sum(4 * leaf.size for leaf in leaves),
        "dtypes": ["f32"],
    }
    assert found["peak"] == report("memory", function, *args)["total"]
    flops = found["passes"]["FLOPs"]
    assert flops["backward"] == 2 * flops["forward"] == 2 * found["flops"] // 3


@needs("checks")
def test_a_loops_counter_is_no_constant():
    def function(params, x):
        def shuffle(i, total):
            return total + jnp.sort(jnp.sin(jnp.arange(200_000.0) + i))[0]

        slope = jax.grad(lambda w: (x @ w + params["b"]).sum())(params["w"])
        return slope, lax.fori_loop(0, 3, shuffle, 0.0)

    driver = Driver.of(
        traced(function, {"w": f32(4, 4), "b": f32(4)}, f32(100, 4)), report="overview"
    )
    assert "nothing found so far" in driver.text
    assert "parameters 16 in params" in driver.text


@needs("checks")
def test_a_large_program_opens_on_it_until_the_user_moves_and_r_has_it_again():
    driver = Driver.of(traced(ailing, *AILING))
    assert "overview · 6 findings" in driver.text
    assert "─ overview" not in driver.press("j k").text
    assert "overview · 6 findings" in driver.press("R j enter").text
    assert "floor" in driver.press("enter").row
    assert "─ overview" not in Driver.of(traced(jnp.sin, f32(3))).text


@needs("checks")
def test_a_finding_is_one_step_from_its_equations():
    program = traced(ailing, *AILING)
    assert "floor" in Driver.of(program, view="tree").click("no-gradient").row
    assert "convert_element_type" in Driver.of(program).press("tab j enter").row


@needs("checks")
def test_the_tree_does_not_wait_for_it(monkeypatch):
    may_finish, build = threading.Event(), overview._build
    monkeypatch.setattr(overview, "_build", lambda lens: may_finish.wait(60) and build(lens))
    may_finish.set()
    driver = Driver.of(traced(ailing, *AILING))
    may_finish.clear()
    driver.session.tasks.use_threads(lambda: None)
    driver.press("ctrl+r")

    def shows(text):
        driver.session.advance()
        return text in driver.text

    eventually(lambda: shows("─ overview ─"))
    assert not driver.session.is_working
    assert "─ overview ─" in driver.press("escape").text
    may_finish.set()
    eventually(lambda: shows("6 findings"))


# Reports


def test_the_peaks_rows_add_up_and_the_memory_page_leads_with_them():
    function, args = plain_loop()
    found = report("peak", function, *args)
    sizes = [row["bytes"] for row in found["rows"]]
    assert found["total"] == sum(sizes) == report("memory", function, *args)["total"]
    assert sizes == sorted(sizes, reverse=True)
    assert {row["input"]: row["bytes"] for row in found["rows"]}["params"] == 40 * 72 * 4
    lines = Driver.of(traced(function, *args)).press("report:memory").lines
    assert "Live at the peak" in lines[3]
    assert any("input params" in line for line in lines[4:8])
    assert any("KiB ┤" in line for line in lines)
    assert any("↑ backward pass" in line for line in lines)


def test_among_equals_the_line_that_made_the_shape_comes_first():
    def function(x):
        wide = jnp.zeros((100, 100))
        return jnp.sin(jnp.cos(jnp.exp(wide))), wide

    assert "jnp.zeros" in code_of(report("memory", function, f32(3))["rows"][0])


def layers(x):
    def product(a):
        return a @ a

    with jax.named_scope("encoder"), jax.named_scope("mlp"):
        x = product(product(x))
    return product(x)


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("line", [("return a @ a", 3)]),
        ("caller", [("x = product(product(x))", 2), ("return product(x)", 1)]),
        ("scope", [("encoder/mlp", 2), (None, 1)]),
    ],
)
def test_rows_by_line_caller_and_scope(by, expected):
    lens = Lens.of(traced(layers, f32(4, 4))).charged_by(by)
    rows = json.loads(as_json.report("flops", lens))["rows"]
    labels = [row["source"] if by == "scope" else code_of(row).strip() for row in rows]
    assert list(zip(labels, (row["flops"] // 128 for row in rows), strict=True)) == expected


def test_m_switches_a_report_and_by_does_on_the_command_line():
    driver = Driver.of(traced(layers, f32(4, 4)), report="flops", size=(80, 24))
    assert "x = product(product(x))" in driver.press("m").text
    assert "encoder/mlp" in driver.press("m").text
    assert "1 of 2" in driver.press("enter").text
    found = cli_json("tests.test_overview:layers", "f32[4,4]", "--report", "flops", "--by", "scope")
    assert found["rows"][0]["source"] == "encoder/mlp"


# Queries


def matching(program, query):
    return Driver.of(program, filter=query)


def test_in_asks_about_the_operands():
    program = of_case(structure.products)
    for query in ("in:dtype:f32", "in:high", "in:name:high", "-in:dtype:bf16", "in:bytes>40"):
        text = matching(program, f"prim:dot_general {query}").text
        assert ("# unwanted" in text, "# wanted" in text) == (True, False), query
    program = traced(lambda x: jnp.cos(jnp.sin(x)) * np.float16(2).astype("f4"), f32(3))
    assert matching(program, "in:prim:sin").shown == ["cos"]
    assert matching(program, "in:shape:[]").shown == ["mul"]


def test_constant_bwd_and_callback():
    assert matching(of_case(structure.folded), "constant").shown == [
        *("broadcast_in_dim", "reduce_window_sum")
    ]
    program = traced(ailing, *AILING)
    assert matching(program, "callback").shown[-1].startswith("debug_")
    assert matching(program, "callback constant").shown == []
    assert set(matching(traced(jax.grad(jnp.sin), f32()), "bwd").shown) == {"mul"}


def test_a_misspelt_primitive_gets_the_near_match():
    program = of_case(structure.products)
    near = "There is no primitive dot_generl. Did you mean dot_general"
    assert near in Driver.of(program).press("/ text:prim:dot_generl").text
    assert near in Driver.of(program).press("f text:prim:dot_generl enter").text
    assert "no primitive" not in Driver.of(program).press("f text:prim:tanh enter").text
    done = cli("structure.py:products()", "--filter", "prim:matmul", cwd=CASES)
    assert "Did you mean dot_general?" in done.stderr


def test_the_list_of_primitives_has_jaxs_public_ones():
    public = [it for module in (lax, jax_primitives) for it in vars(module).values()]
    names = {it.name for it in public if isinstance(it, jax.extend.core.Primitive)}
    assert names - JAX_PRIMITIVES == set()


# Details


def test_default_params_fold_away_until_the_pane_has_the_keys():
    driver = Driver.of(traced(lambda x: jax.jit(jnp.dot)(x, x), f32(3))).press("0G")
    assert "default params" in driver.text
    assert "donated_invars" not in driver.text
    assert "donated_invars (False, False)" in driver.press("tab").text
    donating = traced(lambda x: jax.jit(jnp.dot, donate_argnums=1)(x, x), f32(3))
    assert "donated_invars (False, True)" in Driver.of(donating).press("0G").text


def test_a_pallas_call_shows_its_grid_and_blocks():
    driver = Driver.of(of_case(zoo.pallas_call), size=(160, 50)).press("0G")
    assert "pallas_call[grid=(4) blocks=(2,3) (5) (2)]" in driver.row
    assert "zoo.py:" in next(line for line in driver.lines if "reduce_sum" in line)


@recent_jax
def test_a_kernel_that_comes_with_jax_has_its_lines():
    from jax.experimental.pallas.ops.tpu import flash_attention

    flat = Lens.of(traced(flash_attention.flash_attention, *[f32(1, 1, 128, 128)] * 3)).flat
    products = [it for it in flat.all_equations if flat.operation(it).primitive == "dot_general"]
    assert all("flash_attention.py:" in flat.source(it) for it in products)
    assert products


def test_the_picker_starts_on_the_step_and_names_the_test(launch, tmp_path):
    source = """
    import jax, jax.numpy as jnp
    def test_setup():
        jax.jit(lambda x: jnp.sin(jnp.cos(x)) + 1)(1.0)
    def test_training():
        def step(x):
            return x * 2
        for _ in range(9):
            jax.jit(step)(1.0)
    """
    write(tmp_path, "test_it.py", source)
    driver = launch("run", "-m", "pytest", "-q", "test_it.py", cwd=tmp_path)
    assert "in test_it.py::test_setup" in driver.text
    assert driver.press("enter").explorer.program.test == "test_it.py::test_training"
