"""From the flow of errors to the lines that make an output's error, and those that amplify it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.features.numerics.child.places import Line, line_at
from jaxpr_tui.features.numerics.child.precision.flow import Flow, Link
from jaxpr_tui.features.numerics.record.precision import AMPLIFIED, MADE
from jaxpr_tui.program.model import Program
from jaxpr_tui.program.paths import Address
from jaxpr_tui.program.primitives import is_decomposition
from jaxpr_tui.program.text import number_text
from jaxpr_tui.tracing.jax_compat.avals import describe_aval

_LEAST_GAIN, _DECISIVE_GAIN = 10, 50
_LARGE = 0.03  # An error that is most of the way to ruin.
_SUMS = ("add", "sub", "add_any")
_LONG_SUMS = ("reduce_sum", "dot_general", "conv_general_dilated", "psum")
# Their results are as right with the other sign, and a run in 64 bits may choose that.
_AMBIGUOUS = ("eig", "eigh", "svd", "schur", "qr", "geqrf", "lu")
_STEPS = ("floor", "ceil", "round", "sign", "rem")


@dataclass
class Suspect:
    """A line with a part in the error of one output."""

    role: str
    line: Line | None
    output: int
    share: float = 0.0
    main: Link | None = None
    main_share: float = 0.0
    addresses: set[Address] = field(default_factory=set)
    times: int = 0
    first: tuple[int, ...] = ()  # The earliest iteration in which it had a part.
    is_alone: bool = False  # Whether the output would be about right if this line were exact.
    is_by_chance: bool = False
    is_amplified: bool = False  # Whether one step amplifies the output's error decisively.

    def add(self, link: Link, share: float) -> None:
        self.share, self.times = (
            min(self.share + share, 1.0),
            self.times + (len(link.compiled) or 1),
        )
        self.addresses.add(link.position.address)
        self.first = link.position.iterations + tuple(link.compiled[:1])
        if share >= self.main_share:
            self.main, self.main_share = link, share

    @property
    def link(self) -> Link:
        assert self.main is not None
        return self.main

    @property
    def dtype(self) -> str:
        return str(describe_aval(self.link.equation.outvars[0].aval).dtype)

    @property
    def unit(self) -> float:
        return errors.unit_of(self.link.equation.outvars[0].aval.dtype)

    @property
    def casts_integers(self) -> bool:
        equation = self.link.equation
        is_cast = equation.primitive.name == "convert_element_type"
        return is_cast and not errors.is_float(equation.invars[0].aval.dtype)

    @property
    def is_decisive(self) -> bool:
        if self.is_by_chance or self.share < 0.5:
            return False
        link = self.link
        if self.role == MADE:  # In a chaotic loop any line is to blame, and none is to mend.
            is_large = max(self.unit * self.times, link.error * link.own) > _LARGE
            return self.is_alone and (is_large or self.is_amplified)
        # In few bits, a sum of both signs that happens to be near zero is an everyday matter.
        is_everyday = link.equation.primitive.name in _LONG_SUMS
        is_one_step = link.operand_error <= 100 * link.unit and link.inherited_error > _LARGE
        return link.gain >= _DECISIVE_GAIN and is_one_step and not is_everyday

    def why(self) -> str:
        return self._why_made() if self.role == MADE else self._why_amplified()

    def _why_made(self) -> str:
        link, name = self.link, self.link.equation.primitive.name
        if self.casts_integers:
            return f"{self.dtype} cannot hold these integers."
        what = "The cast rounds" if name == "convert_element_type" else f"{name} rounds its result"
        if link.error >= 1 and link.own > 0.9 and not link.compiled:
            return f"{self.dtype} cannot hold the result of {name}."
        times = f", {self.times:,} times over" if self.times > len(self.addresses) else ""
        charged = " It is charged with all that was rounded in iterations that ran compiled."
        return f"{what} to {self.dtype}{times}.{charged if link.compiled else ''}"

    def _why_amplified(self) -> str:
        link, name = self.link, self.link.equation.primitive.name
        errors_text = [number_text(it, 2) for it in (link.operand_error, link.inherited_error)]
        growth = "an error of {} into one of {}".format(*errors_text)
        if link.decides:
            return f"{name} comes out otherwise in 64 bits."
        if name in (*_SUMS, *_LONG_SUMS) and link.sizes[0] > link.sizes[1]:
            large, small = (number_text(size, 2) for size in link.sizes)
            return f"Terms of about {large} cancel to {small}, which turns {growth}."
        return f"{name} turns {growth}."


def suspects(program: Program, flow: Flow, output: int, last: int) -> Iterator[Suspect]:
    found: dict[tuple[str, Line | None], Suspect] = {}
    lines: dict[Address, Line | None] = {}
    by_chance = 0.0
    for link, share in flow.into(last):
        address, name = link.position.address, link.equation.primitive.name
        if address not in lines:
            lines[address] = line_at(program, address)
        is_amplifier = link.gain >= _LEAST_GAIN or link.decides
        for role, part in ((MADE, link.own), (AMPLIFIED, (1 - link.own) * is_amplifier)):
            if part > 0:
                key = role, lines[address]
                found.setdefault(key, Suspect(*key, output)).add(link, share * part)
        is_ambiguous = is_decomposition(name) and name in _AMBIGUOUS and link.error > 0.1
        if link.decides or is_ambiguous or (name in _STEPS and is_amplifier):
            by_chance += share
    is_amplified = any(it.role == AMPLIFIED and it.is_decisive for it in found.values())
    for suspect in found.values():
        suspect.is_by_chance, suspect.is_amplified = by_chance > 0.2, is_amplified
        yield suspect


def most_telling_first(found: list[Suspect]) -> list[Suspect]:
    """The line that amplifies is the one to change, unless one rounds more coarsely before it."""
    amplifiers = [it for it in found if it.role == AMPLIFIED and it.share >= 0.5]

    def rank(it: Suspect) -> tuple[int, float]:
        is_coarse = it.casts_integers or any(it.unit > other.unit for other in amplifiers)
        if it.role == MADE and is_coarse and it.share >= 0.5:
            return 0, -it.share
        return (1, -it.link.gain) if it in amplifiers else (2, -it.share)

    return sorted(found, key=rank)
