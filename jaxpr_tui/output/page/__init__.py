"""One HTML page that needs no server and fetches nothing."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterable, Sequence
from importlib import resources
from itertools import groupby, islice

from jaxpr_tui.analysis.numbers import Item, Row
from jaxpr_tui.output.page import styles
from jaxpr_tui.output.page.tree_data import TreeData
from jaxpr_tui.output.sections import Paragraph, Section
from jaxpr_tui.program import read_files
from jaxpr_tui.program.errors import describe, user_error
from jaxpr_tui.program.limits import MAX_PAGE_ENTRIES, MAX_PAGE_EQUATIONS
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.render import legend, runs
from jaxpr_tui.render.listing import Listing, counts, state
from jaxpr_tui.render.spans import Line, Span

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:"
_KEYS = {
    "↑ ↓": "move",
    "Space": "fold",
    "/": "search",
    "w": "variable",
    "d": "definition",
    "u": "next use",
    "D": "DCE",
    "?": "help",
}
_OTHER_KEYS = {
    "← →": "Fold, unfold",
    "E C": "Unfold or fold everything",
    "n N": "Go to the next or the previous match",
    "b U": "The previous variable on this row; the previous use",
    "Esc": "Drop the matches, and then the selection",
}
_MOST_LEADS = 2000  # Of one row of a report.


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
    name = _with_transforms(name, listing.lens.flat.program.title if listing else "")
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<title>{_text(name)} · jaxpr-tui</title><link rel="icon" href="data:,">',
        f"<style>{styles.of_roles()}{_asset('page.css')}</style></head><body>",
        _header(name, listing),
        _section(section, tree),
        _tree(tree, listing) if tree and listing else "",
        "</body></html>\n",
    ]
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def _with_transforms(name: str, command: str) -> str:
    found = re.search(r" -t ('[^']*'|\S+)", command)
    return f"{name} -t {found[1]}" if found else name


def framed(page: str, summary: str) -> str:
    """For a notebook. The frame keeps the page's styles, script and keys to itself.

    Many viewers drop a frame, and then show only the summary.
    """
    return (
        f"<p><code>{_text(summary)}</code></p>"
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
        version = [Span(read_files.origin(program), "dim")]
        parts = state(whole._replace(matches=None, zoom=None)), version
        sizes = "".join(
            f'<span class="{name}">{_spans(counts(whole.lens.with_dce(dce)))}</span>'
            for name, dce in (("with-dead", False), ("without-dead", True))
        )
        facts = " · ".join([sizes, *(_spans(part) for part in parts if part)])
        notes = [Span(text, "warning") for text in (*runs.history(program), *program.notices)]
        notes += [Span(it, "error") for it in describe(program.failure)] if program.failure else []
        if whole.lens.dead.known:
            toggle = '<button id="dce"></button>'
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
    if entry.items_by_line:
        pairs = zip(entry.lines, entry.items_by_line, strict=True)
        parts = (
            "".join(_leading([line], items, tree) for line, items in part)
            for has_text, part in groupby(pairs, lambda pair: bool(pair[0]))
            if has_text
        )
        return f'<div class="columns">{"".join(f"<div>{it}</div>" for it in parts)}</div>'
    return _leading(entry.lines, entry.items, tree)


def _leading(lines: Iterable[Line], items: Sequence[Item], tree: TreeData | None) -> str:
    numbers = map(tree.number_of, items[:_MOST_LEADS]) if tree else ()
    rows = " ".join(str(number) for number in numbers if number is not None)
    text = _lines(lines)
    return f'<button data-rows="{rows}">{text}</button>' if rows else f"<div>{text}</div>"


def _help() -> str:
    marks = ((_spans([mark]), meaning) for mark, meaning in legend.marks(is_for_a_page=True))
    keys = ((f'<b class="key">{key}</b>', meaning) for key, meaning in _OTHER_KEYS.items())
    entries = "".join(f"<dt>{it}</dt><dd>{_text(meaning)}</dd>" for it, meaning in (*marks, *keys))
    words = f"<p>{_text(legend.INTRODUCTION)}</p><dl>{entries}</dl>"
    return f'<dialog id="help">{words}<button>Close</button></dialog>'


def _tree(tree: TreeData, listing: Listing) -> str:
    start = {"dce": listing.lens.dce, "cursor": tree.number_of_row(listing.cursor or Row(0)) or 0}
    # No `<` is left, so nothing in the data can end its element.
    data = json.dumps(tree.data() | start, separators=(",", ":")).replace("<", "\\u003c")
    hints = " ".join(
        f'<button data-key="{key.split()[-1]}"><b class="key">{key}</b> {word}</button>'
        for key, word in _KEYS.items()
    )
    return (
        '<main><div id="tree" role="tree" aria-label="Equations" tabindex="0"><div id="rows"></div>'
        '</div><aside id="detail" aria-label="Details" tabindex="0"></aside></main>'
        '<div id="search" hidden><input aria-label="Search" placeholder="Text in any row">'
        f"<output></output></div><footer>{hints}</footer>{_help()}<noscript>"
        "The tree needs JavaScript.</noscript>"
        f'<script id="data" type="application/json">{data}</script>'
        f"<script>{_asset('page.js')}</script>"
    )
