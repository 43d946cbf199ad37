"""All that a feature can add. The core declares its own reports and panes in the same way.

An entry with `before` goes in front of the core's entry of that name, and otherwise at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from jaxpr_tui.extension.parts import Part

Measure = Literal["count", "bytes", "FLOPs", "seconds", "error"]
# What a key needs: nothing, a program, or the tree with the keys.
Needs = Literal["", "program", "tree"]
JAXPR_CAVEAT = "This describes the jaxpr, before XLA fuses anything."
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class Terms(NamedTuple):
    """Terms of a query that need an answer. Without it, a bare word is plain text."""

    words: tuple[str, ...]
    find: Part  # From a `Lens` and a `Term` to a mask of items.
    example: str  # For the hint below the prompt.
    measures: tuple[str, ...] = ()  # Each is compared with a number, as in max>1e4.
    check: Part | None = None  # From a `Lens` and the terms. It raises if they cannot be decided.
    doubts: Part | None = None  # From a `Lens` to the reasons why a match may go unseen.


class QuestionKind(NamedTuple):
    """Something that the tracing process works out about a program, when it is asked."""

    title: str
    record: Part  # The `NamedTuple` that answers it, of plain data.
    # In the tracing process: from a `KeptTrace`, the request, the `RunOptions` and a function that
    # reports progress, to the record. It raises `UserError` if it has no answer.
    answer: Part
    # From a record that a file holds, and its program. It raises `Malformed`. None if never saved.
    validate: Part | None
    # From a record, a `Redaction` and whether numbers may stay, to what a shared file may hold.
    # None if it holds no text and no number of the user's.
    shareable: Part | None
    # On a JAX that has not been tested: it asks a tiny program, and says whether the answer holds.
    self_check: Part
    request: Part | None = None  # The `NamedTuple` of its particulars, each with a default.
    saved_by: str = ""  # The options that put it into a snapshot.
    runs: bool = False  # Whether the program is run for it, which may take consent.
    is_quick: bool = False  # Whether it is still asked for a snapshot, after an interrupt.
    key: str = (
        ""  # The one that shows it in the tree, and that gives consent. Otherwise Enter does.
    )
    overlay: Part | None = None  # An `Overlay`: what it adds to the rows and the detail pane.
    terms: Terms | None = None
    # From a `Lens`, a script's `Coverage` and whether made-up inputs were asked for, to the reasons
    # why a guard cannot go by this answer.
    doubts: Part | None = None
    remarks: Part | None = None  # From a record to what stderr says, where no report does.
    # From the `FromFile` of HLO or a profile to the record, or to None if no such file has it. It
    # raises `UserError` if this one has not.
    from_file: Part | None = None
    # To an attachment, from a field that is no longer written.
    from_old_program: Part | None = None
    # From a record to why a script that is about to make this call must be ended. Empty if not.
    ends_script: Part | None = None
    # In the tracing process: from a `KeptTrace` and the `JitCall` of its first call to a
    # `CallWatcher`, which is shown each call.
    call_watcher: Part | None = None
    # For a question about two programs, which `protocol/two_sides.py` puts to each in turn: from a
    # request and the record that has answered it, to the next request, or None if that is all.
    next_round: Part | None = None


class ReportKind(NamedTuple):
    """How to build a report, and what to say around it."""

    build: Callable[[Any], Any]  # From a `Lens` to a `Report`.
    question: str
    needs: str = ""  # The kind of question whose answer `build` reads from `lens.attachments`.
    caveat: str = JAXPR_CAVEAT
    plot: str = ""  # The word for what its timeline shows. Empty if it has none.
    topic: str = ""  # The wider question that the menu lists it under.
    is_in_menu: bool = True
    measure: Measure = "count"  # Of its total.
    before: str = ""
    is_of_checks: bool = False  # Whether it takes what answers the checks can get.
    asks: Mapping[str, Any] = _NOTHING  # The fields that it sets in the request.
    is_always_whole: bool = False  # Whether its total is the program's, whatever a filter hides.
    relies_on: tuple[str, ...] = ()  # The abilities of the recording that it reads.
    needs_of_a_file: tuple[str, ...] = ()  # What a file must hold. See program/read_files.py.
    opens: str = ""  # The kind of file that opens on this report.
    on_row: Part | None = None  # From a `Session` and the row that Enter has gone to.
    # For the report that a script's NaN opens: from a `Session`, it leads to that NaN.
    explain_nan: Part | None = None


class PaneKind(NamedTuple):
    make: Callable[[], Any]  # Gives a `Pane`.
    title: str
    key: str  # Shows and hides it.
    help: str
    share: int  # Percent of the width of a wide window.
    needs: str = ""  # A kind of question, which is asked when the pane is shown.
    is_alone: bool = False  # Whether it takes the place of the other panes.
    takes_clicks: bool = True  # Whether a click gives it the keys.
    tallness: int = 80  # Percent of an even share of the height, if another pane lies below it.
    before: str = ""


class Key(NamedTuple):
    keys: str
    label: str  # For the footer and the echo of a key.
    help: str
    act: Callable[[Any], object]  # From a `Session`.
    needs: Needs = ""


class FooterHint(NamedTuple):
    keys: str
    before: str  # The keys of one of the core's hints.
    label: str = ""  # Without it, that of the first key.
    answer: str = ""  # The kind of question whose answer must be shown.
    without_answer: str = ""  # Likewise, one that must not be shown.
    needs_process: bool = False  # Whether the program must be whole, and not from a snapshot.
    applies: Part | None = None  # From the `Explorer`, once all the above holds.


class LegendMark(NamedTuple):
    """A line of the help."""

    text: str
    role: str
    meaning: str


class Option(NamedTuple):
    """A flag of the command line that asks a question. Only `diff` has those about two programs."""

    flag: str
    help: str
    asks: str
    prints: bool = False  # Whether the `text` of the answer is the output, in place of the tree.
    sets: str = ""  # For one of `diff` that takes a number, the field of the request.


class Feature(NamedTuple):
    questions: Mapping[str, QuestionKind]
    reports: Mapping[str, ReportKind] = _NOTHING
    checks: Mapping[str, Part] = _NOTHING  # Each is a `Check`.
    panes: Mapping[str, PaneKind] = _NOTHING
    keys: Mapping[str, tuple[Key, ...]] = _NOTHING  # By their heading in the help.
    hints: tuple[FooterHint, ...] = ()
    marks: tuple[LegendMark, ...] = ()
    options: tuple[Option, ...] = ()
    caveats: Mapping[str, str] = _NOTHING  # A further sentence, by the name of a core report.
    # Fields of the JSON, which are there with and without an answer.
    program_json: Part | None = None  # From a `Lens`.
    value_json: Part | None = None  # From a `Lens` and a value.
