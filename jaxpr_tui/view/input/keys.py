"""Names of keys. A character stands for itself, and any other key has Textual's name."""

from __future__ import annotations

import re
import shlex
import string
import unicodedata

from jaxpr_tui.analysis.reports import check_kind
from jaxpr_tui.program.errors import suggestion, usage_error

_NAMED = {
    *("enter", "escape", "tab", "shift+tab", "space", "backspace", "delete", "insert"),
    *("up", "down", "left", "right", "home", "end", "pageup", "pagedown"),
    *(f"ctrl+{letter}" for letter in string.ascii_lowercase),
    *(f"f{number}" for number in range(1, 13)),
}
# Most terminals send the other key for these. With the kitty protocol they arrive as themselves.
_SAME_KEY = {
    "ctrl+i": "tab",
    "ctrl+m": "enter",
    "ctrl+j": "enter",
    "ctrl+h": "backspace",
    "ctrl+[": "escape",
    "ctrl+left_square_bracket": "escape",
    "ctrl+backspace": "backspace",
    **{f"shift+{name}": name for name in ("backspace", "enter", "escape", "space")},
}
_MODIFIER = re.compile(
    r"(left|right)_(shift|control|alt|super|hyper|meta)|iso_level\d_shift|\w+_lock"
)
_ALIASES = {
    **{re.sub("[ -]", "_", unicodedata.name(c).lower()): c for c in string.punctuation},
    **{f"shift+{letter}": letter.upper() for letter in string.ascii_lowercase},
    "slash": "/",
    "backslash": "\\",
    "at": "@",
    "minus": "-",
    "plus": "+",
    "underscore": "_",
    "esc": "escape",
    "return": "enter",
    "pgup": "pageup",
    "pgdn": "pagedown",
    **_SAME_KEY,
}
REPORT = "report:"  # With a KIND, it stands for the keys that open that report.
_LABELS = {"pageup": "PgUp", "pagedown": "PgDn", "escape": "Esc"}
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_HINT = "Separate keys with spaces: characters, names such as enter or ctrl+d, or text:softmax."


def parse(text: str) -> tuple[str, ...]:
    """The keys of `--keys`."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.quotes, lexer.escape = True, "", '"', ""
    try:
        return tuple(key for word in lexer for key in _keys(word))
    except ValueError:
        raise usage_error(f"A quote is not closed in the keys {text!r}.", _HINT) from None


def _keys(word: str) -> list[str]:
    name = _ALIASES.get(word.lower(), word.lower())
    if word.lower().startswith("text:") and word.isprintable():
        return [of_character(character) for character in word[len("text:") :]]
    if name.startswith(REPORT):
        check_kind(name.removeprefix(REPORT))
        return [name]
    if name in _NAMED or word.lower() in _ALIASES:
        return [name]
    if re.fullmatch(r"[0-9]*\S", word) and word.isprintable():
        return list(word)
    raise usage_error(f"There is no key {word!r}.{suggestion(name, sorted(_NAMED))}", _HINT)


def of_event(name: str, character: str | None) -> str | None:
    """What Textual reports, as one of our keys. None for a modifier that is pressed by itself."""
    if _MODIFIER.fullmatch(name.rpartition("+")[2]):
        return None
    if name in _SAME_KEY:
        return _SAME_KEY[name]
    if character:
        return of_character(character)
    return _ALIASES.get(name, name)


def of_character(character: str) -> str:
    return "space" if character == " " else character


def label(key: str) -> str:
    is_word = len(key) > 1 and "+" not in key
    return _ARROWS.get(key) or _LABELS.get(key) or (key.capitalize() if is_word else key)
