"""`Trace`, which gives the answers of the command line to Python."""

from __future__ import annotations

import math
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from jaxpr_tui._api import answers, display
from jaxpr_tui._api.findings import Findings
from jaxpr_tui.analysis import doubts
from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.doubts import Doubt
from jaxpr_tui.analysis.empty_matches import check_meaning, check_names, check_sure
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.matching import filtered, matched, typos
from jaxpr_tui.analysis.program_names import (
    check_one_trace,
    choose_program,
    labels,
    leading_program,
    stopped_program,
)
from jaxpr_tui.analysis.query import parse, questions_of
from jaxpr_tui.analysis.reports import REPORTS, check_kind, comparing_report, doubts_of
from jaxpr_tui.output import as_text, sections
from jaxpr_tui.output.streams import has_terminal, write_lines
from jaxpr_tui.program import attachments, gpus, snapshot
from jaxpr_tui.program.errors import UserError, describe, usage_error, user_error
from jaxpr_tui.program.lazy import lazy
from jaxpr_tui.program.model import Attachment, Program, Recording
from jaxpr_tui.program.text import escape_controls
from jaxpr_tui.protocol.answers import Answers, OneProgram
from jaxpr_tui.protocol.messages import Event, Question, RunOptions
from jaxpr_tui.render.listing import Listing, counts
from jaxpr_tui.render.report_table import ReportTable
from jaxpr_tui.render.spans import plain

if TYPE_CHECKING:
    from jaxpr_tui._api.live import LiveTrace

_OPEN = "from jaxpr_tui.cli import main; sys.exit(main(words))"


@contextmanager
def _as_python_errors(otherwise: type[Exception] = RuntimeError) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise (ValueError if error.failure.usage else otherwise)(str(error)) from None


