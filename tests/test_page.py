"""`--html` and the display in a notebook, in a real browser and through a real kernel."""

import re

import jax
import jax.numpy as jnp
import nbformat
import pytest
from jax import lax
from jax._src.interpreters import partial_eval
from nbclient import NotebookClient

import jaxpr_tui
from jaxpr_tui.cli import main
from tests.browser import CHROMIUM, chromium
from tests.helpers import ROOT, blocks, cli, f32, needs, recent_jax
from tests.programs import awkward


def model(x):
    shared = jnp.tanh(x)
    _unused = jnp.cos(shared)
    total, _ = lax.scan(lambda carry, row: (carry + row, None), x[0], shared)
    return jnp.sum(total @ shared)


@pytest.fixture
def show(tmp_path):
    """Opens a page, and fails if that fetches anything or its script goes wrong."""
    if not CHROMIUM:
        pytest.skip("The page is not tried in a browser, since there is no chromium on the path.")
    faults = []
    with chromium() as browser:

        def show(text, **options):
            (path := tmp_path / "page.html").write_text(text, encoding="utf-8")
            page = browser.new_page(**options)
            page.on("pageerror", faults.append)
            page.on("console", lambda message: faults.append(message.text))
            page.on("request", lambda it: it.url == path.as_uri() or faults.append(it.url))
            page.goto(path.as_uri())
            return page

        yield show
    assert not faults


@pytest.fixture
def html(tmp_path):
    def html(function, args, *words):
        jaxpr_tui.trace(function, *args).save(tmp_path / "f.jaxprz")
        return cli(*words, tmp_path / "f.jaxprz", "--html").stdout

    return html


def rows(page):
    return page.locator("[role=treeitem] .content").all_inner_texts()


def cursor(page):
    return page.locator("[aria-selected=true] .content").inner_text()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def marked(page, mark):
    found = page.locator("[role=treeitem]", has_text=mark).locator(".content").all_inner_texts()
    return [re.search(r"= (\w+)", text)[1] for text in found]


def test_a_click_lights_up_the_definition_and_the_uses_that_jax_has(show, html):
    jaxpr = jax.make_jaxpr(model)(f32(3, 3)).jaxpr
    shared = jaxpr.eqns[0].outvars[0]
    readers = [eqn.primitive.name for eqn in jaxpr.eqns if any(it is shared for it in eqn.invars)]
    page = show(html(model, [f32(3, 3)]))
    press(page, "C")
    page.locator("[role=treeitem]", has_text="= tanh").locator("[data-atom]").first.click()
    assert marked(page, "●") == ["tanh"]
    assert marked(page, "○") == readers
    assert page.locator("#tree .use").count() == len(readers)
    page.get_by_text("Remove dead code").click()
    assert marked(page, "○") == readers[1:]
    press(page, "ArrowDown")
    assert "= tanh" not in cursor(page)
    live, _ = partial_eval.dce_jaxpr(jaxpr, True)
    assert marked(page, " = ") == [equation.primitive.name for equation in live.eqns]


def test_it_works_by_keyboard(show, html):
    page = show(html(jax.grad(model), [f32(3, 3)]))
    press(page, "ArrowDown")
    detail = page.locator("#detail").inner_text()
    assert "= tanh" in cursor(page)
    assert "f32[3,3]" in detail
    assert "shared = jnp.tanh(x)" in detail
    assert "Tracer" in detail
    press(page, "w u")
    assert "= tanh" not in cursor(page)
    press(page, "d")
    assert "= tanh" in cursor(page)
    press(page, "E")
    unfolded = rows(page)
    while "= scan" not in cursor(page):
        press(page, "j")
    assert "length" in page.locator("#detail").inner_text()
    press(page, "Space")
    assert len(rows(page)) < len(unfolded)
    press(page, "ArrowRight")
    assert rows(page) == unfolded
    press(page, "D")
    assert not any("= cos" in row for row in rows(page))
    press(page, "D")
    assert rows(page) == unfolded


def test_a_long_tree_draws_only_what_is_near_and_a_report_leads_into_it(show, html):
    def long(x):
        for _ in range(2000):
            x = -x
        return x @ x

    page = show(html(long, [f32(2, 2)], "--report", "flops", "--view", "tree"))
    assert len(rows(page)) < 300
    page.locator("#report button").press("Enter")
    assert "= dot_general" in cursor(page)
    assert page.locator("[aria-selected=true]").bounding_box()["y"] < page.viewport_size["height"]
    page.locator("#tree").evaluate("tree => tree.scrollTo(0, tree.scrollHeight / 2)")
    page.locator("#row-1000").wait_for()


