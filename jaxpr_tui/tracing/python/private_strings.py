"""Finding the strings that lie near a program, so that a saved file can be without them."""

import functools
import os
import pathlib
import re
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from jaxpr_tui.program.model import Modules
from jaxpr_tui.program.text import WORD
from jaxpr_tui.tracing.python import code_owners, objects
from jaxpr_tui.tracing.python.objects import is_a

_MOST_OBJECTS = 20_000
_LONGEST_CONTAINER = 1000  # The rest of a longer one is taken for a data set.
_SHORTEST = 6  # A shorter string is looked for only as a word of its own.
_TELLS_NOTHING = re.compile(r".{0,2}|\d{3}", re.DOTALL)
_LONGEST_SPLIT = 1000  # A longer one is a text, and no setting.
_LONGEST_PHRASE = 100
_PIECE = re.compile(rf"[\w+-]{{{_SHORTEST},}}")
_CREDENTIALS = re.compile(r"(?<=[:/])[^:/@\s]+(?=(?::[^/@\s]*)?@)")
_DTYPE = re.compile(r"(b?float|u?int|complex)\d+\w*")

Unwrap = Callable[[Any], Iterable[Any] | None]


def strings_in(roots: Iterable[Any], unwrap: Unwrap = lambda _: None) -> Iterator[str]:
    """Nearest first. `unwrap` looks into an object of JAX's, which otherwise counts as empty."""
    pending = deque(roots)
    seen: dict[int, Any] = {}
    while pending and len(seen) < _MOST_OBJECTS:
        if id(value := pending.popleft()) in seen:
            continue
        seen[id(value)] = value
        if is_a(value, str):
            yield str.__str__(value)
        elif is_a(value, bytes):
            yield bytes.__repr__(value)[2:-1]
        elif is_a(value, pathlib.PurePath):
            yield str(value)
        elif not is_a(value, *objects.ATOMS, type, ModuleType):
            pending += _parts(value, unwrap)


def _parts(value: Any, unwrap: Unwrap) -> list[Any]:
    for kind in (tuple, list, set, frozenset, dict):
        if is_a(value, kind):
            members = dict.values(value) if kind is dict else vars(kind)["__iter__"](value)
            return [member for member, _ in zip(members, range(_LONGEST_CONTAINER), strict=False)]
    if type(value) is FunctionType:
        known = value.__globals__ if objects.is_users_function(value) else {}
        used = [known[name] for name in value.__code__.co_names if name in known]
        return [
            *objects.closure_of(value).values(),
            value.__defaults__,
            value.__kwdefaults__,
            *used,
        ]
    if type(value) is MethodType:
        return [value.__self__, value.__func__]
    if is_a(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if objects.is_jax_own(value):
        return list(unwrap(value) or ())
    return [field for _, field in objects.fields_of(value)]


def near(roots: Iterable[Any], unwrap: Unwrap = lambda _: None) -> tuple[str, ...]:
    """Those that can be reached from the roots, and those of the environment and the arguments."""
    # A list of directories has many parts, and an error may well name the same.
    settings = [it for it in os.environ.values() if not it.startswith("/")]
    given = {*strings_in(roots, unwrap), *settings, *arguments()}
    found = {*os.environ.values(), *(form for string in given for form in _forms(string))}
    kept = (it for it in found if not (_TELLS_NOTHING.fullmatch(it) or _DTYPE.fullmatch(it)))
    return tuple(sorted(kept))


def arguments() -> list[str]:
    """The script's own, with the value of each `--name=value` on its own too."""
    return [*sys.argv[1:], *(word.partition("=")[2] for word in sys.argv[1:])]


def _forms(string: str) -> list[str]:
    """Itself, and what a program makes of it by splitting it or changing its case."""
    if not _SHORTEST <= len(string) <= _LONGEST_SPLIT:
        return [string]
    pieces = [piece for piece in _PIECE.findall(string) if _is_no_word(piece)]
    pieces += _CREDENTIALS.findall(string)
    if "/" in string and "." in (name := os.path.basename(string)):
        pieces.append(name)
    cases = [it for piece in pieces for it in (piece.upper(), piece.lower()) if _is_no_word(it)]
    return [string, *pieces, *cases]


def _is_no_word(piece: str) -> bool:
    """A plain word or a small number may as well be one of the error's or the model's own."""
    has_digit = any(map(str.isdigit, piece))
    return has_digit or not (piece.islower() or piece.isupper() or piece.istitle())


def occurring(strings: Iterable[str], text: str) -> tuple[str, ...]:
    long = (it for it in strings if len(it) >= _SHORTEST)
    return tuple(it for it in long if it in text or repr(it)[1:-1] in text)


def echoes(strings: Iterable[str], text: str) -> set[str]:
    """Where a text has the words of one of them, in any case and with anything between them."""
    squeezed, found = "".join(WORD.findall(text)).lower(), set()
    for string in (part for whole in strings for part in (whole, *_phrase_words(whole))):
        words = WORD.findall(string) if len(string) <= _LONGEST_SPLIT else []
        letters = "".join(words).lower()
        if letters in squeezed and not _TELLS_NOTHING.fullmatch(letters):
            joined = r"(?:[^\w\n]|_)*".join(words)
            found.update(re.findall(rf"(?<![^\W_]){joined}(?![^\W_])", text, re.IGNORECASE))
    return found


def _phrase_words(string: str) -> list[str]:
    """A program may take one word of a passphrase, or of `user:password`."""
    words = re.split(r"[\s:;,=@-]+", string) if len(string) <= _LONGEST_PHRASE else []
    return [word for word in words if len(word) > 3]


def modules(cells: Iterable[str]) -> Modules:
    loaded = [it for it in list(sys.modules.values()) if is_a(it, ModuleType)]
    paths = {it for it in map(code_owners.file_of, loaded) if it.endswith(".py")}
    unsure = (it for it in paths if not code_owners.is_plainly_installed(it))
    own = {it for it in unsure if code_owners.owner(it) == "user"}
    whole = {*map(os.path.abspath, own), *code_owners.loaded_text, *cells}
    return Modules(tuple(sorted(whole)), tuple(sorted(paths - own)))
