"""Every case of the zoo against JAX's own objects."""

import re

import jax
import pytest
from jax._src import core
from jax.interpreters import partial_eval

from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.program import snapshot
from jaxpr_tui.program.model import Recording
from jaxpr_tui.program.sharing import shareable
from jaxpr_tui.tracing.jax_compat.calls import held_bodies
from jaxpr_tui.tracing.recording.tracers import Recorder
from tests.helpers import JAX, Driver, answered, as_data, equations, kept, traced
from tests.programs.zoo import CASES


@pytest.fixture(params=CASES)
def case(request):
    try:
        function, args = CASES[request.param]()
        return function, args, jax.make_jaxpr(function)(*args)
    except Exception:
        if JAX >= (0, 10):
            raise
        pytest.skip("this JAX cannot trace it")


def opened(jaxpr):
    return getattr(jaxpr, "jaxpr", jaxpr)


def compare(body, jaxpr):
    """Equations, avals and wiring. Returns the name that we give each variable."""
    jaxpr, ids, names = opened(jaxpr), {}, {}

    def bind(values, variables):
        for value, variable in zip(values, variables, strict=True):
            assert value["aval"] == variable.aval.str_short(short_dtypes=True)
            assert value["weak_type"] == getattr(variable.aval, "weak_type", False)
            assert value["id"] not in ids.values()
            ids[variable], names[variable] = value["id"], value["name"]

    def read(operands, atoms):
        for operand, atom in zip(operands, atoms, strict=True):
            if isinstance(atom, core.Literal):
                assert operand["aval"] == atom.aval.str_short(short_dtypes=True)
            else:
                assert operand == {"id": ids[atom]}

    bind(body["consts"], jaxpr.constvars)
    bind(body["inputs"], jaxpr.invars)
    for ours, theirs in zip(body["equations"], jaxpr.eqns, strict=True):
        assert ours["primitive"] == theirs.primitive.name
        read(ours["inputs"], theirs.invars)
        bind(ours["outputs"], theirs.outvars)
        held = [opened(inner) for inner, _ in held_bodies(theirs)]
        assert {id(opened(j)) for j in core.jaxprs_in_params(theirs.params)} <= set(map(id, held))
        for inner_body, inner in zip(ours["bodies"], held, strict=True):
            names |= compare(inner_body, inner)
    read(body["outputs"], jaxpr.outvars)
    return names


def test_equations_avals_wiring_and_names(case, monkeypatch):
    jaxpr = case[2]
    names = compare(as_data(traced(jaxpr)), jaxpr)
    contexts, initialise = [], core.JaxprPpContext.__init__

    def spy(context, *args, **kwargs):
        initialise(context, *args, **kwargs)
        contexts.append(context)

    monkeypatch.setattr(core.JaxprPpContext, "__init__", spy)
    text = str(jaxpr)
    printed = {v: name for v, name in contexts[0].var_names.items() if v in names}
    assert {variable: names[variable] for variable in printed} == printed
    top = opened(jaxpr)
    for variable in [*top.constvars, *top.invars, *(v for e in top.eqns for v in e.outvars)]:
        assert re.search(rf"\b{names[variable]}(:|<-| <-)", text) or variable in printed


def outline(jaxpr):
    jaxpr = opened(jaxpr)
    return [
        (e.primitive.name, len(e.invars), len(e.outvars), [outline(j) for j, _ in held_bodies(e)])
        for e in jaxpr.eqns
    ], len(jaxpr.outvars)


def our_outline(body):
    return [
        (e["primitive"], len(e["inputs"]), len(e["outputs"]), list(map(our_outline, e["bodies"])))
        for e in body["equations"]
    ], len(body["outputs"])


def test_dead_code_is_what_jax_removes(case):
    jaxpr = opened(case[2])
    pruned, _ = partial_eval.dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars), instantiate=True)
    program = traced(case[2])
    after = as_data(program, dce=True)
    ours, theirs = our_outline(after), outline(pruned)
    for position, equation in enumerate(after["equations"]):
        if "(DCE)" in equation["params"]:  # It says that DCE has traced a new body.
            assert ours[0][position][3] != theirs[0][position][3]
            ours[0][position][3][:] = theirs[0][position][3]
    assert ours == theirs
    live = [e for e in equations(as_data(program)) if not e["dead"]]
    assert len(live) == len(list(equations(after)))


def test_recording_tracers_leaves_the_jaxpr_as_it_is(case):
    function, args, plain = case
    jax.clear_caches()
    with Recorder().recording():
        recorded = jax.make_jaxpr(lambda *args: function(*args))(*args)
    texts = [re.sub("0x[0-9a-f]+", "", str(jaxpr)) for jaxpr in (recorded, plain)]
    assert texts[0] == texts[1]


def test_every_row_and_report_can_be_shown_from_a_snapshot(case, tmp_path):
    trace, path = kept(case[2]), str(tmp_path / "case.jaxprz")
    answers = (answered(trace, kind).attachments[0] for kind in ("stablehlo", "values", "hlo"))
    program = trace.program._replace(attachments=tuple(answers))
    snapshot.write(path, Recording((program,)))
    (read,) = snapshot.read(path).programs
    assert read == shareable(Recording((program,)), has_source=True).programs[0]
    assert as_data(read) == as_data(program)
    program = read
    driver = Driver.of(program, size=(100, 50)).press("c E")
    for _ in range(min(driver.explorer.tree.size, 20)):
        driver.press("w t j")
    driver.press("X tab j w u d l E G C enter escape X")
    driver.press("L tab G g escape L s S escape D m m m")
    for kind in REPORTS:
        driver.show_report(kind)
        assert kind in driver.text
    assert REPORTS["ssa"].build(Lens.of(program)).fields["rebound"] == 0
