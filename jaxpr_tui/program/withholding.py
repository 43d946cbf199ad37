"""Which strings and words of a program or an error a shared file must be without."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jaxpr_tui.program import chosen_names
from jaxpr_tui.program.model import WITHHELD, Failure, Program
from jaxpr_tui.program.redaction import Redaction, spells
from jaxpr_tui.program.text import WORD
from jaxpr_tui.program.vocabulary import Vocabulary

_EINSUM = re.compile(r"[a-zA-Z., ]+->[a-zA-Z. ]*")  # The scope that JAX gives each.
# Any other number is short, or is a shape, an index, a counter or the digits after a point.
_SHAPE = re.compile(r"[(\[][\d, ]*[)\]]")
_TELLING_NUMBER = re.compile(r"(?<![\w.])\d{4,}(?![^\W_])|(?<=_)\d{5,}(?![^\W_])")


def of_program(program: Program, code: str, paths: Mapping[str, str]) -> Redaction:
    """What the traced `code` spells out is a part of the program."""
    functions = {*(it.function for it in program.frames), *(it.api for it in program.stacks)}
    einsums = {it for scope in program.scopes for it in scope.names if _EINSUM.fullmatch(it)}
    spelt = "\n".join([code, *functions, *einsums])
    classes = {it.partition(".")[0].lower() for it in functions if "." in it}
    private = (it for it in program.private if not spells(spelt, it))
    private = (it for it in private if _as_a_class(it) not in classes)
    return Redaction(private, paths, _unknown_in(program, spelt, paths))


def _as_a_class(name: str) -> str:
    """Keras names a layer after its class, as in `max_pooling2d_1`."""
    return re.sub(r"_\d{1,3}$|_", "", name)


def _unknown_in(program: Program, spelt: str, paths: Mapping[str, str]) -> frozenset[str]:
    if program.modules is None:
        return frozenset()
    vocabulary = Vocabulary(program.modules, (it.text for it in program.files if it.text))
    remarks = "\n".join([*program.notices, program.shareable_retrace or ""])
    words = _words(chosen_names.everywhere(program), Redaction((), paths).text(remarks))
    sizes = {str(size) for aval in program.avals for size in aval.shape or ()}
    words |= _numbers(chosen_names.freely_chosen(program)) - sizes
    axes = filter(vocabulary.has_quoted, chosen_names.mesh_axes(program))
    return vocabulary.unknown(words - _words(WITHHELD, spelt, *axes, *paths.values()))


def of_failure(failure: Failure, paths: Mapping[str, str]) -> Redaction:
    code = "\n".join(frame.code for frame in failure.frames)
    private = [it for it in failure.private if not spells(code, it)]
    if failure.modules is None:
        return Redaction(private, paths)
    text = Redaction(private, paths).text(f"{failure.message}\n{failure.hint}")
    words = _words(text) | _numbers(text)
    known = _words(WITHHELD, code, *(frame.function for frame in failure.frames))
    return Redaction(private, paths, Vocabulary(failure.modules).unknown(words - known))


def _words(*texts: str) -> set[str]:
    return {word for word in WORD.findall("\n".join(texts)) if not word.isdigit()}


def _numbers(text: str) -> set[str]:
    return set(_TELLING_NUMBER.findall(_SHAPE.sub("", text)))
