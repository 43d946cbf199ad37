"""What each demo shows, and what its caption claims."""

import re

import pytest

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.cli.talks import read_slide
from jaxpr_tui.control import demos
from tests.helpers import JAX, Driver, as_data, cli, needs_all, primitives

GRAD_TRACER = "LinearizeTracer" if JAX >= (0, 10) else "JVPTracer"


def test_one_name_becomes_four_variables(load):
    program = load("demos/ssa.py:reassign")
    body = as_data(program)
    names = [body["inputs"][0]["name"], *(e["outputs"][0]["name"] for e in body["equations"])]
    assert names == list("abcd")
    driver = Driver.of(program).press("j w")
    assert "b · 1 use" in driver.text
    assert "defined 0 mul" in driver.text
    assert "used    1 add" in driver.text


def test_dense_layer(load):
    body = as_data(load("demos/anatomy.py:dense"))
    assert primitives(body) == ["dot_general", "broadcast_in_dim", "add", "tanh"]
    assert [value["aval"] for value in body["inputs"]] == ["bf16[32,64]", "bf16[64,64]", "bf16[64]"]
    assert body["consts"] == []
    assert len(as_data(load("demos/anatomy.py:captured"))["consts"]) == 1


def test_cond(load):
    program = load("demos/cond.py:choose")
    body = as_data(program)
    assert [e["primitive"] for e in body["equations"]] == ["gt", "convert_element_type", "cond"]
    false, true = body["equations"][2]["bodies"]
    assert (false["label"], primitives(false)) == ("branch 0 (False)", ["add"])
    assert (true["label"], primitives(true)) == ("branch 1 (True)", ["mul"])
    assert len(re.findall(r"out \w → e", Driver.of(program).text)) == 2


def test_scan(load):
    program = load("demos/scan.py:running_sum")
    assert [e["primitive"] for e in as_data(program)["equations"]] == ["scan"]
    driver = Driver.of(program).press("j j w")
    assert driver.row.startswith("in  d:f32[] carry = φ(0.0, f)")
    assert "first 0.0, operand 0 of scan" in driver.text
    assert "then f, from add" in driver.text


def test_dce(load):
    program = load("demos/dce.py:wasteful")
    assert [e["primitive"] for e in as_data(program)["equations"] if e["dead"]] == ["sin", "mul"]
    driver = Driver.of(program).press("D")
    assert driver.shown == ["add", "tanh"]
    assert "4 → 2 equations" in driver.text


@pytest.mark.parametrize(
    ("words", "outermost"),
    [
        (["demos/tracers.py:total", "-t", "jit,vmap,jvp"], "JVPTracer"),
        (["demos/tracers.py:total", "-t", "jit,vmap,grad"], GRAD_TRACER),
        (["demos/tracers.py:with_jvp"], "JVPTracer"),
        (["demos/tracers.py:with_grad"], GRAD_TRACER),
    ],
)
def test_tracer_stack(load, words, outermost):
    program = load(*words)
    stack = [(layer["type"], layer["aval"]) for layer in as_data(program)["inputs"][0]["tracers"]]
    assert stack == [
        (outermost, "f32[3]"),
        ("BatchTracer", "f32[3]"),
        ("DynamicJaxprTracer", "f32[2,3]"),
    ]
    driver = Driver.of(program)
    assert outermost in driver.text
    assert "BatchTracer" not in driver.text
    assert "in older ones" not in driver.text
    assert ".primal BatchTracer f32[3]" in driver.press("t").text
    assert ("in older ones" in driver.text) == (outermost == "LinearizeTracer")
    assert "from vmap · axis 0" in driver.text
    assert driver.row.startswith("in  a:f32[3]")
    assert driver.press("t").row.startswith("in  a:f32[2,3]")
    assert "BatchTracer" not in driver.press("T T").text


def test_weak_type(load):
    program = load("demos/avals.py:scale", "bf16[3]", "2.0", "jnp.float32(2.0)")
    scalars = [(value["aval"], value["weak_type"]) for value in as_data(program)["inputs"][1:]]
    assert scalars == [("f32[]", True), ("f32[]", False)]
    assert "b:~f32[]" in Driver.of(program).text
    assert "c:f32[]" in Driver.of(program).text


def test_a_product_too_large_to_allocate(load):
    assert "3.6 TiB" in Driver.of(load("demos/avals.py:huge")).text


def test_the_list_is_text_when_piped(tmp_path):
    names = [line.split()[0] for line in cli("demo", cwd=tmp_path).stdout.splitlines()]
    assert names == [
        "tour",
        "anatomy",
        "ssa",
        "cond",
        "scan",
        "dce",
        "avals",
        "tracers",
        "nan",
        "silent",
        "port",
        "fusion",
        "transformer",
    ]
    assert "Did you mean scan" in cli("demo", "scam", code=2).stderr