@pytest.fixture(scope="module")
def train_step():
    return cli("demos/transformer.py:train_step", "--html").stdout


def test_it_opens_on_the_outline_and_its_overview_and_its_search_lead_into_it(show, train_step):
    page = show(train_step)
    assert len(rows(page)) < 20
    assert {"layer ×12", '36  x = params["embed"][tokens]'} <= set(rows(page))
    unlinked = page.locator("#report .columns > div > div").all_inner_texts()
    assert [text.split()[0] for text in unlinked] == ["share", "input"]
    page.locator("#report button", has_text="most FLOPs").click()
    assert "= dot_general" in cursor(page)
    assert "layer_0)/mlp" in page.locator("#detail").inner_text()
    press(page, "C / l a y e r _ 1 Enter")
    assert cursor(page).startswith("layer_1 ")
    assert "1 of " in page.locator("#search").inner_text()
    press(page, "Escape /")
    page.keyboard.type("take_along_axis(")
    press(page, "Enter")
    assert cursor(page).startswith("41  return")


def test_the_url_keeps_the_place(show, html):
    page = show(html(model, [f32(3, 3)], "--keys", "j j"))
    assert "= cos" in cursor(page)
    press(page, "k w u u")
    jumped_to = cursor(page)
    page.go_back()
    page.wait_for_url("**#equation-1")
    page.go_forward()
    page.reload()
    assert cursor(page) == jumped_to
    press(page, "g j")
    page.wait_for_url("**#equation-0")
    page.reload()
    assert "= tanh" in cursor(page)


@needs("values")
def test_in_a_narrow_window_all_of_each_row_can_be_read(show):
    text = cli("demos/nan.py:entropy", "-t", "grad", "--values", "--html").stdout
    page = show(text, viewport={"width": 420, "height": 800})
    assert page.locator("h1").inner_text() == "entropy -t grad"
    assert page.locator("#tree .margin-note", has_text="NaN").count()
    edges = "spans => spans.map(it => it.getBoundingClientRect().right)"
    assert max(page.locator("#tree span, #report span").evaluate_all(edges)) <= 420


def test_clicks_and_keys_work_whatever_was_clicked_before(show, html):
    page = show(html(model, [f32(3, 3)], "--report", "flops"))
    page.locator("h1").dblclick()
    page.locator("#report button").click()
    assert "= dot_general" in cursor(page)
    for place in ("#report p", "#detail p"):
        before = cursor(page)
        page.locator(place).first.click()
        press(page, "ArrowUp")
        assert cursor(page) != before
    page.locator("h1").dblclick()
    page.get_by_text("Remove dead code").click()
    assert re.search(r"(\d+) → \d+ equations", page.locator("header").inner_text())
    page.get_by_text("Bring dead code back").click()
    assert "→" not in page.locator("header").inner_text()


def test_the_pane_starts_at_its_top_and_help_explains_the_marks(show, html):
    page = show(html(jax.grad(model), [f32(3, 3)]), viewport={"width": 900, "height": 300})
    press(page, "j")
    assert page.locator("#detail").evaluate("it => (it.scrollTop = 30, it.scrollTop)") == 30
    press(page, "j")
    assert page.locator("#detail").evaluate("it => it.scrollTop") == 0
    press(page, "?")
    assert all(mark in page.locator("#help dl").inner_text() for mark in ("●", "○", "φ", "bwd"))
    press(page, "Escape")
    assert page.locator("#help").is_hidden()


@recent_jax
def test_a_diff_begins_with_the_edit_and_each_line_leads_to_its_equations(show):
    sides = (f"demos/transformer.py:{name}" for name in ("train_step", "with_remat"))
    page = show(cli("diff", *sides, "--html").stdout)
    report = page.locator("#report")
    assert re.match(r"Before: \S+:train_step\s+After: +\S+:with_remat", report.inner_text())
    assert "jax.checkpoint(block)" in report.locator("button").first.inner_text()
    assert "left out" not in report.inner_text()
    assert not report.locator("div", has_text=re.compile(r"\d (added|removed|changed)")).count()
    report.locator("button").first.click()
    assert re.search("= (remat|checkpoint)", cursor(page))


