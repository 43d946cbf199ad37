"""Reading a Markdown deck into slides."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from jaxpr_tui.program.captions import Caption, Phrase
from jaxpr_tui.program.errors import user_error

_HINT = "Start each slide with a '## Heading', and put its command in a fenced jaxpr-tui block."
_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n.*?^(\1|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
# As in a shell, a comment begins a word. shlex would also find one in `step#2`.
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<!\S)#[^\n]*""", re.DOTALL)


class Slide(NamedTuple):
    caption: Caption
    line: int  # Of its command, or else of its heading.
    words: tuple[str, ...] | None = None
    fault: str = ""


def read(path: str) -> list[Slide]:
    try:
        with open(path, "rb") as file:
            data = file.read()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise user_error(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError as error:
        raise user_error(
            f"{path} is not UTF-8 text: {error.reason}.", "Save it as UTF-8."
        ) from None
    slides = parse(text)
    if not slides:
        raise user_error(f"{path} has no slides.", _HINT)
    return slides


def parse(text: str) -> list[Slide]:
    text = re.sub(r"\r\n?", "\n", text)
    if matter := _FRONT_MATTER.match(text):
        text = "\n" * matter[0].count("\n") + text[matter.end() :]
    slides: list[Slide] = []
    tokens, bullet = iter(MarkdownIt().parse(text)), ""
    for token in tokens:
        line = token.map[0] + 1 if token.map else 0
        if token.type == "heading_open" and token.tag == "h2" and token.level == 0:
            title = "".join(phrase.text for phrase in _phrases(next(tokens)))
            slides.append(Slide(Caption(title), line))
        elif not slides:
            continue
        elif token.type == "fence" and token.info.lower().split()[:1] == ["jaxpr-tui"]:
            slides[-1] = _with_command(slides[-1], token.content, line + 1)
        elif token.type == "list_item_open":
            bullet = f"{token.info}. " if token.info else "• "
        elif token.type == "inline":
            marker = (Phrase(bullet, "bullet" if bullet == "• " else "plain"),) if bullet else ()
            _add(slides, marker + _phrases(token))
            bullet = ""
        elif token.type in ("fence", "code_block"):
            for code in token.content.expandtabs(4).splitlines():
                _add(slides, (Phrase(f"  {code}", "block"),))
    return slides


def _add(slides: list[Slide], paragraph: tuple[Phrase, ...]) -> None:
    caption = slides[-1].caption
    caption = caption._replace(paragraphs=(*caption.paragraphs, paragraph))
    slides[-1] = slides[-1]._replace(caption=caption)


def _phrases(inline: Token) -> tuple[Phrase, ...]:
    phrases, emphasis = [], 0
    for token in inline.children or ():
        if token.tag in ("em", "strong"):
            emphasis += token.nesting
        elif token.type == "code_inline":
            phrases.append(Phrase(token.content, "code"))
        elif not token.content.startswith("<!--"):
            text = " " if token.type.endswith("break") else token.content.replace("\t", " ")
            phrases.append(Phrase(text, "strong" if emphasis else "plain"))
    return tuple(phrases)


def _with_command(slide: Slide, block: str, line: int) -> Slide:
    if slide.words is not None:
        return slide._replace(
            line=line, fault="A slide takes one jaxpr-tui block, and this has two."
        )
    try:
        words = shlex.split(_QUOTED_OR_COMMENT.sub(r"\1", block).replace("\\\n", " "))
    except ValueError as error:
        return slide._replace(line=line, words=(), fault=f"Cannot split the command: {error}.")
    for prefix in ("$", "jaxpr-tui"):
        words = words[1:] if words[:1] == [prefix] else words
    return slide._replace(
        line=line, words=tuple(words), fault="" if words else "The block is empty."
    )
