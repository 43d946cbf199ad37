"""From the bodies of a printed jaxpr to a program, where each comes after those it holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from jaxpr_tui.loading.files import pasted
from jaxpr_tui.loading.files.jaxprs import calls, operations, words
from jaxpr_tui.loading.files.jaxprs.comments import Comment
from jaxpr_tui.loading.files.jaxprs.params import PrintedParams
from jaxpr_tui.loading.files.jaxprs.pruning import pruned
from jaxpr_tui.loading.files.jaxprs.syntax import Printed, PrintedBody
from jaxpr_tui.loading.files.sources import Tables
from jaxpr_tui.program import read_files, wiring
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.limits import MAX_PRINTED_NESTING, check_expansion
from jaxpr_tui.program.model import (
    Aval,
    Body,
    Column,
    Failure,
    Literal,
    Operation,
    Param,
    Program,
    column,
)
from jaxpr_tui.program.text import counted

_ORDER = {"cond_jaxpr": 0, "select_jaxpr": 0}  # Printed second, and listed first.
_NO_COMMENT = Comment()


def program_of(
    printed: Printed, text: str, comments: Mapping[int, Comment], name: str, near: str
) -> Program:
    builder = _Builder(printed, text, comments, Tables(near))
    builder.number_of(printed.top, 0)
    builder.inherit_lines_of_calls()
    builder.mark_recomputing()
    check_expansion(builder.tables.bodies, list(builder.tables.operations))
    gap, missing = printed.gap, ["dead code"] if printed.gap or builder.lacks_a_body else []
    guessed = [read_files.WIRING] if printed.guessed else []
    program = builder.tables.program(name, "jaxpr text", missing + guessed)
    program = program._replace(notices=tuple(_notices(printed, text)))
    if not missing:
        return pruned(program, has_guesses=bool(printed.guessed))
    cause = "names a shared body that it does not define"
    if gap:
        cause = f"{gap.words} line {pasted.line_at(text, gap.position)}"
    return program._replace(failure=Failure(f"The printed jaxpr {cause}."))


def _notices(printed: Printed, text: str) -> Iterator[str]:
    if lines := printed.passed_over:
        first = pasted.line_at(text, lines[0])
        yield f"Passed over as other output: {counted(len(lines), 'line')}, from line {first}."
    if printed.guessed:
        line = pasted.line_at(text, printed.guessed[0])
        yield f"JAX has printed several variables as _. At line {line} the last is taken as read."


class _Builder:
    def __init__(
        self, printed: Printed, text: str, comments: Mapping[int, Comment], tables: Tables
    ) -> None:
        self.tables, self.lacks_a_body = tables, False
        self._printed, self._text, self._comments = printed, text, comments
        self._described = list(map(words.aval_of, printed.avals))
        self._avals = [tables.avals[aval] for aval in self._described]
        self._literals = [
            tables.literals[Literal(text, self._avals[aval], None if "..." in text else "")]
            for text, aval in printed.literals
        ]
        self._numbers: dict[PrintedBody, int] = {}
        self._operations: dict[int, int] = {}
        self._listed: list[Operation] = []
        self._places: dict[Comment, tuple[int, int]] = {}
        self._effects: list[tuple[set[str], set[int]]] = []  # With the binders that are written.

    def number_of(self, body: PrintedBody, depth: int) -> int:
        if depth > MAX_PRINTED_NESTING:
            raise user_error(
                f"Its bodies lie more than {MAX_PRINTED_NESTING} deep, or one holds itself.",
                "Open the function itself.",
            )
        if body not in self._numbers:
            for number in set(body.operations) - self._operations.keys():
                self._operations[number] = self._operation(number, depth)
            self._numbers[body] = len(self.tables.bodies)
            self.tables.bodies.append(built := self._body(body))
            self._effects.append(self._effects_of(built))
        return self._numbers[body]

    def _body(self, body: PrintedBody) -> Body:
        stacks, scopes = self._stacks_and_scopes(body)
        return Body(
            const_previews=(None,) * body.const_count,
            input_names=("",) * body.input_count,
            output_names=("",) * len(body.outputs),
            names=tuple(body.names),
            avals=column(map(self._avals.__getitem__, body.avals)),
            tracers=column([0]) * len(body.names),
            operations=column(map(self._operations.__getitem__, body.operations)),
            stacks=stacks,
            scopes=scopes,
            operand_starts=body.operand_starts,
            operands=self._atoms(body.operands),
            result_starts=body.result_starts,
            results=body.results,
            outputs=self._atoms(body.outputs),
            const_digests=(None,) * body.const_count,
        )

    def _atoms(self, atoms: Column) -> Column:
        return column(it if it >= 0 else ~self._literals[~it] for it in atoms)

    def _stacks_and_scopes(self, body: PrintedBody) -> tuple[Column, Column]:
        if not self._comments:
            return column([0]) * len(body.positions), column([0]) * len(body.positions)
        stacks, scopes = column(), column()
        for position in body.positions:
            line = self._text.rfind("\n", max(0, position - 5000), position) + 1
            comment = self._comments.get(line, _NO_COMMENT)
            if comment not in self._places:
                stack = self.tables.stack([comment.place] if comment.place else [], is_whole=False)
                self._places[comment] = stack, self.tables.scope(comment.scope, is_whole=False)
            stacks.append(self._places[comment][0])
            scopes.append(self._places[comment][1])
        return stacks, scopes

    def inherit_lines_of_calls(self) -> None:
        """Inside a function of JAX's own, each comment names the line that called it first."""
        callers: dict[int, set[int]] = defaultdict(set)
        for body in self.tables.bodies if self._comments else ():
            for operation, stack in set(zip(body.operations, body.stacks, strict=True)):
                for call in self._listed[operation].calls:
                    callers[call.body].add(stack)
        for number, stacks in callers.items():
            own = self.tables.bodies[number].stacks
            own[:] = column(0 if stack in stacks else stack for stack in own)

    def mark_recomputing(self) -> None:
        """What `checkpoint` computes again lies in the backward pass, with or without a comment."""
        again = Param("differentiated", "True")
        marked = {k for k, it in enumerate(self._listed) if it.calls and again in it.params}
        for body in self.tables.bodies if marked else ():
            for position, number in enumerate(body.operations):
                if number in marked and not body.scopes[position]:
                    body.scopes[position] = self.tables.backward_scope()

    def _avals_of(self, body: PrintedBody, atoms: Iterable[int]) -> list[Aval]:
        literals = self._printed.literals
        return [self._described[body.avals[it] if it >= 0 else literals[~it][1]] for it in atoms]

    def _held(self, key: str, body: PrintedBody) -> calls.HeldBody:
        inner = wiring.Inner(body.const_count, body.input_count, len(body.outputs))
        inputs = self._avals_of(body, range(inner.consts, inner.binders))
        return calls.HeldBody(key, inner, inputs, self._avals_of(body, body.outputs))

    def _operation(self, number: int, depth: int) -> int:
        printed = self._printed.operations[number]
        params = PrintedParams(printed)
        self.lacks_a_body |= params.lacks_a_body
        operands, results = ([self._described[k] for k in it] for it in printed[4:6])
        bodies, made = sorted(params.held, key=lambda it: _ORDER.get(it[0], 1)), []
        if bodies:
            held = [self._held(key, body) for key, body in bodies]
            holder = calls.Holder(printed.primitive, params.texts, operands, results, held)
            is_whole = not (printed.is_cut or params.lacks_a_body)
            wired = calls.calls_of(holder) if is_whole else calls.unlinked(holder)
            for call, (_, body) in zip(wired, bodies, strict=True):
                made.append(call._replace(body=self.number_of(body, depth + 1)))
        operation = operations.described(printed.primitive, params, tuple(made), operands, results)
        operation = self._with_effects_of_bodies(operation, operands) if made else operation
        if operation not in self.tables.operations:
            self._listed.append(operation)
        return self.tables.operations[operation]

    def _with_effects_of_bodies(self, operation: Operation, operands: list[Aval]) -> Operation:
        effects, writes = set(operation.effects), set[int]()
        for call in operation.calls:
            own, binders = self._effects[call.body]
            effects |= own
            fed = (operand for operand, binder in call.feeds if binder in binders)
            unknown = range(len(operands)) if call.kind == "unlinked" else ()
            writes.update(it for it in (*fed, *unknown) if operands[it].is_ref)
        effects.update(f"Write operand {position}" for position in writes)
        return operation._replace(effects=tuple(sorted(effects)), writes=tuple(sorted(writes)))

    def _effects_of(self, body: Body) -> tuple[set[str], set[int]]:
        acting = {it for it in set(body.operations) if self._listed[it].effects}
        effects = {text for it in acting for text in self._listed[it].effects}
        written: set[int] = set()
        for position, number in enumerate(body.operations if acting else ()):
            if number in acting:
                written.update(body.operands_of(position)[k] for k in self._listed[number].writes)
        return {text for text in effects if " operand " not in text}, written
