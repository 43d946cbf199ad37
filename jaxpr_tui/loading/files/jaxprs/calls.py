"""The counts that wire the bodies of a printed equation to it, from its params and its types."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from jaxpr_tui.loading.files.jaxprs import words
from jaxpr_tui.program import wiring
from jaxpr_tui.program.model import Aval, Call

_MESH_AXIS = re.compile(r"'([^']*)'[:,] (\d{1,9})")
_GRID = re.compile(r"grid=(\([^()]*\))")
_LARGEST = 1 << 128


class HeldBody(NamedTuple):
    key: str
    inner: wiring.Inner
    inputs: Sequence[Aval]
    outputs: Sequence[Aval]


class Holder(NamedTuple):
    primitive: str
    texts: dict[str, str]
    operands: Sequence[Aval]
    results: Sequence[Aval]
    held: Sequence[HeldBody]

    @property
    def outer(self) -> wiring.Outer:
        return wiring.Outer(len(self.operands), len(self.results))

    @property
    def only(self) -> HeldBody:
        (body,) = self.held
        return body

    def value(self, key: str) -> Any:
        return words.value_of(self.texts.get(key, "None"))

    def count(self, key: str) -> int:
        if not 0 <= (number := int(self.texts[key])) <= len(self.operands):
            raise ValueError("it is no count of operands")
        return number

    def label(self, body: HeldBody) -> str:
        return self.texts.get("name", "body") if body.key in wiring.PLAIN_PARAMS else body.key


def unlinked(holder: Holder) -> list[Call]:
    return [Call(holder.label(body), -1, "unlinked") for body in holder.held]


def calls_of(holder: Holder) -> list[Call]:
    """One for each body. A while loop has its predicate first."""
    name = holder.primitive
    rule = _RULES.get("scatter" if name.startswith("scatter") else name, _plain)
    try:
        calls = rule(holder)
        pairs = list(zip(calls, holder.held, strict=True))
    except (AttributeError, LookupError, TypeError, ValueError):  # Its params are not as we know.
        return unlinked(holder)
    does_fit = all(wiring.fits(call, holder.outer, body.inner) for call, body in pairs)
    return calls if does_fit else unlinked(holder)


def _plain(holder: Holder) -> list[Call]:
    body, name = holder.only, holder.primitive
    pairs = list(
        zip([*holder.operands, *holder.results], [*body.inputs, *body.outputs], strict=True)
    )
    is_known = name in wiring.KNOWN_CALLS or name in _OLDER_CALLS
    if not is_known and not all(_is_alike(outer, inner) for outer, inner in pairs):
        return unlinked(holder)
    return [wiring.plain(holder.outer, body.inner, holder.label(body), _shards(holder))]


def _is_alike(outer: Aval, inner: Aval) -> bool:
    if words.SCALAR in (outer.text, inner.text):
        return outer.shape == inner.shape
    return outer == inner if outer.shape is None else outer[2:4] == inner[2:4]


def _shards(holder: Holder) -> int | None:
    if holder.primitive == "xla_pmap":
        return _product([holder.value("global_axis_size") or holder.value("axis_size")])
    if holder.primitive != "shard_map":
        return 1
    sizes = {name: int(size) for name, size in _MESH_AXIS.findall(holder.texts.get("mesh", ""))}
    manual = holder.value("newly_manual_axes") or holder.value("manual_axes")
    axes = manual or sizes.keys() - set(holder.value("auto") or ())
    return _product([sizes.get(axis) for axis in axes]) if sizes else None


def _product(sizes: Sequence[Any]) -> int | None:
    is_static = all(isinstance(size, int) and size >= 0 for size in sizes)
    return math.prod(sizes) if is_static and math.prod(sizes) < _LARGEST else None


def _cond(holder: Holder) -> list[Call]:
    is_boolean = len(holder.held) == 2 and not holder.value("branches_platforms")
    if not holder.operands:
        return unlinked(holder)
    return [
        wiring.branch(holder.outer, body.inner, index, is_boolean)
        for index, body in enumerate(holder.held)
    ]


def _scan(holder: Holder) -> list[Call]:
    """What is scanned over has one more axis outside the body than inside it."""
    body = holder.only
    if "num_carry" in holder.texts:
        consts, carry = holder.count("num_consts"), holder.count("num_carry")
    else:
        carry = _leading_alike(holder.results, body.outputs)
        consts = _leading_alike(holder.operands, body.inputs) - carry
    if consts < 0 or consts + carry > body.inner.inputs or carry > body.inner.outputs:
        return unlinked(holder)
    trips = _product([holder.value("length")])
    return [wiring.scan(holder.outer, body.inner, consts, carry, trips)]


def _leading_alike(outer: Sequence[Aval], inner: Sequence[Aval]) -> int:
    pairs = zip(outer, inner, strict=True)
    return len(list(takewhile(lambda pair: _is_alike(*pair), pairs)))


def _while(holder: Holder) -> list[Call]:
    cond, body = holder.held
    if cond.inner.outputs != 1:
        return unlinked(holder)
    consts = holder.count("cond_nconsts"), holder.count("body_nconsts")
    return wiring.while_loop(holder.outer, cond.inner, body.inner, *consts)


def _linear_solve(holder: Holder) -> list[Call]:
    counts = holder.value("const_lengths").fields()
    if not all(0 <= count <= len(holder.operands) for count in counts.values()):
        return unlinked(holder)
    return [wiring.part_of_solve(holder.outer, it.inner, it.key, counts) for it in holder.held]


def _select_and_scatter(holder: Holder) -> list[Call]:
    return [Call(body.key.removesuffix("_jaxpr"), -1, "combiner") for body in holder.held]


def _pallas(holder: Holder) -> list[Call]:
    """The text does not tell the operands that are indices from the others."""
    found = _GRID.search(holder.texts.get("grid_mapping", ""))
    sizes = words.value_of(found[1]) if found else (None,)
    bounds = sum("dynamic" in str(size).lower() for size in sizes)
    grid, aliases = wiring.Grid(_product(sizes), bounds), holder.value("input_output_aliases")
    return [wiring.kernel(holder.outer, holder.only.inner, "loop", grid, aliases or ())]


_OLDER_CALLS = {"xla_call", "core_call", "checkpoint", "custom_vjp_call_jaxpr", "named_call"}
_RULES: dict[str, Callable[[Holder], list[Call]]] = {
    "cond": _cond,
    "scan": _scan,
    "while": _while,
    "custom_linear_solve": _linear_solve,
    "scatter": lambda it: [wiring.scatter(it.outer, it.only.inner)],
    "reduce": lambda it: [wiring.reduce(it.outer, it.only.inner)],
    "reduce_window": lambda it: [wiring.reduce(it.outer, it.only.inner)],
    "select_and_scatter": _select_and_scatter,
    "run_state": lambda it: [wiring.run_state(it.outer, it.only.inner)],
    "run_scoped": lambda it: [wiring.operands_as_consts(it.outer, 1)],
    "core_map": lambda it: [wiring.operands_as_consts(it.outer, None)],
    "pallas_call": _pallas,
}