def test_a_diff_shows_its_cost_in_light_and_dark(show, html, tmp_path):
    jaxpr_tui.save(tmp_path / "old.jaxprz", lambda x: x @ x, f32(2, 2))
    text = html(lambda x: x @ x @ x, [f32(2, 2)], "diff", tmp_path / "old.jaxprz")
    brightness = {}
    for scheme in ("light", "dark"):
        page = show(text, color_scheme=scheme)
        assert re.search(r"FLOPs +16 FLOP +32 FLOP", page.locator("#report").inner_text())
        style = page.evaluate("(s = getComputedStyle(document.body), [s.color, s.backgroundColor])")
        brightness[scheme] = [int(re.search(r"\d+", colour)[0]) > 128 for colour in style]
    assert brightness == {"light": [False, True], "dark": [True, False]}


def test_a_filter_changes_neither_the_overview_nor_the_count_of_readers(show, html):
    page = show(html(model, (f32(3, 3),), "--filter", "prim:tanh"))
    assert re.search(r"FLOPs +18 FLOP", page.locator("#report").inner_text())
    page.locator("[role=treeitem]", has_text="= tanh").locator("[data-atom]").first.click()
    assert "read by 3 rows, 3 hidden by the filter" in page.locator("#detail").inner_text()


def test_the_programs_text_stays_text(show, html):
    page = show(html(awkward.f, awkward.f_args, "--report", "flops"))
    press(page, "j")
    assert page.locator("h1").inner_text() == "<i>f|`"
    assert awkward.MARKUP in rows(page)[0]
    for place in ("#report", "#detail"):
        assert "# </script><b>|`x` &amp;" in page.locator(place).inner_text()
    assert page.locator("img, i, #report b, #detail b").count() == 0


def test_beyond_its_limit_it_is_refused_and_a_filter_helps(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("jaxpr_tui.output.page.MAX_PAGE_EQUATIONS", 3)
    traced = jaxpr_tui.trace(model, f32(3, 3))
    traced.save(path := str(tmp_path / "f.jaxprz"))
    assert main([path, "--html"]) == 1
    printed = capfd.readouterr()
    assert "--filter" in printed.err
    assert not printed.out
    assert main([path, "--html", "--filter", "prim:tanh"]) == 0
    assert "up to 3 equations" in traced.report("flops")._repr_html_()


@pytest.fixture(scope="module")
def outputs():
    """Of each cell of a notebook that begins with the manual's."""
    (first,) = (it for it in blocks(ROOT / "docs" / "sharing.md", "python") if "# %%" in it)
    others = [
        "args = jnp.ones((4, 4)), jnp.ones((2, 4))\njaxpr_tui.explore(loss, *args)",
        "step = jaxpr_tui.trace(loss, *args)\nstep.report('flops')",
        "jaxpr_tui.trace(jax.grad(loss), *args).diff(step)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, [first, *others])])
    NotebookClient(notebook, kernel_name="python3").execute()
    return [cell.outputs for cell in notebook.cells]


def test_in_a_notebook_each_answer_is_one_page_with_the_lines_of_its_cell(outputs):
    for (output,) in outputs:
        assert "hidden" in output.data["text/html"]
        assert re.match(r"<p><code>loss · \d+ equations[^<]*</code></p>", output.data["text/html"])
        assert "\n" not in output.data["text/plain"]
    assert "<In[1]>:9" in outputs[2][0].data["text/plain"]


def test_two_in_a_notebook_keep_to_themselves(show, outputs):
    frames = "".join(output.data["text/html"] for (output,) in outputs[:2])
    style = "<style>.content { display: none }</style>"
    page = show(f'<link rel="icon" href="data:,">{style}<p class="dim">Text</p>{frames}')
    first, second = (page.frame_locator("iframe").nth(number) for number in (0, 1))
    first.locator("[role=treeitem]", has_text="= tanh").locator("[data-atom]").first.click()
    assert "hidden = jnp.tanh(batch @ weights)" in first.locator("#detail").inner_text()
    assert first.locator("#tree .definition").count() == 1
    assert second.locator("#tree .definition").count() == 0
    assert "= tanh" not in cursor(second)
    assert page.evaluate("getComputedStyle(document.querySelector('p')).color") == "rgb(0, 0, 0)"
