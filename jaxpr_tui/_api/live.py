"""A trace that is made in the caller's process, and the questions about it."""

from __future__ import annotations

import io
import os
import sys
from contextlib import nullcontext
from typing import Any

import numpy as np

from jaxpr_tui._api import display
from jaxpr_tui.loading.child import plugins_folder
from jaxpr_tui.output.streams import status_line
from jaxpr_tui.program.gpus import GPUS
from jaxpr_tui.program.model import Attachment
from jaxpr_tui.protocol import two_sides
from jaxpr_tui.protocol.job import Job, Target
from jaxpr_tui.protocol.messages import Answer, AnswerProgress, Event, Question
from jaxpr_tui.tracing.convert.converter import convert
from jaxpr_tui.tracing.jax_compat import cuda_plugin, evaluation, pretending, settings
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.serving.questions import Questions
from jaxpr_tui.tracing.serving.server import Server
from jaxpr_tui.tracing.target import trace

_SERVE = "from jaxpr_tui.cli import _serve_caller; sys.exit(_serve_caller(*words))"


def _as_it_is_now(leaf: Any) -> Any:
    """An array of JAX's cannot change, and a broadcast one of NumPy's cannot be written."""
    if evaluation.holds_ref(leaf):
        return leaf[...]
    is_writable = isinstance(leaf, np.ndarray) and (leaf.flags.writeable or all(leaf.strides))
    return np.array(leaf) if is_writable else leaf


class LiveTrace:
    def __init__(
        self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_afresh: bool = False
    ) -> None:
        recorder, self._call = Recorder(), (target, args, kwargs)
        if traced := trace.already_traced(target):
            if args or kwargs:
                raise TypeError("A jaxpr is traced already, so it takes no arguments.")
        elif not callable(target):
            kind = type(target).__name__
            raise TypeError(f"Expected a function, a jaxpr or a Traced, not {kind}.")
        else:
            with settings.with_fresh_caches() if is_afresh else nullcontext():
                traced = trace.trace(target, args, kwargs, recorder)
        if is_afresh:  # The questions come later, when the caller may have refilled a buffer.
            traced = traced._replace(arguments=tuple(map(_as_it_is_now, traced.arguments)))
        program, bodies = convert(traced, recorder)
        self._kept = KeptTrace(program, traced, bodies, True, recorder.rule_calls.within(bodies))
        self.program, self._error = self._kept.program, traced.error

    def for_gpu(self, name: str) -> LiveTrace:
        cuda_plugin.look_in(plugins_folder())
        cuda_plugin.check_present()
        with pretending.to_be(GPUS[name]):
            found = LiveTrace(*self._call, is_afresh=True)
        found.raise_its_error()
        return found

    def raise_its_error(self) -> None:
        if self._error is not None:
            raise self._error

    @property
    def job(self) -> Job:
        return Job(Target(self.program.name))

    def exchange(self, question: Question) -> list[Event]:
        events: list[Event] = []
        with status_line() as show:

            def receive(event: Event) -> None:
                if isinstance(event, AnswerProgress):
                    show(event.text)
                else:
                    events.append(event)

            questions = Questions(receive)
            questions.start(question, self._kept)
            try:
                questions.wait()
            except BaseException:  # An interrupt must not leave the program running.
                questions.cancel(question.id)
                raise
        return events

    def exchange_after(self, earlier: LiveTrace, question: Question) -> list[Event]:
        """For a question about both."""
        return [Answer(question.id, two_sides.answer(question, earlier._answer, self._answer))]

    def _answer(self, question: Question) -> Attachment:
        return next(it.attachment for it in self.exchange(question) if isinstance(it, Answer))

    def show(self) -> None:
        (requests, their_requests), (their_events, events) = os.pipe(), os.pipe()
        theirs, name = (their_requests, their_events), self.program.name
        with os.fdopen(requests, "rb") as reader, os.fdopen(events, "wb", buffering=0) as raw:
            try:
                server = Server(reader, io.BufferedWriter(raw))
                server.offer(self.job, self._kept)
                sys.stdout.flush()
                ui = display.start_ui(_SERVE, [*map(str, theirs), name], theirs)
            finally:
                for pipe in theirs:
                    os.close(pipe)
            try:
                server.serve()
            except BaseException:
                ui.terminate()
                raise
            finally:
                ui.wait()
