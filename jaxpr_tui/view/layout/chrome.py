"""What surrounds the panes: caption, header, notices, errors and passing remarks."""

from __future__ import annotations

import time

from jaxpr_tui.analysis.program_names import labels
from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import read_files
from jaxpr_tui.program.captions import Caption
from jaxpr_tui.program.errors import describe
from jaxpr_tui.program.model import Failure
from jaxpr_tui.program.text import counted
from jaxpr_tui.protocol.messages import TraceProgress
from jaxpr_tui.render import runs
from jaxpr_tui.render.listing import counts, state
from jaxpr_tui.render.spans import (
    DOT,
    SPACE,
    Line,
    Span,
    cells,
    fit,
    joined,
    paragraphs,
    spread,
    width_of,
    wrap,
)
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.tree.explorer import Explorer

_PHRASES = {"plain": "", "bullet": "", "strong": "strong", "code": "key", "block": "param"}
_WIDEST_CAPTION = 110
_CRUMB = Span(" › ", "dim")


def caption(session: Session, words: Caption, width: int, height: int) -> list[Line]:
    position = [Span("{} / {} ".format(*session.slide), "dim")] if session.slide else []
    lines = [fit(spread([Span(f" {words.title}", "title")], position, width), width, "band")]
    before = ""
    for paragraph in words.paragraphs:
        style = paragraph[0].style if paragraph else ""
        # Words that have the slide to themselves are spaced out, apart from lines of code.
        if session.loaded.job is None and not before == style == "block":
            lines.append([])
        spans = [Span(phrase.text, _PHRASES[phrase.style]) for phrase in paragraph]
        wrapped = wrap(spans, min(width - 2, _WIDEST_CAPTION), 2 if style == "bullet" else 0)
        lines += [[SPACE, *line] for line in wrapped]
        before = style
    return _at_most(lines, height, "… the caption needs a larger window")


def _at_most(lines: list[Line], height: int, remark: str) -> list[Line]:
    if len(lines) <= height or height < 2:
        return lines[:height]
    return [*lines[: height - 1], [Span(f" {remark}", "dim")]]


