"""Reading one printed jaxpr. What has been read stays, wherever the text breaks off."""

from __future__ import annotations

import re

from jaxpr_tui.loading.files.jaxprs import patterns, words
from jaxpr_tui.loading.files.jaxprs.syntax import (
    BODY,
    DROPPED,
    Gap,
    Lets,
    Printed,
    PrintedBody,
    PrintedOperation,
)
from jaxpr_tui.program import products
from jaxpr_tui.program.limits import MAX_PRINTED_NESTING
from jaxpr_tui.program.primitive_names import JAX_PRIMITIVES
from jaxpr_tui.program.table import Table

_MOST_FOREIGN_LINES = 1000
_MAY_NAME_A_BODY = re.compile(r"(?:jaxpr|branches|callee|call|transpose)s?=")
_MARK = re.compile(r"\{ lambda |(?<==)let (?=[^\n]{1,200}? = \{ lambda )|[][\n]")
_BEFORE_A_BODY = re.compile(r"""(?:[=(\[,}]|['"]:)\s*$|\n\s*[\w.-]+\n\s*$""")
_CLOSING = re.compile(r"[ \t]*+\](?=\s)")
_NEXT_LINE = re.compile(r"\n\s*+([^\n]*+)\n")
_INDENT = re.compile(r"[ \t]*+")
_NAME = re.compile(r"(?<![\w.])[a-z_]\w*+(?![=(])")


class Unreadable(Exception):
    """The text does not go on as a jaxpr does. Whether it is cut off or damaged is still open."""

    def __init__(self, position: int, cause: str = "is no part of an equation") -> None:
        self.position, self.cause = position, cause


class TooDeep(Unreadable):
    """A limit, which is never taken for a cut."""


