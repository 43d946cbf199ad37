"""What the rest of the code relies on in `analysis`, apart from its answers."""

import gc
import weakref

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from jaxpr_tui.analysis import chunks, flow, lens, sites
from jaxpr_tui.analysis.diff import Diff, walk
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import filtered
from jaxpr_tui.analysis.reports import REPORTS
from jaxpr_tui.analysis.slices import Dependencies
from tests.helpers import f32, traced


def model(x):
    inner = jax.jit(lambda a, b: (jnp.cos(b), jnp.sin(a) * jnp.ones(3), a, a))
    y = inner(x, x)[1]
    jnp.exp(y)
    return lax.scan(lambda c, _: (jnp.tanh(c) * y, None), y, length=2)[0].sum()


@pytest.fixture(scope="module")
def program():
    return traced(jax.value_and_grad(model), f32(3))


def test_everything_is_freed_without_the_collector(program):
    other = traced(model, f32(3))
    gc.disable()
    try:
        seen = filtered(Lens.of(program, dce=True), "sin")
        seen.flat.build_indexes()
        seen.build_sizes()
        flow.origins(seen.flat, seen.flat.outputs[0])
        made = [seen, seen.flat, seen.flat.provenance, Dependencies(seen.flat)]
        made += [kind.build(seen) for kind in REPORTS.values() if not kind.needs]
        made += [Diff(seen, seen), Diff(seen, Lens.of(other))]
        references = [weakref.ref(each) for each in made]
        del seen, made
        assert [reference() for reference in references if reference()] == []
    finally:
        gc.enable()


def test_paths_of_call_sites_lead_to_equations(program):
    whole = Lens.of(program).flat
    holder, (site, *_) = next(iter(whole.bodies_of.items()))
    position = whole.local(holder)
    found = whole.equations_at([-1, 0, 0, 2, -1], [0, 0, 9, 0, 0], [position, 0, 0, 0, -1])
    assert found == [holder, site.equations[0], None, None, None]


def test_an_item_is_of_exactly_one_kind(program):
    whole = Lens.of(program).flat
    for site in whole.sites:
        items = [*site.equations, *map(whole.item_of_value, site.binders)]
        for item in [*items, *map(whole.item_of_output, site.outputs)]:
            kinds = whole.equation_at(item), whole.value_at(item), whole.output_at(item)
            assert kinds.count(None) == 2
            assert whole.site_of_item(item) is site


@pytest.mark.parametrize("dce", [False, True])
def test_a_use_has_its_position_among_what_is_left(program, dce):
    seen = Lens.of(program, dce)
    for value in seen.values(seen.flat.all_values):
        for item, position in seen.uses(value):
            if (output := seen.flat.output_at(item)) is None:
                assert seen.operands(item)[position] == value
            else:
                assert seen.outputs(seen.flat.site_of_output(output))[position] == output


@pytest.mark.parametrize("dce", [False, True])
def test_the_shortcut_for_identical_programs_agrees_with_the_walk(program, dce, monkeypatch):
    def outcome():
        diff = Diff(Lens.of(program, dce), Lens.of(program, dce))
        return list(diff.entries), dict(diff.values), diff.outputs, diff.not_compared

    quick = outcome()
    monkeypatch.setattr(walk, "are_identical", lambda old, new: False)
    assert quick == outcome()


def test_the_size_of_a_chunk_changes_no_answer(program, monkeypatch):
    def outcome():
        seen = Lens.of(program)
        sizes = [seen.result_bytes(0, end) for end in seen.flat.all_equations]
        rows = [kind.build(seen).rows for kind in REPORTS.values() if not kind.needs]
        return seen.flat.operands, seen.flat.readers, seen.flat.top.equations, sizes, rows

    whole = outcome()
    for module in (chunks, lens, sites):
        monkeypatch.setattr(module, "CHUNK", 2)
    assert outcome() == whole


def test_sizes_may_pass_64_bits():
    seen = Lens.of(traced(lambda x: jnp.sin(jnp.sin(x)), f32(2**30, 2**30)))
    assert seen.result_bytes(0, 2) == (2**63, True)
