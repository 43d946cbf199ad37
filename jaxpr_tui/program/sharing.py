"""What a snapshot, a page, Markdown or a notebook may hold: the program, and not what lay near it.

docs/formats.md lists what is left. Every number of an equation or a value stays as it is.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments, chosen_names, withholding
from jaxpr_tui.program.excerpts import excerpt
from jaxpr_tui.program.limits import MAX_PARAM_TEXT
from jaxpr_tui.program.model import (
    WITHHELD,
    Attachment,
    Aval,
    Body,
    Failure,
    Literal,
    Operation,
    Param,
    Program,
    Recording,
    Sharding,
    SourceFile,
)
from jaxpr_tui.program.redaction import (
    Redaction,
    is_plain_number,
    relative_paths,
    without_strings,
)
from jaxpr_tui.program.source_text import digest

_LONGEST_STRUCTURE = 200
_STRING = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_TAKE_A_VALUE = ("--gpu", "--devices", "--python", "--stop-at", "--call", "--axis", "-t")
# Where the reason for a retrace begins to spell out a static value.
_STATIC_VALUE = re.compile(
    r"(static value|is a new object|is another value|pytree structure):.*", re.S
)


def shareable(recording: Recording, has_source: bool) -> Recording:
    paths = [file.path for program in recording.programs for file in program.files]
    names = relative_paths([*paths, *_paths_in(recording.failure)])
    sharings = [Sharing(program, has_source, names) for program in recording.programs]
    private = (string for program in recording.programs for string in program.private)
    redaction = Redaction(
        private, names, (word for it in sharings for word in it.redaction.unknown)
    )
    coverage = recording.coverage._replace(
        missed=tuple(map(redaction.text, recording.coverage.missed)),
        unchecked=tuple(map(redaction.text, recording.coverage.unchecked)),
        eager_gradients=tuple(map(redaction.text, recording.coverage.eager_gradients)),
    )
    return recording._replace(
        programs=tuple(it.program() for it in sharings),
        failure=_failure(recording.failure, has_source, names),
        # The further lines of a notice quote an error.
        notices=tuple(redaction.text(it.partition("\n")[0]) for it in recording.notices),
        coverage=coverage,
    )


def _paths_in(failure: Failure | None) -> list[str]:
    return [frame.path for frame in failure.frames] if failure else []


def _failure(failure: Failure | None, has_source: bool, names: Mapping[str, str]) -> Failure | None:
    if failure is None:
        return None
    message, hint = failure.message, failure.hint
    if not has_source:  # An error's own words may quote any value.
        kind = re.match(r".*? failed: \w+|.*? was ended by [\w. ]*\w", message)
        message, hint = (f"{kind[0]}.", "") if kind else (message, hint)
    message, hint = map(withholding.of_failure(failure, names).text, (message, hint))
    frames = tuple(
        it._replace(path=names.get(it.path, it.path), code=it.code if has_source else "")
        for it in failure.frames
    )
    return Failure(message, hint, frames, failure.usage)


class Sharing:
    """One program, and the answers about it."""

    def __init__(
        self, program: Program, has_source: bool, names: Mapping[str, str] | None = None
    ) -> None:
        self._program, self._has_source = program, has_source
        paths = [*(file.path for file in program.files), *_paths_in(program.failure)]
        self._names = {**relative_paths(paths), **(names or {})}
        self._files = tuple(map(self._excerpt, range(len(program.files))))
        self._code = "\n".join(file.text or "" for file in self._files)
        self.redaction = withholding.of_program(program, self._code, self._names)
        axes = [it for it in chosen_names.mesh_axes(program) if self.redaction.name(it) != it]
        self._axes = {axis: f"{WITHHELD}{number}" for number, axis in enumerate(axes, 1)}

    def _excerpt(self, number: int) -> SourceFile:
        file = self._program.files[number]
        file = file._replace(path=self._names.get(file.path, file.path))
        if file.text is None or file.is_excerpt:
            return file
        text = excerpt(file.text, (it for it in self._program.frames if it.file == number))
        return file._replace(text=text, is_excerpt=True)

    def program(self) -> Program:
        program, name, text = self._program, self.redaction.name, self.redaction.text
        files = self._files
        if not self._has_source:
            files = tuple(file._replace(text=None, is_excerpt=False) for file in files)
        retrace = program.shareable_retrace or program.retrace or ""
        if not (self._has_source and program.shareable_retrace):
            retrace = _STATIC_VALUE.sub(r"\1", retrace)
        return program._replace(
            name=name(program.name),
            bodies=tuple(map(self._body, program.bodies)),
            operations=tuple(map(self._operation, program.operations)),
            avals=tuple(map(self._aval, program.avals)),
            input_placements=tuple(map(self._sharding, program.input_placements)),
            tracer_stacks=tuple(
                tuple(it._replace(aval=name(it.aval), detail=name(it.detail)) for it in stack)
                for stack in program.tracer_stacks
            ),
            literals=tuple(map(self._literal, program.literals)),
            files=files,
            roundings=tuple(
                it if self._has_source else it._replace(written=WITHHELD)
                for it in program.roundings
            ),
            scopes=tuple(
                it._replace(text=name(it.text), names=tuple(map(name, it.names)))
                for it in program.scopes
            ),
            notices=tuple(map(text, program.notices)),
            failure=_failure(program.failure, self._has_source, self._names),
            title=self._title(),
            call_site=text(program.call_site),
            retrace=text(retrace) or None,
            shareable_retrace=None,
            attachments=tuple(map(self._attachment, program.attachments)),
            settings=tuple(map(self._param, program.settings)),
            structures=tuple(self._param(it, _LONGEST_STRUCTURE) for it in program.structures),
            usage=self._usage(),
            test=text(program.test.partition("[")[0]),
            private=(),
            modules=None,
            described=program.described
            and program.described._replace(asked_at=tuple(map(text, program.described.asked_at))),
        )

    def _usage(self) -> Any:
        if (usage := self._program.usage) is None:
            return None
        name = self.redaction.name
        compiles = (it._replace(reason=it.reason and name(it.reason)) for it in usage.compiles)
        return usage._replace(compiles=tuple(compiles))

    def _title(self) -> str:
        """Without the script's own arguments, another Python, and the strings in an ARG."""
        try:
            words = shlex.split(self._program.title)
        except ValueError:  # The file that it was read from is damaged.
            return ""
        kept: list[str] = []
        while words:
            word = words.pop(0)
            if word in _TAKE_A_VALUE:
                value, words = words[:1], words[1:]
                kept += [] if word == "--python" else [word, *map(self._expression, value)]
            elif kept[:1] == ["run"] and not word.startswith("-"):
                return shlex.join([*kept, os.path.basename(word.rstrip("/"))])
            else:
                kept.append(self._expression(word if kept else os.path.basename(word)))
        return shlex.join(kept if self._has_source else [it.partition("(")[0] for it in kept[:1]])

    def _expression(self, word: str) -> str:
        return self.redaction.text(_STRING.sub("…", word))

    def _body(self, body: Body) -> Body:
        if self.redaction.private or self.redaction.unknown:
            name = self.redaction.name
            body = body._replace(
                input_names=tuple(map(name, body.input_names)),
                output_names=tuple(map(name, body.output_names)),
                const_names=tuple(map(name, body.const_names)),
            )
        if self._has_source:
            return body
        return body._replace(const_previews=(None,) * len(body.const_previews), const_contents=())

    def _aval(self, aval: Aval) -> Aval:
        """The names in it are those of mesh axes and of symbolic sizes."""
        name = self.redaction.name
        shape = aval.shape and tuple(name(it) if isinstance(it, str) else it for it in aval.shape)
        if not self._axes and shape == aval.shape:
            return aval
        placement = self._sharding(aval.placement)
        return aval._replace(text=name(aval.text), shape=shape, placement=placement)

    def _sharding(self, sharding: Sharding | None) -> Sharding | None:
        if sharding is None or sharding.mesh is None or not self._axes:
            return sharding

        def renamed(axes: Iterable[str]) -> tuple[str, ...]:
            return tuple(self._axes.get(axis, axis) for axis in axes)

        mesh = sharding.mesh
        return sharding._replace(
            mesh=mesh._replace(
                axes=tuple((self._axes.get(axis, axis), size) for axis, size in mesh.axes),
                explicit=renamed(mesh.explicit),
                manual=renamed(mesh.manual),
            ),
            spec=tuple(axes and renamed(axes) for axes in sharding.spec),
            unreduced=renamed(sharding.unreduced),
            reduced=renamed(sharding.reduced),
            verbatim_spec=self.redaction.name(sharding.verbatim_spec),
        )

    def _literal(self, literal: Literal) -> Literal:
        """An element of an array becomes one, as in `x + TABLE[0]`."""
        is_telling = literal.contents or not is_plain_number(literal.text)
        if self._has_source or literal.contents is None or not is_telling:
            return literal
        return Literal(WITHHELD, literal.aval, "", literal_digest(literal))

    def _operation(self, operation: Operation) -> Operation:
        params = tuple(map(self._param, operation.params))
        summary = operation.summary
        for before, after in zip(operation.params, params, strict=True):
            if before.text != after.text and before.text[:20] in summary:
                summary = summary[: summary.index(before.text[:20])] + after.text
        name = self.redaction.name
        return operation._replace(
            summary=name(summary),
            params=params,
            calls=tuple(call._replace(label=name(call.label)) for call in operation.calls),
            context=tuple(map(self._param, operation.context)),
        )

    def _foreign(self, param: Param) -> list[str]:
        """Its strings that the traced code does not spell out."""
        if not self._has_source:
            return list(param.strings)
        return [it for it in param.strings if not self._is_quoted(it)]

    def _is_quoted(self, string: str) -> bool:
        if string.isidentifier() and f"{string}=" in self._code:  # The name of a keyword.
            return True
        forms = (string, repr(string)[1:-1])
        return any(f"{mark}{form}{mark}" in self._code for form in forms for mark in "'\"")

    def _param(self, param: Param, longest: int = MAX_PARAM_TEXT) -> Param:
        foreign = self._foreign(param)
        text = self.redaction.text(without_strings(param.text, foreign))
        if foreign and len(param.text) >= longest:  # The cut may have left half of a string.
            text = WITHHELD
        return param._replace(
            name=self.redaction.name(param.name),
            text=text,
            note=self.redaction.text(param.note),
            digest=param.digest if text == param.text else param_digest(param),
            strings=(),
        )

    def _attachment(self, attachment: Attachment) -> Attachment:
        if attachment.error:
            return attachments.failed(attachment.kind, "The tracing process had no answer.")
        record = self.record(attachment.kind, attachments.unpack(attachment))
        return attachments.pack(attachment.kind, record)

    def record(self, kind: str, record: Any) -> Any:
        params = (param for it in self._program.operations for param in (*it.params, *it.context))
        foreign = {string for param in params for string in self._foreign(param)}
        # XLA's text quotes a string that it was given, and a short one may be any of its words.
        strings = [it if len(it) > 5 else f'"{it}"' for it in foreign]
        redaction = Redaction(
            [*self.redaction.private, *strings], self._names, self.redaction.unknown
        )
        share = QUESTIONS[kind].shareable
        return share(record, redaction, self._has_source) if share else record


def literal_digest(literal: Literal) -> str:
    """The same for a literal and for the one that withholds its number."""
    return literal.digest or digest(literal.contents or literal.text)


def param_digest(param: Param) -> str:
    """The same for a param and for the one that withholds its strings."""
    return param.digest or digest(param.text)
