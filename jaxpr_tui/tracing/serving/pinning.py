"""What it takes to trace a program again as it is now, after its files have been edited."""

from __future__ import annotations

import hashlib

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.protocol.job import Job
from jaxpr_tui.tracing.python import code_owners


def pinned(job: Job, program: Program) -> Job:
    assert job.target is not None
    texts = tuple((path, text) for path, text in code_owners.loaded_text.items() if text)
    return job._replace(source=job.target._replace(texts=texts, digest=_digest(program)))


def check(job: Job, program: Program) -> None:
    if job.target and job.target.digest not in ("", _digest(program)):
        raise user_error(
            "Traced again from the same code, it is another program.",
            "It may read a file that has changed, or capture numbers that have no seed.",
        )


def _digest(program: Program) -> str:
    operations = [(it.primitive, it.summary) for it in program.operations]
    literals = [(it.text, it.contents, it.digest) for it in program.literals]
    avals = [aval.text for aval in program.avals]
    found = hashlib.sha256(repr((operations, literals, avals)).encode(errors="replace"))
    for body in program.bodies:
        found.update(repr(body.const_digests).encode())
        for numbers in (body.operations, body.operands, body.outputs):
            found.update(numbers)
    return found.hexdigest()[:16]
