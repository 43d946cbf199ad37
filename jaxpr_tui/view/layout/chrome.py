"""What surrounds the panes: caption, header, notices, errors and footer."""

from __future__ import annotations

import time

from jaxpr_tui.analysis.program_names import labels
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.errors import describe
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.text import counted
from jaxpr_tui.render.spans import (
    SPACE,
    Click,
    Line,
    Span,
    cells,
    cut,
    fit,
    joined,
    paragraphs,
    spread,
    width_of,
    wrap,
)
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.input.commands import BINDINGS
from jaxpr_tui.view.pages.base import Hints
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.tree.explorer import Explorer

_DOT = Span(" · ", "dim")
_PHRASES = {"plain": "", "strong": "strong", "code": "key", "block": "param"}
_WIDEST_CAPTION = 110
_KEYS = {keys.label(key): key for key in BINDINGS}


def caption(session: Session, words: Caption, width: int, height: int) -> list[Line]:
    position = [Span("{} / {} ".format(*session.slide), "dim")] if session.slide else []
    lines = [fit(spread([Span(f" {words.title}", "title")], position, width), width, "band")]
    is_alone = session.shelf.job is None
    for paragraph in words.paragraphs:
        spans = [Span(phrase.text, _PHRASES[phrase.style]) for phrase in paragraph]
        is_item = bool(paragraph) and paragraph[0].text == "• "
        is_code = bool(paragraph) and paragraph[0].style == "block"
        lines += [[]] * (is_alone and not (is_code and lines[-1][-1].role == "param"))
        wrapped = wrap(spans, min(width - 2, _WIDEST_CAPTION), 2 * is_item)
        lines += [[SPACE, *line] for line in wrapped]
    return _at_most(lines, height, "… the caption needs a larger window")


def _at_most(lines: list[Line], height: int, remark: str) -> list[Line]:
    if len(lines) <= height or height < 2:
        return lines[:height]
    return [*lines[: height - 1], [Span(f" {remark}", "dim")]]