class Trace:
    """A traced program, from `jaxpr_tui.trace` or `jaxpr_tui.load`.

    A malformed question raises `ValueError`, and one that cannot be answered `RuntimeError`.
    """

    def __init__(
        self,
        program: Program,
        live: LiveTrace | None = None,
        run: Recording | None = None,
        unsure: Sequence[Doubt] = (),
    ) -> None:
        """`run` is the snapshot that the program is one of. `unsure` holds for every answer."""
        self._unsure = [*unsure, *doubts.of_program(program)]
        self._program, self._live = program, live
        subject = OneProgram(live.job if live else None, program)
        self._answers = Answers(subject, RunOptions(), _how_to_consent)
        self._for_gpus: dict[str, Trace] = {}
        self._run = (run or Recording())._replace(programs=())

    def find(self, query: str, /, *, allow_effects: bool = False) -> answers.Equations:
        """The equations that match, as for `--filter`. A term about values runs the program."""
        with _as_python_errors():
            check_meaning(query)
            lens = self._whole(questions_of(parse(query)), allow_effects)
            if causes := typos(lens.flat, query):
                raise usage_error(" ".join(causes))
            check_sure(lens, query)
            remarks = check_names([lens], query, is_alone=True)
            found = matched(filtered(lens, query))
            answers.check_shown(self._doubts(lens, query), is_positive=bool(found))
        _warn(remarks)
        return answers.Equations(lens, found)

    def report(
        self, kind: str, /, *, gpu: str | None = None, allow_effects: bool = False
    ) -> answers.ReportAnswer:
        """As for `--report` and `--gpu`. It compiles or runs the program if that kind needs it."""
        if gpu is not None:
            return self._for_gpu(gpu).report(kind, allow_effects=allow_effects)
        with _as_python_errors():
            check_kind(kind)
            self._answers.prepare_for(REPORTS[kind])
            lens = self._whole(filter(None, [REPORTS[kind].needs]), allow_effects)
            lens = self._checked(allow_effects) if REPORTS[kind].is_of_checks else lens
            table = ReportTable.build(kind, lens, full_paths=True)
        unsure = self._doubts(lens, needs=REPORTS[kind].needs)
        return answers.ReportAnswer(table, [*unsure, *doubts_of(kind, lens, table.report)])

    def _for_gpu(self, written: str) -> Trace:
        """Traced again, since its code may ask on which device it runs."""
        with _as_python_errors():
            name, known = gpus.checked_name(written), self._program.described
            if known and known.name == name:
                return self
            if self._live is None:
                raise user_error(
                    "A file cannot be compiled again.", f"Save it with --gpu {name} --hlo -o FILE."
                )
            if name not in self._for_gpus:
                live = self._live.for_gpu(name)
                self._for_gpus[name] = Trace(live.program, live)
        return self._for_gpus[name]

    def check(self, *, allow_effects: bool = False) -> Findings:
        """As for the command `check`. It runs the program if that has real arguments."""
        with _as_python_errors():
            lens = self._checked(allow_effects)
            found = checking.checked(lens)
            if not found.made:
                raise user_error("Nothing could be checked.", checking.skipped_text(found.skipped))
        return Findings(lens, found)

    def _checked(self, allows_effects: bool) -> Lens:
        """With the answers that the checks can get. One that fails only leaves its checks out."""
        for kind in checking.questions(self._whole()) if self._live else ():
            self._attach(self._answer(kind, allows_effects))
        return self._whole()

    def _doubts(self, lens: Lens, query: str = "", needs: str = "") -> list[Doubt]:
        found = doubts.of_question(lens, query, needs, self._run.coverage, may_make_up=False)
        return [*self._unsure, *found]

    def diff(self, earlier: Trace, /) -> answers.DiffAnswer:
        """What has changed from `earlier` to this one."""
        if not isinstance(earlier, Trace):
            raise TypeError(f"Expected a Trace, not {type(earlier).__name__}: see jaxpr_tui.load.")
        with _as_python_errors():
            unsure = [*earlier._unsure, *self._unsure]
            return answers.DiffAnswer(self._program.name, earlier._whole(), self._whole(), unsure)

    def compare(
        self, earlier: Trace, /, *, rtol: float | None = None, allow_effects: bool = False
    ) -> answers.ReportAnswer:
        """As for `diff --values`, with `earlier` as OLD. It is false if the numbers agree."""
        if not isinstance(earlier, Trace):
            raise TypeError(f"Expected a Trace, not {type(earlier).__name__}: see jaxpr_tui.trace.")
        if rtol is not None and not 0 <= rtol < math.inf:
            raise ValueError(f"rtol must be a number of 0 or more, not {rtol}.")
        with _as_python_errors():
            ours, theirs, kind = self._live, earlier._live, comparing_report()
            if ours is None or theirs is None or kind is None:
                raise user_error(attachments.CANNOT_RUN, "Compare two of jaxpr_tui.trace.")
            asked = Answers(
                OneProgram(ours.job, self._whole().flat.program),
                RunOptions(None, allow_effects),
                _how_to_consent,
            )
            asked.compare(
                REPORTS[kind].needs,
                theirs.job,
                ours.job,
                rtol=None if rtol is None else float(rtol),
            )
            answer = asked.fetch(REPORTS[kind].needs, partial(ours.exchange_after, theirs))
            if answer.error:
                raise user_error(answer.error)
            self._attach(answer)
            table = ReportTable.build(kind, self._lens, full_paths=True)
        return answers.ReportAnswer(table, doubts_of(kind, self._lens, table.report))

    def save(self, path: str | os.PathLike[str], /) -> None:
        """Write a snapshot, with all that its reports have compiled or run so far."""
        program = self._program._replace(first_trace=None)
        failure = self._run.failure or program.failure
        snapshot.write(os.fspath(path), self._run._replace(programs=(program,), failure=failure))

    def explore(self) -> None:
        """Open the explorer, and return when it is quit. A notebook shows a page."""
        if display.is_notebook():
            display.show_in_notebook(self)
        elif not has_terminal():
            write_lines(self._lines())
        elif self._live:
            self._live.show()
        else:
            with tempfile.TemporaryDirectory() as directory:
                self.save(path := os.path.join(directory, f"trace{snapshot.SUFFIX}"))
                display.start_ui(_OPEN, [path]).wait()

    def __repr__(self) -> str:
        return display.brief(f"Trace of {self._program.name}", [plain(counts(self._lens))])

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        lens = self._lens.shareable(has_source=True)
        return answers.as_page(lens, sections.report(ReportTable.build("overview", lens)))

    def _lines(self) -> Iterator[str]:
        return as_text.program(Listing.of(self._lens), self._program.name)

    @lazy
    def _lens(self) -> Lens:
        return Lens.of(self._program, attachments=attachments.records(self._program))

    def _whole(self, needs: Iterable[str] = (), allows_effects: bool = False) -> Lens:
        """With those answers. Of a partial program, an answer could pass by luck."""
        if failure := self._program.failure:
            raise user_error(
                f"The trace of {self._program.name} is partial.", "\n".join(describe(failure))
            )
        if failure := self._run.failure:
            raise user_error(
                f"{self._program.name} is of a script that failed.", "\n".join(describe(failure))
            )
        for kind in needs:
            answer = self._answer(kind, allows_effects)
            if answer.error:
                raise user_error(answer.error)
            self._attach(answer)
        return self._lens

    def _answer(self, kind: str, allows_effects: bool) -> Attachment:
        if allows_effects:
            self._answers.allow_effects(kind)
        self._answers.forget_failure(kind)
        return self._answers.fetch(kind, self._exchange)

    def _attach(self, answer: Attachment) -> None:
        if answer is not attachments.find(self._program, answer.kind):
            self._program = attachments.attached(self._program, answer)
            vars(self).pop("_lens", None)

    def _exchange(self, question: Question) -> list[Event]:
        assert self._live is not None  # Without it there is no job, and so no question.
        return self._live.exchange(question)


def _how_to_consent(_kind: str) -> str:
    return "\nPass allow_effects=True to allow that."


def _warn(remarks: Iterable[str]) -> None:
    """On the caller's line. pytest lists warnings also for a test that passes."""
    for text in remarks:
        warnings.warn(escape_controls(text), stacklevel=3)


def _of_choice(programs: Sequence[Program], wanted: str) -> list[Doubt]:
    """The first trace of a function can be looked at, but does not stand for the others."""
    try:
        check_one_trace(programs, wanted, "program=")
    except UserError as error:
        return [Doubt(error.failure.message, error.failure.hint, is_lower_bound=True)]
    return []


def load(path: str, wanted: str | None) -> Trace:
    from jaxpr_tui.loading.files import opening

    os.stat(path)  # A missing file raises what Python's own functions do.
    with _as_python_errors(ValueError):
        recording = opening.read(path)
        programs = recording.programs
        if wanted is not None:
            program = programs[choose_program(programs, wanted)]
            return Trace(program, run=recording, unsure=_of_choice(programs, wanted))
        index = 0 if len(programs) == 1 else stopped_program(programs)
        index = leading_program(programs) if index is None else index
        if index is None:
            names = ", ".join(labels(programs)) or "none"
            raise user_error(
                f"{path} holds {len(programs)} programs.", f"Choose one with program=: {names}."
            )
        return Trace(programs[index], run=recording)
