"""A question about two programs, which are asked in turn and never at the same time."""

from __future__ import annotations

import tempfile
from collections.abc import Callable

from jaxpr_tui.extension.installed import QUESTIONS
from jaxpr_tui.program import attachments, codec
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.protocol.messages import Question

Ask = Callable[[Question], Attachment]


def answer(question: Question, ask_old: Ask, ask_new: Ask) -> Attachment:
    """Its request has a `directory`, where the side that `is_old` leaves what the other needs."""
    kind = QUESTIONS[question.kind]
    assert kind.request and kind.next_round and question.earlier
    request = codec.decode(kind.request.load(), question.request.encode(), b"")
    sides = (("OLD", ask_old, question.earlier), ("NEW", ask_new, question.job))
    with tempfile.TemporaryDirectory(prefix="jaxpr-tui-") as directory:
        while True:
            for word, ask, job in sides:
                own = request._replace(directory=directory, is_old=word == "OLD")
                encoded = codec.encode(own)[0].decode()
                found = ask(question._replace(job=job, program=0, request=encoded, earlier=None))
                if found.error:
                    return found._replace(error=f"{word}: {found.error}")
            if (request := kind.next_round(request, attachments.unpack(found))) is None:
                return found