def header(session: Session, width: int) -> list[Line]:
    shelf, explorer = session.shelf, session.shelf.explorer
    title = shelf.title
    facts = [counts(explorer)] if explorer else []
    if shelf.pending:
        facts.insert(
            0, [Span(f"{shelf.stage} {time.monotonic() - shelf.started:.0f} s", "warning")]
        )
    if explorer and cells(title) + width_of(joined(facts, _DOT)) + 20 < width:
        facts.append([Span(f"JAX {explorer.program.jax_version}", "dim")])
    command = [Span(f" {title}", "strong")]
    if not session.cannot_retrace and width_of(command + joined(facts, _DOT)) + 16 < width:
        command.insert(0, Span(" jaxpr-tui", "dim"))
    top = spread(command, [*joined(facts, _DOT), SPACE], width)
    lines = [fit(top, width, "band")]
    if explorer:
        right = state(explorer)
        crumbs = _breadcrumb(session, explorer, width - min(width_of(right), width * 3 // 4) - 3)
        lines.append(spread(crumbs, [*right, SPACE], width))
    return lines


def counts(explorer: Explorer) -> Line:
    size, dead = explorer.flat.equation_count, explorer.dead.count
    if explorer.program.failure:
        return [Span("partial", "error"), _DOT, Span(f"{counted(size, 'equation')} so far")]
    if explorer.lens.dce:
        return [Span("DCE", "warning"), Span(f" {size:,} → {counted(size - dead, 'equation')}")]
    return [Span(counted(size, "equation"))] + [Span(f", {dead:,} dead", "warning")] * bool(dead)


def _breadcrumb(session: Session, explorer: Explorer, room: int) -> Line:
    shelf, outline, row = session.shelf, explorer.outline, explorer.tree.row
    name = labels(shelf.programs)[shelf.index]
    several = f" ({shelf.index + 1} of {len(shelf.programs)})" * (len(shelf.programs) > 1)
    crumbs = [[Span(name, "heading"), Span(several, "dim")]]
    for ancestor in reversed(outline.ancestors(row) if row is not None else []):
        fold, role = outline.folds[ancestor], "warning" if ancestor in explorer.tree.zooms else ""
        if fold.kind == "holder":
            primitive = explorer.flat.operation(fold.key.item).primitive
            crumbs.append([Span(f"{primitive} {fold.key.item}", role)])
        if fold.label or fold.kind == "list":
            crumbs.append([Span(fold.label or f"{fold.noun}s", role)])
    first, room = len(crumbs) - 1, room - width_of(crumbs[-1])
    while first and (room := room - width_of(crumbs[first - 1]) - 3) >= 4 * (first > 1):
        first -= 1
    return [SPACE, *joined([[Span("…", "dim")] * bool(first), *crumbs[first:]], Span(" › ", "dim"))]


def state(explorer: Explorer) -> Line:
    """What is hidden and why, and where the cursor is among the matches."""
    lens, parts = explorer.lens, []
    if found := explorer.found:
        rows, row = explorer.found_rows, explorer.tree.row
        total = rows.count(1)
        is_on_one = row is not None and rows[row]
        where = (
            f"{rows.count(1, 0, (row or 0) + 1):,} of {total:,}"
            if is_on_one
            else counted(total, "match")
        )
        parts.append([Span(where, "match"), *cut([Span(f": {found.label}", "dim")], 32)])
    if lens.is_narrowed:
        reasons = [f"filter {explorer.filter.label}"] if explorer.filter else []
        reasons += [explorer.slice.label] if explorer.slice else []
        hidden = lens.present.count(1, 0, explorer.flat.equation_count) - lens.count()
        parts.append([Span(f"{hidden:,} hidden: {' and '.join(reasons)}", "warning")])
    if explorer.tree.zooms:
        parts.append([Span("zoomed in", "warning")])
    if explorer.outline.grouping != "nesting":
        parts.append([Span(f"by {explorer.outline.grouping}", "dim")])
    return joined(parts, _DOT)


def notices(session: Session, width: int, height: int) -> list[Line]:
    texts = session.shelf.unpaired()
    if session.is_leaving:
        texts.insert(0, "Waiting for the script to clean up. q or ctrl+c again kills it.")
    if troubles := session.shelf.notices:
        texts.append(troubles[0].partition("\n")[0] + " O says more.")
    if (explorer := session.shelf.explorer) and not session.page:
        program = explorer.program
        if program.assumed:
            texts.append(
                f"f32[3] is assumed for {', '.join(program.assumed)}. a sets the arguments."
            )
        texts += [f"Traced again: {program.retrace}"] * bool(program.retrace)
        texts += filter(None, [program.remark[:1].upper() + program.remark[1:], *program.notices])
    return _at_most(paragraphs(texts, width, "warning"), height, "…")


def failure(session: Session, width: int, height: int) -> list[Line]:
    shelf = session.shelf
    partial = shelf.explorer.program.failure if shelf.explorer else None
    error = shelf.failure if shelf.is_stale or not partial else partial
    if error is None or error is session.dismissed:
        return []
    lead = ["The retrace failed, so this is the last good view."] * shelf.is_stale
    lines = paragraphs(lead, width, "warning") + _explained(error, width)
    if len(lines) <= height:
        return lines
    # The failing line and the next step matter more than the end of a long message.
    ending = _explained(error._replace(message="", frames=error.frames[-1:]), width)[: height // 2]
    start = paragraphs(lead, width, "warning") + _explained(Failure(error.message), width)
    return _at_most(start, height - len(ending), "… O shows the whole error") + ending


def _explained(error: Failure, width: int) -> list[Line]:
    message = error.message.split("\n")
    rest = describe(error)[len(message) :]
    return paragraphs(filter(None, message), width, "error") + paragraphs(rest, width)


def remarks(session: Session, width: int) -> list[Line]:
    """What lies over the last lines for a moment."""
    if session.prompt:
        return session.prompt.explanation(width)
    if isinstance(session.message, Failure):
        return paragraphs(describe(session.message), width, "warning")
    return paragraphs(filter(None, [session.message]), width)


def _hints(session: Session) -> Hints:
    def of(names: str) -> Hints:
        return [(BINDINGS[key].key_labels[0], BINDINGS[key].label) for key in names.split()]

    shelf, explorer = session.shelf, session.shelf.explorer
    slides = [("]", "next slide")] if session.slide else []
    if session.page:
        return slides + session.page.hints()
    output = of("O") * bool(shelf.log.count or shelf.failure or shelf.notices)
    if explorer is None:
        return (
            slides
            + (of("r a x") if shelf.failure and shelf.job else [])
            + output
            + ([("p", "slides")] if slides else of("p") * bool(shelf.job and shelf.job.is_script))
        )
    if session.focus == "source":
        return [
            *slides,
            ("j k", "line"),
            ("Enter", "its equations"),
            ("h l", "frame"),
            *of("e tab"),
        ]
    if session.focus == "stablehlo":
        return [*slides, ("w", "%value"), *of("d u"), ("Enter", "equation"), *of("tab")]
    if session.focus == "detail":
        return [*slides, ("j k", "scroll"), *of("tab")]
    hints = slides + of("r") * bool(shelf.failure) + of("p") * (len(shelf.programs) > 1)
    hints += [("Esc", "show all")] * explorer.lens.is_narrowed + of("n") * bool(explorer.found)
    hints += of("backspace") * bool(explorer.tree.zooms)
    if (row := explorer.tree.row) in explorer.outline.folds and row is not None:
        hints.append(("Space", "fold" if explorer.tree.is_open(row) else "unfold"))
    if len(session.visible_panes) > 1 and session.visible_panes[1] != "detail":
        hints.append(("Tab", f"to {session.visible_panes[1].replace('stablehlo', 'StableHLO')}"))
    hints += of("t T") * explorer.is_unwrapping
    hints += of("w d u") if explorer.selection else of("w")
    hints += [("D", "undo DCE" if explorer.lens.dce else "DCE")] * explorer.dead.known
    hints += [("t", "tracers")] * (not explorer.is_unwrapping)
    hints += of("o s") * bool(explorer.selection) + of("<") * session.can_go_back
    return (
        hints
        + of("=") * bool(shelf.olds)
        + of("/")
        + [("j k", "move")]
        + output
        + of("m R c f tab x :")
    )


def footer(session: Session, width: int, shows_keys: bool) -> Line:
    if session.prompt:
        return fit(session.prompt.line(width), width, "band")

    def drawn(key: str, label: str) -> Line:
        click: Click | None = ("key", _KEYS[key]) if key in _KEYS else None
        return [Span(f" {key}", "key", click), Span(f" {label} ", "", click)]

    right = [Span(f" {session.count} ", "keycap")] if session.count else []
    if shows_keys and session.echo and not right:
        right = [Span(" {}  {} ".format(*session.echo), "keycap")]
    last = drawn("?", "help") + drawn("q", "quit")
    line, room = [], width - width_of(last + right)
    for hint in _hints(session):
        if (room := room - width_of(drawn(*hint))) >= 0:
            line += drawn(*hint)
    return fit([*fit(line + last, width - width_of(right)), *right], width, "band")
