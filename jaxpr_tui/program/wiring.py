"""How each primitive's operands and results relate to the bodies that it holds.

It needs only counts, which a trace and a printed jaxpr both give. The `body` of each call that it
makes is yet to be numbered.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from jaxpr_tui.program.model import Call, CallKind

Pairs = tuple[tuple[int, int], ...]
# These link by position even where the avals inside differ, as a shard's do.
KNOWN_CALLS = {
    *("jit", "pjit", "remat2", "closed_call", "eval_jaxpr", "custom_jvp_call", "custom_vjp_call"),
    *("remat_opt", "custom_vmap_call", "linear_call", "composite", "compute_on"),
    *("shard_map", "xla_pmap"),
}
# The params whose name says no more about a body than that it is one.
PLAIN_PARAMS = ("jaxpr", "call_jaxpr", "fun_jaxpr", "call", "callee", "fwd_jaxpr", "traced")


class Outer(NamedTuple):
    """Of the equation."""

    operands: int
    results: int

    @property
    def yields(self) -> Pairs:
        return tuple((k, k) for k in range(self.results))


class Inner(NamedTuple):
    """Of one of its bodies."""

    consts: int
    inputs: int
    outputs: int

    @property
    def binders(self) -> int:
        return self.consts + self.inputs

    def feeds(self, operands: Iterable[int]) -> Pairs:
        """It raises `ValueError` unless there is one for each input."""
        return tuple(zip(operands, range(self.consts, self.binders), strict=True))

    def roles(self, **counts: int) -> tuple[str, ...]:
        return ("",) * self.consts + tuple(role for role, n in counts.items() for _ in range(n))


def fits(call: Call, outer: Outer, inner: Inner) -> bool:
    links = (
        (call.feeds, outer.operands, inner.binders),
        (call.yields, inner.outputs, outer.results),
        (call.ref_results, inner.binders, outer.results),
    )
    return len(call.roles) in (0, inner.binders) and all(
        0 <= source < sources and 0 <= target < targets
        for pairs, sources, targets in links
        for source, target in pairs
    )


def plain(outer: Outer, inner: Inner, label: str, shards: int | None) -> Call:
    return Call(label, -1, "call", inner.feeds(range(outer.operands)), outer.yields, shards=shards)


def branch(outer: Outer, inner: Inner, index: int, is_boolean: bool) -> Call:
    label = f"branch {index} ({bool(index)})" if is_boolean else f"branch {index}"
    return Call(label, -1, "branch", inner.feeds(range(1, outer.operands)), outer.yields)


def scan(outer: Outer, inner: Inner, consts: int, carry: int, trips: int | None) -> Call:
    return Call(
        "body",
        -1,
        "loop",
        inner.feeds(range(outer.operands)),
        outer.yields,
        carries=tuple((0, k, inner.consts + consts + k) for k in range(carry)),
        roles=inner.roles(const=consts, carry=carry, xs=outer.operands - consts - carry),
        trips=trips,
    )


def while_loop(
    outer: Outer, cond: Inner, body: Inner, cond_consts: int, body_consts: int
) -> list[Call]:
    carry, first_carry = outer.results, cond_consts + body_consts

    def part(label: str, inner: Inner, kind: CallKind, consts: range, yields: Pairs) -> Call:
        feeds = inner.feeds([*consts, *range(first_carry, first_carry + carry)])
        carries = tuple((1, k, inner.consts + len(consts) + k) for k in range(carry))
        roles = inner.roles(const=len(consts), carry=carry)
        return Call(label, -1, kind, feeds, yields, carries, roles=roles, trips=None)

    return [
        part("cond", cond, "predicate", range(cond_consts), ()),
        part("body", body, "loop", range(cond_consts, first_carry), outer.yields),
    ]


def part_of_solve(outer: Outer, inner: Inner, name: str, const_counts: dict[str, int]) -> Call:
    """One of the functions of a `custom_linear_solve`, whose consts come in that order."""
    start = sum(list(const_counts.values())[: list(const_counts).index(name)])
    consts = range(start, start + const_counts[name])
    if name != "solve":
        return Call(name, -1, "aside", tuple((it, inner.consts + k) for k, it in enumerate(consts)))
    right_side = range(sum(const_counts.values()), outer.operands)
    return Call(name, -1, "call", inner.feeds([*consts, *right_side]), outer.yields)


def scatter(outer: Outer, inner: Inner) -> Call:
    return Call("update", -1, "combiner", inner.feeds((0, 2)), outer.yields)


def reduce(outer: Outer, inner: Inner) -> Call:
    arrays = range(outer.results)
    initial = tuple((len(arrays) + k, inner.consts + k) for k in arrays)
    return Call("combiner", -1, "combiner", inner.feeds([*arrays, *arrays]) + initial, outer.yields)


def run_state(outer: Outer, inner: Inner) -> Call:
    feeds = inner.feeds(range(outer.operands))
    results = tuple((binder, operand) for operand, binder in feeds)
    return Call("body", -1, "call", feeds, ref_results=results)


def operands_as_consts(outer: Outer, trips: int | None) -> Call:
    feeds = tuple((k, k) for k in range(outer.operands))
    return Call("body", -1, "call", feeds, outer.yields, trips=trips)


class Grid(NamedTuple):
    """Of a kernel. The operands begin with its dynamic bounds, and then its indices."""

    size: int | None
    bounds: int = 0
    indices: int = 0


def kernel(
    outer: Outer, inner: Inner, kind: CallKind, grid: Grid, aliases: Sequence[tuple[int, int]]
) -> Call:
    """It gets Refs for the operands, then for the results, then its scratch."""
    first, fed = inner.consts, outer.operands - grid.bounds
    feeds = [(grid.bounds + k, first + k) for k in range(fed)]
    feeds += [(grid.bounds + operand, first + fed + result) for operand, result in aliases]
    scratch = inner.inputs - fed - outer.results
    counts = {"index": grid.indices, "input": fed - grid.indices, "output": outer.results}
    return Call(
        "kernel",
        -1,
        kind,
        tuple(feeds),
        ref_results=tuple((first + fed + k, k) for k in range(outer.results)),
        roles=inner.roles(**counts, scratch=scratch),
        trips=grid.size,
    )
