"""The one table of commands. The bindings, footer, palette, help and docs/keys.md come from it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from jaxpr_tui.extension.declarations import Needs, PaneKind
from jaxpr_tui.extension.installed import features
from jaxpr_tui.render import legend
from jaxpr_tui.render.spans import Line, Span, wrap
from jaxpr_tui.view.effects import Suspend
from jaxpr_tui.view.input import actions as act
from jaxpr_tui.view.input import keys
from jaxpr_tui.view.input import program_actions as program
from jaxpr_tui.view.input.prompt import Prompt
from jaxpr_tui.view.pages.base import Menu, Text
from jaxpr_tui.view.pages.output import output_page
from jaxpr_tui.view.panes import PANES
from jaxpr_tui.view.session import Session
from jaxpr_tui.view.tree.explorer import Explorer
from jaxpr_tui.view.tree.state import Tree

Action = Callable[[Session], object]


class Command(NamedTuple):
    keys: str
    label: str  # For the footer and the echo of a key.
    help: str
    act: Action
    needs: Needs = ""

    @property
    def key_labels(self) -> list[str]:
        return list(map(keys.label, self.keys.split()))

    def run(self, session: Session) -> None:
        """The page or the pane that has the keys may give it a meaning of its own."""
        surface = session.surface
        if handler := surface.handlers().get(self.keys.split()[0]) if surface else None:
            handler(session)
            return
        if self.needs:
            _ = session.explorer  # Refuses if there is none.
        if self.needs == "tree":
            session.workspace.back_to_tree()
        self.act(session)


def _help(session: Session) -> None:
    @lru_cache(maxsize=1)
    def lines(width: int) -> list[Line]:
        written: list[Line] = []
        for section, members in sections().items():
            written.append([Span(section, "heading")])
            for command in members:
                names = Span(f"  {' '.join(command.key_labels):<14}", "key")
                written += wrap([names, Span(command.help)], width, 16)
        return [*legend.lines(width), *written]

    session.offer(Text("help", lines))


def _palette(session: Session) -> None:
    workspace, behind = session.workspace, session.workspace.page

    def close() -> None:
        workspace.open_page(behind)
        workspace.open_prompt(None)

    def narrow(text: str) -> None:
        words = text.lower().split()
        found = [c for c in commands() if all(w in f"{c.label} {c.help}".lower() for w in words)]
        found.sort(key=lambda command: not command.label.lower().startswith(" ".join(words)))

        def line(index: int) -> Line:
            command = found[index]
            key = Span(f"{command.key_labels[0]:<10}", "key")
            return [key, Span(f"{command.label:<17}"), Span(command.help, "dim")]

        def run(_: object, index: int) -> None:
            close()
            found[index].run(session)

        workspace.open_page(Menu("commands", len(found), line, run))

    def submit(_text: str) -> None:
        menu = workspace.page
        if menu and menu.size:
            menu.enter(session)
        else:
            close()

    narrow("")
    hint = "Type to narrow the list, ↑ ↓ to choose, Enter to run."
    workspace.open_prompt(Prompt(":", hint, submit, "", narrow, close))


def _explore(label: str, change: Callable[[Explorer], object]) -> Action:
    return lambda session: session.explore(change, label)


def _jump(label: str, change: Callable[[Explorer], object]) -> Action:
    return lambda session: session.jump(change, label)


def _repeat(step: Callable[[Tree], object], label: str = "") -> Action:
    return partial(act.repeat, step=step, label=label)


def _of_pane(name: str, kind: PaneKind) -> Command:
    return Command(kind.key, kind.title, kind.help, partial(act.toggle_pane, name=name), "tree")


# fmt: off
_MOVE = [
    Command("j down", "down", "Down a row; a count repeats it, as in 5j",
            partial(act.move, step=1)),
    Command("k up", "up", "Up a row", partial(act.move, step=-1)),
    Command("g home", "first", "To the first row", partial(act.to_end, last=False)),
    Command("G end", "last", "To the last row; 42G goes to equation 42",
            partial(act.to_end, last=True)),
    Command("ctrl+d", "half page down", "Down half a page", partial(act.turn, pages=0.5)),
    Command("ctrl+u", "half page up", "Up half a page", partial(act.turn, pages=-0.5)),
    Command("pagedown", "page down", "Down a page; in a talk, the next slide",
            partial(act.turn, pages=1)),
    Command("pageup", "page up", "Up a page; in a talk, the previous slide",
            partial(act.turn, pages=-1)),
    Command("J", "next sibling", "To the next row at this level",
            _repeat(lambda tree: tree.to_sibling(1)), "tree"),
    Command("K", "previous sibling", "To the previous row at this level",
            _repeat(lambda tree: tree.to_sibling(-1)), "tree"),
    Command("H", "parent", "To the row that encloses this one", _repeat(Tree.to_parent), "tree"),
]
_FOLD = [
    Command("h left", "fold", "Fold, or go to the parent; in the source, to the calling frame",
            _repeat(lambda tree: tree.sideways(-1), "Folding")),
    Command("l right", "unfold", "Unfold, or step inside; in the source, to the called frame",
            _repeat(lambda tree: tree.sideways(1), "Unfolding")),
    Command("space", "fold", "Fold or unfold", _explore("Folding", lambda it: it.tree.toggle())),
    Command("E", "unfold all", "Unfold everything",
            _explore("Unfolding", lambda it: it.tree.set_all_open(True)), "tree"),
    Command("C", "fold all", "Fold everything",
            _explore("Folding", lambda it: it.tree.set_all_open(False)), "tree"),
    Command("enter", "zoom in", "Zoom into a body or a group; elsewhere, go to the equations",
            act.zoom_in),
    Command("backspace", "zoom out", "Zoom out", act.zoom_out),
]
_VARIABLES = [
    Command("w", "variable", "Select the next variable on this row",
            partial(act.select, step=1), "tree"),
    Command("b", "variable before", "Select the previous variable on this row",
            partial(act.select, step=-1), "tree"),
    Command("d", "definition", "Go to its definition",
            _jump("Going there", Explorer.go_to_definition), "tree"),
    Command("u *", "next use", "Go to its next use", partial(act.use, step=1), "tree"),
    Command("U #", "previous use", "Go to its previous use", partial(act.use, step=-1), "tree"),
    Command("o", "origin", "Go to where it is really computed, across bodies", act.origin, "tree"),
    Command("s", "slice", "Show only what it depends on",
            partial(act.slice_from, forward=False), "tree"),
    Command("S", "forward slice", "Show only what depends on it",
            partial(act.slice_from, forward=True), "tree"),
    Command("< ctrl+o", "back", "Back to where you jumped from",
            partial(act.travel, forward=False), "program"),
    Command(">", "forward", "Forward again", partial(act.travel, forward=True), "program"),
]
_FIND = [
    Command("/", "search", "Search as you type, inside folded bodies too", act.search, "tree"),
    Command("n", "next match", "Go to the next match, or the next change in a diff",
            partial(act.next_match, step=1)),
    Command("N", "previous match", "Go to the previous match or change",
            partial(act.next_match, step=-1)),
    Command("f", "filter", "Keep only the equations that match a query", act.narrow, "program"),
    Command("m", "view", "Show the outline, the scopes or the plain tree; in a report, regroup",
            _explore("Grouping", lambda explorer: explorer.regroup()), "tree"),
]
_LENSES = [
    Command("D", "DCE", "Remove dead code, or bring it back",
            _explore("Applying DCE", Explorer.toggle_dce), "program"),
    Command("t", "unwrap tracer", "Unwrap the variable's next tracer",
            partial(act.unwrap, step=1), "tree"),
    Command("T", "rewrap", "Wrap it again", partial(act.unwrap, step=-1), "tree"),
]
_PAGES = [
    Command("R", "reports", "Open a report: memory, casts, FLOPs, NaNs, time and more",
            act.reports, "program"),
    Command("=", "diff", "Compare with the previous trace", Session.show_diff, "program"),
]
_FOCUS = [
    Command("O", "output", "Show what the target has printed, and its error",
            lambda session: session.offer(output_page(session.loaded))),
    Command("tab", "next pane", "Give the keys to the next pane",
            lambda session: session.workspace.next_pane(1), "program"),
    Command("shift+tab", "previous pane", "Give the keys to the previous pane",
            lambda session: session.workspace.next_pane(-1), "program"),
]
_PROGRAM = [
    Command("a", "arguments", "Change the arguments, and trace again", program.edit_arguments),
    Command("x", "transforms", "Change the transforms, and trace again", program.edit_transforms),
    Command("r", "retrace", "Read the code again, and trace it", program.retrace),
    Command("p", "programs", "Pick a program, or a slide", program.pick),
    Command("]", "next", "The next program or slide", partial(program.turn, step=1)),
    Command("[", "previous", "The previous program or slide", partial(program.turn, step=-1)),
    Command("ctrl+r", "reset", "Reset the view to how it opened", Session.reset),
]
_OTHER = [
    Command("e", "edit", "Open the source line in $VISUAL or $EDITOR", act.edit, "program"),
    Command("y", "copy", "Copy the equation", act.copy, "program"),
    Command(":", "commands", "Find a command by name", _palette),
    Command("?", "help", "Show the keys and explain the notation", _help),
    Command("escape", "cancel", "Close a page, or drop a slice, filter, search or selection",
            act.cancel),
    Command("ctrl+z", "suspend", "Suspend, until the shell's fg",
            lambda session: session.ask_for(Suspend())),
    Command("q", "quit", "Quit; a running script is interrupted, and killed by a second",
            program.leave),
    Command("ctrl+c", "interrupt", "Quit, even from a prompt",
            partial(program.leave, is_interrupt=True)),
]
# fmt: on


def sections() -> dict[str, list[Command]]:
    """Each pane adds the command that shows it, the narrowest first."""
    by_width = sorted(PANES.items(), key=lambda pair: pair[1].share)
    beside = [_of_pane(name, kind) for name, kind in by_width if not kind.is_alone]
    alone = [_of_pane(name, kind) for name, kind in by_width if kind.is_alone]
    return {
        "Move": _MOVE,
        "Fold": _FOLD,
        "Variables": _VARIABLES,
        "Find": _FIND,
        **{
            heading: [Command(*key) for key in added]
            for feature in features()
            for heading, added in feature.keys.items()
        },
        "Views": [*_LENSES, *beside, *_PAGES, *alone, *_FOCUS],
        "Program": _PROGRAM,
        "Other": _OTHER,
    }


def commands() -> list[Command]:
    return [command for members in sections().values() for command in members]


def bindings() -> dict[str, Command]:
    return {key: command for command in commands() for key in command.keys.split()}
