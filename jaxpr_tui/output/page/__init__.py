"""One HTML page that needs no server and fetches nothing."""

from __future__ import annotations

import html
import json
from collections.abc import Iterable
from importlib import resources
from itertools import groupby, islice

from jaxpr_tui.output.page import styles
from jaxpr_tui.output.page.tree_data import TreeData
from jaxpr_tui.output.sections import Paragraph, Section
from jaxpr_tui.program.errors import describe, user_error
from jaxpr_tui.program.limits import MAX_PAGE_ENTRIES, MAX_PAGE_EQUATIONS
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render import runs
from jaxpr_tui.render.listing import Listing, counts, state
from jaxpr_tui.render.spans import Line, Span

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
_KEYS = {
    "↑ ↓": "move",
    "Space": "fold",
    "w": "variable",
    "d": "definition",
    "u": "next use",
    "D": "DCE",
    "E C": "unfold, fold all",
    "Esc": "drop",
}


def check_size(listing: Listing) -> None:
    if (count := _whole(listing).lens.count()) > MAX_PAGE_EQUATIONS:
        raise user_error(
            f"A page holds up to {MAX_PAGE_EQUATIONS:,} equations, and this has {count:,}.",
            "Keep a part of it with --filter, as in --filter scope:attention.",
        )


def document(name: str, section: Section, listing: Listing | None) -> str:
    """In ASCII, so that no encoding on the way can harm it. Without a listing it has no tree."""
    tree = None
    if listing:
        check_size(listing)
        tree = TreeData(_whole(listing))
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{_text(name)} · jaxpr-tui</title><link rel="icon" href="data:,">',
        f"<style>{styles.of_roles()}{_asset('page.css')}</style></head><body>",
        _header(name, listing),
        _section(section, tree),
        _tree(tree, listing.lens.dce) if tree and listing else "",
        "</body></html>\n",
    ]
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def framed(page: str) -> str:
    """For a notebook. The frame keeps the page's styles, script and keys to itself."""
    return (
        '<div style="height: 38em; resize: vertical; overflow: hidden">'
        '<iframe title="jaxpr-tui" sandbox="allow-scripts" '
        'style="width: 100%; height: 100%; box-sizing: border-box; border: 1px solid #8886" '
        f'srcdoc="{html.escape(page)}"></iframe></div>'
    )


def _whole(listing: Listing) -> Listing:
    """With its dead code, which the page can hide and bring back."""
    return listing.through(listing.lens.with_dce(False))


def _asset(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="ascii")


def _text(text: str) -> str:
    return html.escape(escape_controls(text))


def _spans(line: Line) -> str:
    return "".join(
        f'<span class="{span.role}">{_text(span.text)}</span>' if span.role else _text(span.text)
        for span in line
    )


def _lines(lines: Iterable[Line]) -> str:
    return "".join(f"{_spans(line)}\n" for line in lines)


def _header(name: str, listing: Listing | None) -> str:
    facts, notes, toggle = "", [], ""
    if listing:
        whole, program = _whole(listing), listing.lens.flat.program
        version = [Span(f"JAX {program.jax_version}", "dim")]
        parts = counts(whole.lens), state(whole._replace(matches=None, zoom=None)), version
        facts = " · ".join(_spans(part) for part in parts if part)
        notes = [Span(text, "warning") for text in (*runs.history(program), *program.notices)]
        notes += [Span(it, "error") for it in describe(program.failure)] if program.failure else []
        if whole.lens.dead.known:
            toggle = '<button id="dce" aria-pressed="false">Remove dead code</button>'
    lines = "".join(f'<p class="note">{_spans([note])}</p>' for note in notes)
    return f"<header><h1>{_text(name)}</h1><span>{facts}</span>{toggle}</header>{lines}"


def _section(section: Section, tree: TreeData | None) -> str:
    entries = iter(section.entries)
    parts = [_entry(entry, tree) for entry in islice(entries, MAX_PAGE_ENTRIES)]
    if rest := sum(1 for entry in entries if entry.lines):
        parts.append(f'<p class="dim">{counted(rest, "more row")} left out: --print has them.</p>')
    summary = f"<summary>{_text(section.title)}</summary>"
    return f'<details open>{summary}<div id="report" tabindex="0">{"".join(parts)}</div></details>'


def _entry(entry: Paragraph, tree: TreeData | None) -> str:
    if entry.is_prose:
        return "".join(f"<p>{_spans(line)}</p>" for line in entry.lines)
    if entry.has_columns:
        parts = (part for has_text, part in groupby(entry.lines, bool) if has_text)
        return f'<div class="columns">{"".join(f"<div>{_lines(it)}</div>" for it in parts)}</div>'
    lines = _lines(entry.lines)
    row = tree.number_of(entry.item) if tree and entry.item is not None else None
    return f"<div>{lines}</div>" if row is None else f'<button data-row="{row}">{lines}</button>'


def _tree(tree: TreeData, dce: bool) -> str:
    # No `<` is left, so nothing in the data can end its element.
    data = json.dumps(tree.data() | {"dce": dce}, separators=(",", ":")).replace("<", "\\u003c")
    hints = " ".join(f'<span><b class="key">{key}</b> {word}</span>' for key, word in _KEYS.items())
    return (
        '<main><div id="tree" role="tree" aria-label="Equations" tabindex="0"><div id="rows"></div>'
        '</div><aside id="detail" aria-label="Details" tabindex="0"></aside></main>'
        f"<footer>{hints}</footer><noscript>The tree needs JavaScript.</noscript>"
        f'<script id="data" type="application/json">{data}</script>'
        f"<script>{_asset('page.js')}</script>"
    )