class Parser:
    def __init__(self, text: str, start: int, margin: int) -> None:
        """`margin` is the indentation of the jaxpr as a whole."""
        self.position = start
        self.gap: Gap | None = None
        self._text, self._margin = text, margin
        self._operations: Table[PrintedOperation] = Table()
        self._plain_operations: dict[tuple[str, str | None], int] = {}
        self._avals: Table[str] = Table()
        self._literals: Table[tuple[str, int]] = Table()
        self._literal_avals: list[int] = []
        self._top, self._lets = PrintedBody(), Lets()
        self._passed_over: list[int] = []
        self._guessed: list[int] = []
        self._depth, self._read_up_to, self._last_body = 0, start, self._top

    def read_whole(self) -> None:
        self._term(self._top, self._lets)

    def read_from_the_middle(self) -> None:
        self.gap = Gap(self.position, "begins in the middle, at")
        self._statements(self._top, self._lets)

    def cut_off(self, position: int) -> None:
        self.gap = self.gap or Gap(self._end_of_its_own(position), "is cut off at")

    def _end_of_its_own(self, position: int) -> int:
        """Other output after its last equation may have broken into that one."""
        is_followed = False
        while self._passed_over and self._passed_over[-1] >= self._read_up_to:
            position, is_followed = self._passed_over.pop(), True
        body, holders = self._last_body, {k for it, k in self._operations.items() if it.held}
        if is_followed and body.operations and body.operations[-1] not in holders:
            body.drop_last_equation()
        return len(self._text[:position].rstrip())

    def printed(self) -> Printed:
        if self.gap and not (self._top.names or self._top.operations):
            for name, body in self._lets.items():  # It breaks off before the jaxpr that calls them.
                holder = PrintedOperation("let", f"name={name} jaxpr={BODY}", (body,), is_cut=True)
                self._top.end_equation(self._operations[holder], 0)
        tables = list(self._operations), list(self._avals), list(self._literals)
        return Printed(self._top, *tables, self.gap, self._guessed, self._passed_over)

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if (found := pattern.match(self._text, self.position)) is None:
            raise Unreadable(self.position)
        self.position = found.end()
        return found

    # Bodies

    def _term(self, body: PrintedBody, lets: Lets) -> None:
        text = self._text
        self._depth += 1
        if self._depth > MAX_PRINTED_NESTING:
            raise TooDeep(self.position, f"lies in more than {MAX_PRINTED_NESTING} bodies")
        if self._depth > 1 and patterns.LET.match(self._text, self.position):
            lets = Lets()  # A param has printed this jaxpr for itself.
        while shared := patterns.LET.match(self._text, self.position):
            self.position, lets[shared[1]] = shared.end(), PrintedBody()
            self._binders(lets[shared[1]])
            self._statements(lets[shared[1]], lets)
            self._expect(patterns.AFTER_LET)
            self._read_up_to, self._last_body = self.position, body
            while not (
                patterns.LET.match(text, self.position)
                or patterns.LAMBDA.match(text, self.position)
            ):
                self._expect(patterns.GAP)
                self._pass_over_line()
        self._binders(body)
        self._statements(body, lets)
        self._depth -= 1

    def _binders(self, body: PrintedBody) -> None:
        consts, inputs = self._expect(patterns.LAMBDA).groups()
        body.count_binders(len(self._bind(body, consts)), len(self._bind(body, inputs)))

    def _bind(self, body: PrintedBody, binders: str) -> list[int]:
        pairs = patterns.BINDER.findall(binders)
        if "Ref" in binders:
            body.note_a_ref()
        return [body.bind(name, self._avals[text or words.UNTYPED]) for name, text in pairs]

    def _statements(self, body: PrintedBody, lets: Lets) -> None:
        end_of_foreign = -1
        while True:
            self._usual_equations(body)
            if self.position != end_of_foreign:
                self._read_up_to, self._last_body = self.position, body
            self._expect(patterns.GAP)
            if self._text.startswith("in (", self.position):
                start, listed = self.position, self._expect(patterns.OUTPUTS)[1]
                body.outputs.extend(self._atom(body, it, start) for it in _atoms_in(listed))
                return
            if not (self._equation(body, lets) or self._access(body)):
                self._pass_over_line()
                end_of_foreign = self.position

    def _usual_equations(self, body: PrintedBody) -> None:
        """As long as each part of an equation has been met before, it needs only looking up."""
        text, match, atom = self._text, patterns.USUAL.match, body.atoms.__getitem__
        operations, avals = self._plain_operations, self._avals
        while found := match(text, self.position):
            name, aval, primitive, params, listed = found.groups()
            if aval not in avals or body.has_refs or "Ref" in aval:
                return
            try:
                operation, operands = operations[primitive, params], [*map(atom, listed.split())]
            except KeyError:
                return
            body.operands.extend(operands)
            body.results.append(body.bind(name, avals[aval]))
            body.end_equation(operation, found.start(3))
            self.position = found.end()

    def _pass_over_line(self) -> None:
        """One in which someone has left a part out, or which another writer has put between."""
        text, start = self._text, self.position
        end, is_inside = text.find("\n", start), self._indent(start) > self._margin
        if end < 0 or len(self._passed_over) >= _MOST_FOREIGN_LINES:
            raise Unreadable(start)
        line = text[start:end]
        if "{ lambda " in line or patterns.EQUATION.search(line[:1000]):
            raise Unreadable(start)
        if patterns.ELISION.match(line):
            self.gap = self.gap or Gap(start, "has a part left out at")
        elif is_inside or text[start - 1] not in "\n \t":
            raise Unreadable(start)
        else:
            self._passed_over.append(start)
        self.position = end

    def _indent(self, position: int) -> int:
        start = self._text.rfind("\n", max(0, position - 5000), position) + 1
        indent = _INDENT.match(self._text, start)
        return len(indent[0]) if indent else 0

    # Equations

    def _equation(self, body: PrintedBody, lets: Lets) -> bool:
        text, start = self._text, self.position
        head = patterns.HEAD.match(text, start) or patterns.BARE_HEAD.match(text, start)
        if head is None or not self._is_plausible(body, head):
            return False
        binders, primitive, has_params = head.groups()
        self.position, pieces, held = head.end(), list[str](), list[PrintedBody]()
        try:
            if has_params:
                self._params(pieces, held, lets)
            operands = self._operands(body)
        except Unreadable:
            if held:
                cut = PrintedOperation(primitive, "".join(pieces), tuple(held), lets, is_cut=True)
                body.results.extend(self._bind(body, binders))
                body.end_equation(self._operations[cut], head.start(2))
            elif body.has_refs and not binders.strip():
                self.position = start
                return False
            raise
        if body.dropped[1:] or any(inner.dropped[1:] for inner in held):
            self._choose_dropped(body, operands, held, binders, start)
        params, results = "".join(pieces), self._bind(body, binders)
        operation = PrintedOperation(primitive, params)
        is_plain = not (held or primitive in products.RULES or _MAY_NAME_A_BODY.search(params))
        if is_plain and not body.has_refs:
            key = primitive, params if has_params else None
            self._plain_operations[key] = self._operations[operation]
        else:
            operation = operation._replace(held=tuple(held), lets=lets)
            operation = self._with_avals(operation, body, operands, results)
        self._add(body, operation, operands, results, head.start(2))
        return True

    def _choose_dropped(
        self, body: PrintedBody, operands: list[int], held: list[PrintedBody], binders: str, at: int
    ) -> None:
        """The types of the results tell best which `_` an operand or an output is."""
        pairs = patterns.BINDER.findall(binders)
        types = [self._avals[text or words.UNTYPED] for _, text in pairs]
        places = [(body, operands, types[:1] * len(operands) or [-1] * len(operands))]
        for owner, atoms, wanted in (*places, *((it, it.outputs, types) for it in held[:1])):
            for position, (atom, aval) in enumerate(zip(atoms, wanted, strict=False)):
                if atom >= 0 and owner.names[atom] == DROPPED:
                    atoms[position], is_sure = owner.likeliest_dropped(aval)
                    self._guessed += [] if is_sure else [at]

    def _is_plausible(self, body: PrintedBody, head: re.Match[str]) -> bool:
        """A line of a log can look like an equation that has no types or no results."""
        binders, primitive, has_params = head.groups()
        if ":" in binders or has_params or primitive in JAX_PRIMITIVES:
            return True
        return self._indent(head.start()) > self._margin and bool(binders or body.has_refs)

    def _with_avals(
        self,
        operation: PrintedOperation,
        body: PrintedBody,
        operands: list[int],
        results: list[int],
    ) -> PrintedOperation:
        avals = (body.avals[it] if it >= 0 else self._literal_avals[~it] for it in operands)
        return operation._replace(
            operands=tuple(avals), results=tuple(body.avals[it] for it in results)
        )

    def _add(
        self,
        body: PrintedBody,
        operation: PrintedOperation,
        operands: list[int],
        results: list[int],
        position: int,
    ) -> None:
        body.operands.extend(operands)
        body.results.extend(results)
        body.end_equation(self._operations[operation], position)

    def _params(self, pieces: list[str], held: list[PrintedBody], lets: Lets) -> None:
        """Up to their closing bracket. A string is printed bare, so it may hold any other."""
        text, depth, start = self._text, 0, self.position
        has_lines = text.startswith("\n", start)
        indent = self._indent(self._expect(patterns.GAP).end()) if has_lines else 0
        self.position = scanned = start
        while mark := _MARK.search(text, scanned):
            scanned = mark.end()
            if mark[0] == "\n" and has_lines:
                closing = _CLOSING.match(text, scanned)
                if closing and (len(closing[0]) > self._margin + 1 or indent <= self._margin):
                    return self._end_params(pieces, closing.end() - 1)
            elif mark[0] == "\n":
                if (last := text.rfind("] ", self.position, scanned)) < 0:
                    break
                return self._end_params(pieces, last)
            elif mark[0] in "[]":
                depth += 1 if mark[0] == "[" else -1
                if depth < 0 and not has_lines and text[scanned : scanned + 1].isspace():
                    return self._end_params(pieces, mark.start())
            elif self._is_in_params(start, mark.start()):
                pieces += [text[self.position : mark.start()], BODY]
                held.append(PrintedBody())
                self.position = mark.start()
                self._term(held[-1], lets)
                scanned = self.position
            else:  # This is the next jaxpr.
                break
        raise Unreadable(self.position, "begins params that do not end")

    def _is_in_params(self, start: int, body: int) -> bool:
        is_after_mark = _BEFORE_A_BODY.search(self._text, max(start, body - 1000), body)
        return bool(is_after_mark) or self._indent(body) > self._margin

    def _end_params(self, pieces: list[str], bracket: int) -> None:
        pieces.append(self._text[self.position : bracket])
        self.position = bracket + 1

    def _rest_of_statement(self) -> str:
        end = patterns.END_OF_STATEMENT.search(self._text, self.position)
        if end is None:  # Its last word may be only half of one.
            raise Unreadable(self.position)
        rest, self.position = self._text[self.position : end.start()], end.start()
        return rest

    def _operands(self, body: PrintedBody) -> list[int]:
        operands: list[int] = []
        while True:
            start = self.position
            operands += [self._atom(body, it, start) for it in _atoms_in(self._rest_of_statement())]
            if (following := self._further_operands(body)) is None:
                return operands
            self.position = following

    def _further_operands(self, body: PrintedBody) -> int | None:
        """Where they go on, if they do. Indentation would tell, but a paste can lose that."""
        text = self._text
        if (found := _NEXT_LINE.match(text, self.position)) is None:
            return None
        line, start = found[1], found.start(1)
        if " = " in line or " <- " in line or line.startswith("in ("):
            return None
        atoms = _atoms_in(line)
        is_inside = (
            self._indent(start) > self._margin or self._indent(self.position) <= self._margin
        )
        known = (
            it in body.atoms or it == DROPPED or patterns.LITERAL.fullmatch(it) for it in atoms
        )
        return start if atoms and is_inside and all(known) else None

    def _atom(self, body: PrintedBody, word: str, position: int) -> int:
        if word in body.atoms:
            return body.atoms[word]
        if word == DROPPED and body.dropped:
            return body.dropped[-1]
        if literal := patterns.LITERAL.fullmatch(word):
            body.atoms[word] = self._literal(literal[1], literal[2] or words.SCALAR)
            return body.atoms[word]
        if not _NAME.fullmatch(word):
            raise Unreadable(position, "has an operand that is no variable and no literal")
        if self.gap is None:
            raise Unreadable(position, f"reads {word[:20]}, which nothing has defined")
        return body.bind(word, self._avals[words.UNTYPED])

    def _literal(self, text: str, aval: str) -> int:
        key = text, self._avals[aval]
        if key not in self._literals:
            self._literal_avals.append(key[1])
        return ~self._literals[key]

    # What has a notation of its own: reading and writing a Ref, and a kernel's instructions

    def _access(self, body: PrintedBody) -> bool:
        text, start = self._text, self.position
        if not (body.has_refs or self.gap):
            return False
        end = patterns.END_OF_STATEMENT.search(text, start)
        if end is None:
            return False
        statement, binder = text[start : min(end.start(), start + 5000)], ""
        if read := patterns.READ.match(statement):
            binder = f"{read[1]}:{read[2] or words.UNTYPED}"
            place, value = statement[read.end() :], ""
            if read[3]:
                place, _, value = place.rpartition(", ")
            primitive = "swap" if read[3] else "get"
        elif write := patterns.WRITE.match(statement):
            place, value = write[1], statement[write.end() :]
            primitive = "swap" if write[2] == "<-" else "addupdate"
        elif (word := re.match(r"[a-z]+_\w+", statement)) and self._indent(start) > self._margin:
            primitive, place, value = word[0], statement[word.end() :].strip(), ""
        else:
            return False
        mentioned = self._mentioned(body, place, is_index=primitive in ("get", "swap", "addupdate"))
        written = [self._atom(body, it, start) for it in _atoms_in(value) if "=" not in it]
        operands = [*mentioned[:1], *written, *mentioned[1:]]
        results = self._bind(body, binder)
        if (
            primitive == "swap" and not binder and written
        ):  # Its result is dropped, and not printed.
            like = body.avals[written[0]] if written[0] >= 0 else self._literal_avals[~written[0]]
            results = [body.bind(DROPPED, like)]
        operation = PrintedOperation(primitive, f"\nat={place}\n")
        self._add(
            body, self._with_avals(operation, body, operands, results), operands, results, start
        )
        self.position = end.start()
        return True

    def _mentioned(self, body: PrintedBody, place: str, is_index: bool) -> list[int]:
        """A slice that starts at a variable names it twice, and a whole number is a literal."""
        found = []
        for part in re.split(r"[][,\s]+", place):
            if is_index and re.fullmatch(r"-?\d+", part):
                found.append(self._literal(part, "i32[]"))
            names = dict.fromkeys(_NAME.findall(part))
            found += [body.atoms[name] for name in names if name in body.atoms]
        return found


def _atoms_in(text: str) -> list[str]:
    return patterns.ATOM.findall(text)