def total(driver, kind):
    return REPORTS[kind].build(Lens.of(driver.explorer.program)).known_total


# For each slide of a demo: keys, and what the screen must then show below the caption.
CLAIMS = {
    "anatomy": [
        [
            ("", "4 equations"),
            ("", "broadcast_in_dim"),
            ("", "contracts lhs axis 1 with rhs axis 0"),
        ],
        [("", "const a:bf16[64]"), ("u", "›1 ○")],
    ],
    "ssa": [
        [("", "defined 0 mul"), ("", "b · 1 use"), ("u", "›1 ○"), ("d", "›0 ●")],
        [("", "3 bound"), ("", "3 distinct · 0 rebound"), ("enter", "›0 •")],
        [("", "· 0 rebound"), ("escape", "bwd ssa.py:10")],
    ],
    "cond": [[("", "branch 0 (False)"), ("o", "e has 2 origins"), ("", "add f 1.0  in branch 0")]],
    "scan": [
        [("", "d:f32[] carry = φ(0.0, f)"), ("o", "d has 2 origins")],
        [("", "is a block argument"), ("u", "›○"), ("", "stablehlo.add"), ("enter", "› scan 0")],
    ],
    "dce": [
        [("", "4 equations, 2 dead"), ("D", "4 → 2 equations"), ("D", "2 dead")],
        [("", "5 equations, 1 dead"), ("D", "5 → 4 equations"), ("", "= sin a")],
    ],
    "avals": [
        [("", "3.6 TiB"), ('a text:"f32[2,3] f32[3,4]" enter', "c:f32[2,4]")],
        [
            ("", "b:~f32[]"),
            ("", "e:bf16[3] = mul"),
            ("report:casts", "promoted by non-weak scalar c"),
        ],
    ],
    "tracers": [
        [
            ("", "JVPTracer f32[3]"),
            ("t", "BatchTracer f32[3]"),
            ("t", "DynamicJaxprTracer f32[2,3]"),
        ],
        [("", f"{GRAD_TRACER} f32[3]"), ("t", "BatchTracer f32[3]"), ("t", "Tracer f32[2,3]")],
        [
            ("", "╭ BatchTracer f32[3]"),
            ("t", f".val {GRAD_TRACER} f32[2,3]"),
            ("x text:vmap,grad enter", f"╭ {GRAD_TRACER} f32[3]"),
        ],
    ],
    "nan": [
        [("", "A harmless NaN: 0 × −inf"), ("", "0.69315"), ("V l", "[1] = NaN")],
        [("", "NaN: 0 × −inf, in the backward pass"), ("!", "inf: log of 0")],
    ],
    "silent": [[("", "key-reuse"), ("", "broadcast"), ("j enter", "= sub")]],
    "port": [[("", "the outputs differ"), ("", "jnp.einsum"), ("enter", "= dot_general")]],
    "fusion": [
        [("", "≡2"), ("", "reduce_sum 4"), ("", "1 kernel"), ("tab j", "%value")],
        [("", "buffers · 72.0 MiB"), ("", "temporaries 0 B"), ("report:memory", "peak 32.0 GiB")],
    ],
    "transformer": [
        [
            ("", "▸ layer ×12"),
            ("space", "▸ layer_3"),
            ("j space", "block"),
            ("m", "scopes"),
        ],
        [("", "1 of 12"), ("w s", "depends on"), ("escape n", "2 of 12")],
        [("", "Go to the peak"), ("enter", "live"), ("<", "Go to the peak")],
        [("", "jax.nn.gelu"), ("j enter c", "jax.nn.softmax")],
        [("", "residuals ·")],
    ],
}


def test_the_claims_cover_the_tour():
    slides = [slide for slide in demos.play("tour", read_slide).slides if slide.words]
    assert len(slides) == sum(map(len, CLAIMS.values()))


@pytest.mark.parametrize("name", CLAIMS)
@needs_all
def test_captions_are_true(name):
    if JAX < (0, 12) and name != "tracers":
        pytest.skip("the captions are written for the newest JAX")
    talk, drivers = demos.play(name, read_slide), []
    try:
        for controller, claims in zip(talk.controllers, CLAIMS[name], strict=True):
            controller.start()
            controller.finish()
            assert (controller.session.loaded.failure, controller.refusals) == (None, [])
            assert "larger window" not in Driver(controller.session, (80, 24)).text
            controller.session.caption = None
            drivers.append(Driver(controller.session, (140, 44), controller))
            for keys, text in claims:
                assert text in drivers[-1].press(keys).text
            controller.close()
    finally:
        talk.close()
    if name == "transformer":
        plain, with_remat = drivers[-2:]
        assert plain.explorer.flat.equation_count > 2000
        assert total(with_remat, "residuals") < total(plain, "residuals") / 10
        assert total(with_remat, "flops") > total(plain, "flops")
