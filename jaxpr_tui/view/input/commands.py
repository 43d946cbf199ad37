"""The one table of commands. The bindings, footer, palette, help and docs/keys.md come from it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from jaxpr_tui.render import legend
from jaxpr_tui.render.spans import Line, Span, wrap
from jaxpr_tui.view.input import actions as act
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.input import program_actions as program
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.pages.base import Menu, Text, choice
from jaxpr_tui.view.session import Session

# What a command needs: nothing, a program, or the tree with the keys.
Needs = Literal["", "program", "tree"]


class Command(NamedTuple):
    keys: str
    label: str  # For the footer and the echo of a key.
    help: str
    act: Callable[[Session], object]
    needs: Needs = ""

    @property
    def key_labels(self) -> list[str]:
        return list(map(keys.label, self.keys.split()))

    def run(self, session: Session) -> None:
        if self.needs:
            _ = session.explorer  # Refuses if there is none.
        if self.needs == "tree":
            session.page, session.focus = None, "tree"
        self.act(session)


def _help(session: Session) -> None:
    def lines(width: int) -> list[Line]:
        written: list[Line] = []
        for section, commands in SECTIONS.items():
            written.append([Span(section, "heading")])
            for command in commands:
                names = Span(f"  {' '.join(command.key_labels):<14}", "key")
                written += wrap([names, Span(command.help)], width, 16)
        return [*legend.lines(width), *written]

    session.page = Text("help", lines)


def _palette(session: Session) -> None:
    behind, menu = session.page, Menu("commands", [])

    def close() -> None:
        session.page, session.prompt = behind, None

    def run(command: Command) -> None:
        close()
        command.run(session)

    def narrow(text: str) -> None:
        words = text.lower().split()
        found = [c for c in COMMANDS if all(w in f"{c.label} {c.help}".lower() for w in words)]
        found.sort(key=lambda command: not command.label.lower().startswith(" ".join(words)))
        menu.cursor, menu.choices = (
            0,
            [
                choice(
                    [
                        Span(f"{c.key_labels[0]:<10}", "key"),
                        Span(f"{c.label:<17}"),
                        Span(c.help, "dim"),
                    ],
                    partial(run, c),
                )
                for c in found
            ],
        )

    narrow("")
    hint = "Type to narrow the list, ↑ ↓ to choose, Enter to run."
    session.page = menu
    session.prompt = Prompt(
        ":", hint, lambda _: (menu.enter if menu.size else close)(), "", narrow, close
    )


def _sibling(session: Session, step: int) -> None:
    act.repeated(session, partial(session.explorer.tree.to_sibling, step))


SECTIONS: dict[str, list[Command]] = {
    "Move": [
        Command(
            "j down", "down", "Down a row; a count repeats it, as in 5j", partial(act.move, step=1)
        ),
        Command("k up", "up", "Up a row", partial(act.move, step=-1)),
        Command("g home", "first", "To the first row", partial(act.to_end, last=False)),
        Command(
            "G end",
            "last",
            "To the last row; 42G goes to equation 42",
            partial(act.to_end, last=True),
        ),
        Command("ctrl+d", "half page down", "Down half a page", partial(act.turn, pages=0.5)),
        Command("ctrl+u", "half page up", "Up half a page", partial(act.turn, pages=-0.5)),
        Command(
            "pagedown",
            "page down",
            "Down a page; in a talk, the next slide",
            partial(act.turn, pages=1),
        ),
        Command(
            "pageup",
            "page up",
            "Up a page; in a talk, the previous slide",
            partial(act.turn, pages=-1),
        ),
        Command(
            "J", "next sibling", "To the next row at this level", partial(_sibling, step=1), "tree"
        ),
        Command(
            "K",
            "previous sibling",
            "To the previous row at this level",
            partial(_sibling, step=-1),
            "tree",
        ),
        Command(
            "H",
            "parent",
            "To the row that encloses this one",
            lambda s: act.repeated(s, s.explorer.tree.to_parent),
            "tree",
        ),
    ],
    "Fold": [
        Command(
            "h left",
            "fold",
            "Fold, or go to the parent; in the source, to the calling frame",
            partial(act.sideways, step=-1),
        ),
        Command(
            "l right",
            "unfold",
            "Unfold, or step inside; in the source, to the called frame",
            partial(act.sideways, step=1),
        ),
        Command("space", "fold", "Fold or unfold", lambda s: (s.page or s.explorer.tree).toggle()),
        Command(
            "E",
            "unfold all",
            "Unfold everything",
            lambda s: s.explorer.tree.set_all_open(True),
            "tree",
        ),
        Command(
            "C",
            "fold all",
            "Fold everything",
            lambda s: s.explorer.tree.set_all_open(False),
            "tree",
        ),
        Command(
            "enter",
            "zoom in",
            "Zoom into a body or a group; elsewhere, go to the equations",
            act.enter,
        ),
        Command("backspace", "zoom out", "Zoom out", act.zoom_out),
    ],
    "Variables": [
        Command(
            "w",
            "variable",
            "Select the next variable on this row",
            partial(act.select, step=1),
            "program",
        ),
        Command(
            "b",
            "variable before",
            "Select the previous variable on this row",
            partial(act.select, step=-1),
            "program",
        ),
        Command("d", "definition", "Go to its definition", act.definition, "program"),
        Command("u *", "next use", "Go to its next use", partial(act.use, step=1), "program"),
        Command(
            "U #", "previous use", "Go to its previous use", partial(act.use, step=-1), "program"
        ),
        Command(
            "o", "origin", "Go to where it is really computed, across bodies", act.origin, "tree"
        ),
        Command(
            "s", "slice", "Show only what it depends on", partial(act.cut, forward=False), "tree"
        ),
        Command(
            "S",
            "forward slice",
            "Show only what depends on it",
            partial(act.cut, forward=True),
            "tree",
        ),
        Command(
            "< ctrl+o",
            "back",
            "Back to where you jumped from",
            lambda s: s.travel(False),
            "program",
        ),
        Command(">", "forward", "Forward again", lambda s: s.travel(True), "program"),
    ],
    "Find": [
        Command("/", "search", "Search as you type, inside folded bodies too", act.search, "tree"),
        Command(
            "n",
            "next match",
            "Go to the next match, or the next change in a diff",
            partial(act.next_match, step=1),
        ),
        Command(
            "N",
            "previous match",
            "Go to the previous match or change",
            partial(act.next_match, step=-1),
        ),
        Command("f", "filter", "Keep only the equations that match a query", act.narrow, "program"),
        Command(
            "m",
            "group",
            "Group by call stack, by name scope, or by nesting alone",
            lambda s: s.explorer.regroup(),
            "tree",
        ),
    ],
    "Views": [
        Command(
            "D",
            "DCE",
            "Remove dead code, or bring it back",
            lambda s: s.explorer.toggle_dce(),
            "program",
        ),
        Command(
            "t",
            "unwrap tracer",
            "Unwrap the variable's next tracer",
            partial(act.unwrap, step=1),
            "tree",
        ),
        Command("T", "rewrap", "Wrap it again", partial(act.unwrap, step=-1), "tree"),
        Command(
            "i",
            "detail",
            "Show or hide the detail pane",
            partial(act.toggle_pane, name="detail"),
            "tree",
        ),
        Command(
            "c",
            "source",
            "Show or hide the source and its call stack",
            partial(act.toggle_pane, name="source"),
            "tree",
        ),
        Command(
            "R",
            "reports",
            "Open a report: memory, residuals, casts, FLOPs and more",
            act.reports,
            "program",
        ),
        Command("=", "diff", "Compare with the previous trace", Session.show_diff, "program"),
        Command(
            "L",
            "StableHLO",
            "Show or hide the StableHLO",
            partial(act.toggle_pane, name="stablehlo"),
            "tree",
        ),
        Command("O", "output", "Show what the target has printed, and its error", program.output),
        Command(
            "tab",
            "next pane",
            "Give the keys to the next pane",
            partial(act.next_pane, step=1),
            "program",
        ),
        Command(
            "shift+tab",
            "previous pane",
            "Give the keys to the previous pane",
            partial(act.next_pane, step=-1),
            "program",
        ),
    ],
    "Program": [
        Command("a", "arguments", "Change the arguments, and trace again", program.edit_arguments),
        Command(
            "x", "transforms", "Change the transforms, and trace again", program.edit_transforms
        ),
        Command("r", "retrace", "Read the code again, and trace it", program.retrace),
        Command("p", "programs", "Pick a program, or a slide", program.pick),
        Command("]", "next", "The next program or slide", partial(program.turn, step=1)),
        Command("[", "previous", "The previous program or slide", partial(program.turn, step=-1)),
        Command("ctrl+r", "reset", "Reset the view to how it opened", Session.reset),
    ],
    "Other": [
        Command("e", "edit", "Open the source line in $VISUAL or $EDITOR", act.edit, "program"),
        Command("y", "copy", "Copy the equation", act.copy, "program"),
        Command(":", "commands", "Find a command by name", _palette),
        Command("?", "help", "Show the keys and explain the notation", _help),
        Command(
            "escape",
            "cancel",
            "Close a page, or drop a slice, filter, search or selection",
            act.cancel,
        ),
        Command("ctrl+z", "suspend", "Suspend, until the shell's fg", program.suspend),
        Command(
            "q",
            "quit",
            "Quit; a running script is interrupted, and killed by a second",
            program.leave,
        ),
        Command(
            "ctrl+c",
            "interrupt",
            "Quit, even from a prompt",
            partial(program.leave, is_interrupt=True),
        ),
    ],
}
COMMANDS = [command for commands in SECTIONS.values() for command in commands]
BINDINGS = {key: command for command in COMMANDS for key in command.keys.split()}