def header(session: Session, width: int) -> list[Line]:
    loaded, explorer = session.loaded, session.loaded.explorer
    title, facts = loaded.title, []
    if loading := loaded.loading:
        stage = "From last time; tracing again" if loaded.is_remembered else loading.stage
        facts.append([Span(f"{stage} {time.monotonic() - loading.started:.0f} s", "warning")])
    if explorer and loaded.program:
        role = "error" if loaded.program.returned_nan else "warning"
        facts.append([Span(runs.call_text(loaded.program), role)] if loaded.program.call else [])
        gpus = loaded.program.described
        facts.append([Span(f"described {gpus.text}", "heading")] if gpus else [])
        facts.append(counts(explorer.lens))
    if explorer and cells(title) + width_of(joined(facts, DOT)) + 20 < width:
        facts.append([Span(read_files.origin(explorer.program), "dim")])
    command = [Span(f" {title}", "strong")]
    if not session.cannot_retrace and width_of(command + joined(facts, DOT)) + 16 < width:
        command.insert(0, Span(" jaxpr-tui", "dim"))
    lines = [fit(spread(command, [*joined(facts, DOT), SPACE], width), width, "band")]
    if explorer:
        right = state(explorer.listing)
        crumbs = _breadcrumb(session, explorer, width - min(width_of(right), width * 3 // 4) - 3)
        lines.append(spread(crumbs, [*right, SPACE], width))
    return lines


def _breadcrumb(session: Session, explorer: Explorer, room: int) -> Line:
    """The innermost parts that fit, after an ellipsis if there are more."""
    crumbs = _crumbs(session, explorer)
    first, room = len(crumbs) - 1, room - width_of(crumbs[-1])
    while first:
        room -= width_of([*crumbs[first - 1], _CRUMB])
        if room < (width_of([Span("…"), _CRUMB]) if first > 1 else 0):
            break
        first -= 1
    ellipsis = [Span("…", "dim")] if first else []
    return [SPACE, *joined([ellipsis, *crumbs[first:]], _CRUMB)]


def _crumbs(session: Session, explorer: Explorer) -> list[Line]:
    loaded, outline, row = session.loaded, explorer.outline, explorer.tree.row
    count = len(loaded.programs)
    several = f" ({loaded.index + 1} of {count})" if count > 1 else ""
    crumbs = [[Span(labels(loaded.programs)[loaded.index], "heading"), Span(several, "dim")]]
    for ancestor in reversed([] if row is None else outline.ancestors(row)):
        fold, role = outline.folds[ancestor], "warning" if ancestor in explorer.tree.zooms else ""
        holder = explorer.flat.equation_at(fold.key.item)
        if fold.kind == "holder" and holder is not None:
            crumbs.append([Span(f"{explorer.flat.operation(holder).primitive} {holder}", role)])
        if fold.label or fold.kind == "list":
            crumbs.append([Span(fold.label or f"{fold.noun}s", role)])
        if fold.frame:
            crumbs.append([Span(explorer.flat.provenance.short_place(fold.frame), role)])
    return crumbs


def notices(session: Session, width: int, height: int) -> list[Line]:
    loaded, texts = session.loaded, []
    if session.is_leaving:
        texts.append("Waiting for the script to clean up. q or ctrl+c again kills it.")
    texts += loaded.unpaired()
    if troubles := loaded.recording.notices:
        texts.append(
            troubles[0].partition("\n")[0]
            + (" O says more." if troubles[1:] or "\n" in troubles[0] else "")
        )
    if (program := loaded.program) and not session.workspace.page:
        if assumed := ", ".join(program.assumed):
            texts.append(f"f32[3] is assumed for {assumed}. a sets the arguments.")
        texts += [text[:1].upper() + text[1:] for text in runs.history(program)]
        texts += [*runs.told_of_gpus(program), *program.notices]
    if loaded.explorer and loaded.explorer.filter:
        texts += loaded.explorer.filter.typos
    return _at_most(paragraphs(texts, width, "warning"), height, "…")


def failure(session: Session, width: int, height: int) -> list[Line]:
    loaded = session.loaded
    error = loaded.failed_retrace or (loaded.program and loaded.program.failure) or loaded.failure
    if error is None or error is session.workspace.dismissed:
        return []
    lead: list[Line] = []
    if loaded.failed_retrace:
        lead = paragraphs(["The retrace failed, so this is the last good view."], width, "warning")
    if len(lines := lead + _explained(error, width)) <= height:
        return lines
    # The failing line and the next step matter more than the end of a long message.
    ending = _explained(error._replace(message="", frames=error.frames[-1:]), width)[: height // 2]
    start = lead + _explained(Failure(error.message), width)
    return _at_most(start, height - len(ending), "… O shows the whole error") + ending


def _explained(error: Failure, width: int) -> list[Line]:
    message = error.message.split("\n")
    rest = describe(error)[len(message) :]
    return paragraphs(filter(None, message), width, "error") + paragraphs(rest, width)


def remarks(session: Session, width: int) -> list[Line]:
    """What lies over the last lines for a moment."""
    workspace = session.workspace
    lines = paragraphs(_progress(session), width, "warning")
    if workspace.prompt:
        return lines + workspace.prompt.explanation(width)
    if isinstance(workspace.message, Failure):
        return lines + paragraphs(describe(workspace.message), width, "warning")
    return lines + paragraphs(filter(None, [workspace.message]), width)


def _progress(session: Session) -> list[str]:
    texts = []
    loading = None if session.loaded.is_remembered else session.loaded.loading
    if loading and loading.progress != TraceProgress():
        count, place = loading.progress
        facts = [f"{counted(count, 'equation')} so far"] if count is not None else []
        facts += [f"at {place}"] if place else []
        texts.append(f"Tracing: {', '.join(facts)}")
    page = session.workspace.page
    if page and page.consults and (status := session.progress(page.consults)):
        texts.append(status)
    for kind in (kind for kind, question in QUESTIONS.items() if question.key):
        is_on_page = page and page.needs == kind and not session.answers.known(kind)
        if not is_on_page and (status := session.progress(kind)):
            texts.append(status)
    if oldest := session.tasks.oldest():
        texts.append("{}… {:.0f} s".format(*oldest))
    return texts
