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
    axes = filter(vocabulary.has_quoted, chosen_names.mesh_axes(program))
    return vocabulary.unknown(words - _words(WITHHELD, spelt, *axes, *paths.values()))


def of_failure(failure: Failure, paths: Mapping[str, str]) -> Redaction:
    code = "\n".join(frame.code for frame in failure.frames)
    private = [it for it in failure.private if not spells(code, it)]
    if failure.modules is None:
        return Redaction(private, paths)
    words = _words(*map(Redaction(private, paths).text, (failure.message, failure.hint)))
    known = _words(WITHHELD, code, *(frame.function for frame in failure.frames))
    return Redaction(private, paths, Vocabulary(failure.modules).unknown(words - known))


def _words(*texts: str) -> set[str]:
    return set(WORD.findall("\n".join(texts)))
