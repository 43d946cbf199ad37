"""`check`: printing findings as they come, and then what was not checked."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from contextlib import closing

from jaxpr_tui.analysis.checks import checking
from jaxpr_tui.analysis.checks.checking import Checked
from jaxpr_tui.analysis.checks.records import Finding, Skipped, source_of
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.program_names import labels
from jaxpr_tui.analysis.reports import REPORTS, findings, nan_report
from jaxpr_tui.cli.batch import guarding, saving, scripts, sources
from jaxpr_tui.control.options import Options
from jaxpr_tui.extension.installed import CHECKS
from jaxpr_tui.output import as_json
from jaxpr_tui.output.streams import complain, output_width, write, write_lines
from jaxpr_tui.output.writers import writer_for
from jaxpr_tui.program import attachments
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Program, Recording
from jaxpr_tui.program.read_files import TRACE_IT
from jaxpr_tui.program.text import counted, escape_controls
from jaxpr_tui.protocol.job import Script
from jaxpr_tui.protocol.messages import Answered, Caught, Event
from jaxpr_tui.render import finding_text, runs

_MOST_SLOW = 3  # Lines of one check. JSON has them all.


def explain(name: str) -> int:
    write_lines(finding_text.explanation(name, CHECKS[name].load(), output_width()))
    return 0


def run(options: Options) -> int:
    saving.check_writable(options)
    with closing(sources.source_of(options.job, options.startup)) as source:
        return _Checking(options, source).run()


class _Checking:
    def __init__(self, options: Options, source: sources.Source) -> None:
        assert options.job is not None
        self._options, self._job, self._source = options, options.job, source
        self._results: dict[int, tuple[Program, Checked]] = {}  # By position.
        # By the check and the line, which may be a part of several programs.
        self._findings: dict[tuple[str, str, str | None], tuple[int, Finding]] = {}

    def run(self) -> int:
        source, caught = self._source, None
        source.start()
        if self._job.script:
            caught = scripts.follow(source, self._on_event)
        try:
            source.tell()
        except UserError as error:  # There is no program.
            self._write(is_cut_short=bool(caught))
            complain(error.failure)
            return 128 + caught if caught else error.failure.exit_code
        for index, program in enumerate(source.recording.programs):
            self._check(index, program if caught else self._answered(index, program))
        programs = [program for program, _ in self._results.values()]
        saving.save(self._options, source.recording, programs)
        failure = None if caught else source.recording.failure
        if failure:
            complain(failure)
        self._write(is_cut_short=bool(caught or failure))
        if caught:
            return 128 + caught
        if self._count("wrong"):
            return guarding.EXCEEDED
        if failure:
            return failure.exit_code
        return 0 if self._has_checked else 1

    @property
    def _has_checked(self) -> bool:
        return any(found.made for _, found in self._results.values())

    def _count(self, kind: str) -> int:
        return sum(finding.kind == kind for _, finding in self._findings.values())

    # Finding

    def _on_event(self, event: Event) -> None:
        programs = self._source.recording.programs
        if isinstance(event, Caught):
            self._check(len(programs) - 1, programs[-1])
        elif isinstance(event, Answered):
            self._check(event.program, programs[event.program])

    def _answered(self, index: int, program: Program) -> Program:
        """The findings of each answer are printed before the next is waited for."""
        if self._job.file:
            return program
        options, lens = self._options, self._check(index, program)
        for kind in checking.questions(lens, options.startup.run.seed is not None, options.ignored):
            if not attachments.find(program, kind):
                program = attachments.attached(program, self._source.answer(index, kind))
                self._check(index, program)
        return program

    def _check(self, index: int, program: Program) -> Lens:
        lens = Lens.of(program, attachments=attachments.records(program))
        if index in self._results and self._results[index][0] is program:
            return lens
        checking.leave_out(lens, self._options.ignored)
        found = checking.checked(lens)
        self._results[index] = program, found
        for finding in found.findings:
            # One without equations is about its function, and not about its line.
            whose = "" if finding.items else program.name
            if program.read_from and finding.frame is None:
                whose = f"{index} {finding.items[:1]}"
            key = finding.check, whose, source_of(program, finding.frame)
            is_new = key not in self._findings
            if is_new or self._results[self._findings[key][0]][0].name == program.name:
                self._findings[key] = index, finding
            if is_new and not self._options.format and not self._is_one_too_many(key, finding):
                write_lines(finding_text.lines(program, finding, output_width()))
        return lens

    def _is_one_too_many(self, key: tuple[str, str, str | None], finding: Finding) -> bool:
        alike = [other for other in self._findings if other[0] == finding.check]
        return finding.kind == "slow" and alike.index(key) >= _MOST_SLOW

    def _skipped(self, is_cut_short: bool) -> list[Skipped]:
        recording, skipped = self._source.recording, []
        names = [name for name in checking.all_checks() if name not in self._options.ignored]
        has_several = len({program.name for program in recording.programs}) > 1
        for program, found in self._results.values():
            whose = f"{program.name}: " if has_several else ""
            skipped += [Skipped(name, f"{whose}{why}") for name, why in found.skipped]
        missed = [*recording.coverage.missed]
        if recording.omitted:
            missed.append(f"{counted(recording.omitted, 'trace')} beyond the limits went uncaught.")
        if not recording.programs:
            missed.append("There is no program.")
        elif self._job.script and (is_cut_short or recording.coverage.checked_calls is None):
            missed.append("The script did not reach its end, and the rest of it is not known.")
        skipped += [Skipped(name, why) for why in missed for name in names]
        if why := _eager_gradient(recording):
            skipped += [Skipped(name, why) for name in names if not _seeks_nan(name)]
        for name in (name for name in names if _seeks_nan(name)):
            skipped += [
                Skipped(name, why) for why in recording.coverage.unchecked if why not in missed
            ]
        return list(dict.fromkeys(skipped))

    # Writing

    def _write(self, is_cut_short: bool) -> None:
        skipped, form = self._skipped(is_cut_short), self._options.format
        if form == "json":
            rows = [
                findings.fields_of(self._results[index][0], finding)
                for index, finding in self._findings.values()
            ]
            left_out = [it._asdict() for it in skipped]
            answer = {"format": as_json.FORMAT, "findings": rows, "skipped": left_out}
            answer["eager_operations"] = self._source.recording.hidden > 0
            write([json.dumps(answer), "\n"])
        elif form and self._results:
            self._write_shared(form)
        elif self._results:
            write_lines(self._summary(skipped))

    def _telling_programs(self) -> list[int]:
        """Those with findings, the wrong ones first. Otherwise the last."""
        ranked = sorted(self._findings.values(), key=lambda pair: pair[1].kind != "wrong")
        return list(dict.fromkeys(index for index, _ in ranked)) or [len(self._results) - 1]

    def _write_shared(self, form: str) -> None:
        writer, tables = writer_for(form, not self._options.no_source), []
        for index in self._telling_programs():
            shown = self._source.shown(index, self._results[index][0])
            checking.leave_out(shown.lens, self._options.ignored)
            tables.append((shown, writer.table(shown, findings.KIND)))
        writer.reports(tables)

    def _summary(self, skipped: list[Skipped]) -> Iterator[str]:
        wrong, slow, width = self._count("wrong"), self._count("slow"), output_width()
        programs = [program for program, found in self._results.values() if found.made]
        where = programs[0].name if len(programs) == 1 else counted(len(programs), "program")
        if wrong or slow:
            hidden = sum(self._is_one_too_many(key, it) for key, (_, it) in self._findings.items())
            rest = f" {hidden:,} more of the same are in --json." if hidden else ""
            text = (
                f"{counted(wrong + slow, 'finding')} in {where}: {wrong} wrong, {slow} slow.{rest}"
            )
        elif programs:
            text = f"No findings in {'what was checked of ' if skipped else ''}{where}."
        else:
            text = "Nothing was checked."
        if programs and (recording := self._source.recording).hidden:
            was_watched = recording.coverage.checked_calls is not None
            extent = "checked only for NaNs" if was_watched else "not checked"
            text += f" Eager operations were {extent}."
        yield from finding_text.paragraph(text, width)
        for about in dict.fromkeys(it for program in programs for it in runs.about_gpus(program)):
            yield from finding_text.paragraph(about, width)
        is_of_a_file = any(program.read_from for program in self._source.recording.programs)
        if is_of_a_file and not programs:
            whys = (it.why for _, found in self._results.values() for it in found.skipped)
            yield from finding_text.paragraph(" ".join([*dict.fromkeys(whys), TRACE_IT]), width)
        if skipped and programs:
            yield from finding_text.paragraph(checking.skipped_text(skipped), width)
        if programs:
            yield escape_controls(f"To explore: jaxpr-tui {shlex.join(self._way_to_explorer())}")

    def _way_to_explorer(self) -> list[str]:
        run, programs = self._options.startup.run, self._source.recording.programs
        words = ["--report", findings.KIND]
        if len(programs) > 1:
            words += ["--program", labels(programs)[self._telling_programs()[0]]]
        if self._options.output:
            return [saving.path_for(self._options.output, self._source.recording), *words]
        words += ["--allow-effects"] if run.allows_effects else []
        words += [] if run.seed is None else ["--seed", str(run.seed)]
        if isinstance(self._job.source, Script):
            return ["run", *words, *self._job.words()[1:]]
        return [*self._job.words(), *words]


def _eager_gradient(recording: Recording) -> str:
    """A library may first take eagerly the gradient that a program then has too."""
    if not recording.coverage.eager_gradients:
        return ""
    checked = {source_of(it, frame) for it in recording.programs for frame in it.frames}
    place = next((it for it in recording.coverage.eager_gradients if it not in checked), None)
    return f"The gradient through {place} is computed eagerly, outside any jit." if place else ""


def _seeks_nan(name: str) -> bool:
    report = nan_report()
    return report is not None and REPORTS[report].needs == CHECKS[name].load().needs
