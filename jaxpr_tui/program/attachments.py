"""The answers that lie beside a program, each as the encoded record of its kind of question."""

from __future__ import annotations

from typing import Any

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import codec, read_files
from jaxpr_tui.program.model import Attachment, Program, column

CANNOT_RUN = "Nothing can be run from a file, since it has neither the code nor the inputs."


def pack(kind: str, record: Any) -> Attachment:
    document, data = codec.encode(record)
    columns = column()
    columns.frombytes(data)
    return Attachment(kind, document.decode(), columns)


def failed(kind: str, reason: str) -> Attachment:
    return Attachment(kind, "", column(), reason)


def unpack(attachment: Attachment) -> Any:
    document = attachment.document.encode(errors="replace")
    return codec.decode(
        QUESTIONS[attachment.kind].record.load(), document, attachment.columns.tobytes()
    )


def find(program: Program, kind: str) -> Attachment | None:
    return next((found for found in program.attachments if found.kind == kind), None)


def attached(program: Program, attachment: Attachment) -> Program:
    others = [other for other in program.attachments if other.kind != attachment.kind]
    return program._replace(attachments=(*others, attachment))


def records(program: Program) -> dict[str, Any]:
    """By kind, without the failures and the kinds that this release does not know."""
    known = (found for found in program.attachments if found.kind in QUESTIONS)
    return {found.kind: unpack(found) for found in known if not found.error}


def missing_from_file(program: Program, kind: str) -> Attachment:
    known = QUESTIONS[kind]
    if program.read_from:
        noun, cannot_run = read_files.noun(program), f" {CANNOT_RUN}" if known.runs else ""
        return failed(kind, f"{noun} holds no {known.title}.{cannot_run} {read_files.TRACE_IT}")
    advice = f"Save it with {known.saved_by} -o FILE." if known.saved_by else ""
    sentences = [
        f"This snapshot holds no {known.title}.",
        CANNOT_RUN if known.runs else "",
        advice,
    ]
    return failed(kind, " ".join(filter(None, sentences)))


def validate(program: Program) -> None:
    """For a program from a file."""
    for kind, record in records(program).items():
        if (check := QUESTIONS[kind].validate) is None:
            raise codec.Malformed("it holds a kind of answer that is never saved")
        check(record, program)
