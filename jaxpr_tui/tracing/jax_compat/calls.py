"""The bodies that an equation holds, and from its params the counts that wire them to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from jaxpr_tui.program import wiring
from jaxpr_tui.program.model import Call, CallKind
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.avals import describe_aval

Held = list[tuple[Any, Call]]  # Each jaxpr with its call, whose `body` is yet to be numbered.
UNFINISHED = "(unfinished)"


def held_bodies(equation: Any) -> Held:
    found: list[tuple[str, Any]] = []
    with suppress(Exception):  # A param that cannot be searched is shown as unknown, too.
        for name, value in jaxprs.params_of(equation).items():
            found += jaxprs.search(value, name)
    if not found:
        return []
    name = equation.primitive.name
    rule = _RULES.get("scatter" if name.startswith("scatter") else name)
    try:
        held = rule(equation) if rule else _plain_call(equation, found)
    except Exception:  # Any library's params and avals can be here.
        held = []  # If they are not laid out as we know them, the bodies show as unlinked.
    if not all(wiring.fits(call, _outer(equation), _inner(jaxpr)) for jaxpr, call in held):
        held = []
    linked = {id(jaxpr) for jaxpr, _ in held}
    kind: CallKind = "aside" if held else "unlinked"
    return held + [
        (jaxpr, Call(_label(equation, path, jaxpr), -1, kind))
        for path, jaxpr in found
        if id(jaxpr) not in linked
    ]


def _outer(equation: Any) -> wiring.Outer:
    return wiring.Outer(len(equation.invars), len(equation.outvars))


def _inner(jaxpr: Any) -> wiring.Inner:
    body = jaxprs.opened(jaxpr)
    return wiring.Inner(len(body.constvars), len(body.invars), len(body.outvars))


def _label(equation: Any, path: str, jaxpr: Any) -> str:
    if path not in wiring.PLAIN_PARAMS:
        return path
    name = equation.params.get("name")
    function = jaxprs.function_of(jaxprs.opened(jaxpr))
    if isinstance(name, str):
        return name
    return function[0] if function and function[0] != "<unknown>" else "body"


def _plain_call(equation: Any, found: list[tuple[str, Any]]) -> Held:
    (path, jaxpr), name = found[0], equation.primitive.name
    body = jaxprs.opened(jaxpr)
    if len(found) > 1 or name in (UNFINISHED, "call_hi_primitive_linearized"):
        return []
    pairs = list(
        zip([*equation.invars, *equation.outvars], [*body.invars, *body.outvars], strict=True)
    )
    if name not in wiring.KNOWN_CALLS and not all(_is_alike(a.aval, b.aval) for a, b in pairs):
        return []
    label, shards = _label(equation, path, jaxpr), _shards(equation)
    return [(jaxpr, wiring.plain(_outer(equation), _inner(jaxpr), label, shards))]


def _shards(equation: Any) -> int | None:
    name, params = equation.primitive.name, equation.params
    if name == "xla_pmap":
        return _static_product([params["global_axis_size"]])
    if name != "shard_map":
        return 1
    sizes = params["mesh"].shape
    axes = params.get("newly_manual_axes", params.get("manual_axes", sizes))
    # In some versions a shard_map inside another names the outer one's axes again.
    outer = getattr(jaxprs.context_of(equation).get("mesh"), "manual_axes", ())
    return _static_product(sizes[axis] for axis in axes if axis not in outer)


def _is_alike(outer: Any, inner: Any) -> bool:
    """A call may move a value to another memory or another device, and it is still that value."""
    left, right = describe_aval(outer), describe_aval(inner)
    if left.shape is None:
        return left == right
    return (left.dtype, left.shape, left.is_ref) == (right.dtype, right.shape, right.is_ref)


def _cond(equation: Any) -> Held:
    branches = equation.params["branches"]
    is_boolean = len(branches) == 2 and not equation.params.get("branches_platforms")
    return [
        (branch, wiring.branch(_outer(equation), _inner(branch), index, is_boolean))
        for index, branch in enumerate(branches)
    ]


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    if "num_carry" in params:
        return params["num_consts"], params["num_carry"]
    consts, carry, _ = map(len, params["ft_in"].unpack())
    return consts, carry


def _scan(equation: Any) -> Held:
    jaxpr, trips = equation.params["jaxpr"], _static_product([equation.params["length"]])
    consts, carry = scan_counts(equation.params)
    return [(jaxpr, wiring.scan(_outer(equation), _inner(jaxpr), consts, carry, trips))]


def _static_product(sizes: Iterable[Any]) -> int | None:
    sizes = list(sizes)
    return math.prod(map(int, sizes)) if all(hasattr(n, "bit_length") for n in sizes) else None


def _while(equation: Any) -> Held:
    params = equation.params
    cond, body = params["cond_jaxpr"], params["body_jaxpr"]
    consts = params["cond_nconsts"], params["body_nconsts"]
    calls = wiring.while_loop(_outer(equation), _inner(cond), _inner(body), *consts)
    return list(zip((cond, body), calls, strict=True))


def _linear_solve(equation: Any) -> Held:
    counts = equation.params["const_lengths"]._asdict()
    return [
        (jaxpr, wiring.part_of_solve(_outer(equation), _inner(jaxpr), name, counts))
        for name, jaxpr in equation.params["jaxprs"]._asdict().items()
        if jaxpr is not None
    ]


def _scatter(equation: Any) -> Held:
    jaxpr = equation.params["update_jaxpr"]
    return [(jaxpr, wiring.scatter(_outer(equation), _inner(jaxpr)))]


def _reduce(equation: Any) -> Held:
    jaxpr = equation.params["jaxpr"]
    return [(jaxpr, wiring.reduce(_outer(equation), _inner(jaxpr)))]


def _select_and_scatter(equation: Any) -> Held:
    names = ("select", "scatter")
    return [(equation.params[f"{name}_jaxpr"], Call(name, -1, "combiner")) for name in names]


def _run_state(equation: Any) -> Held:
    jaxpr = equation.params["jaxpr"]
    return [(jaxpr, wiring.run_state(_outer(equation), _inner(jaxpr)))]


def _operands_as_consts(equation: Any) -> Held:
    mesh = equation.params.get("mesh")
    cores = 1 if mesh is None else _static_product(mesh.shape.values())
    return [(equation.params["jaxpr"], wiring.operands_as_consts(_outer(equation), cores))]


def _kernels(equation: Any) -> Held:
    """Of `pl.kernel`."""
    params, held = equation.params, []
    aliases = list(dict(params["input_output_aliases"]).items())
    for kernel, mesh in zip(params["jaxprs"], params["meshes"], strict=True):
        grid = wiring.Grid(_static_product(mesh.shape.values()))
        call = wiring.kernel(_outer(equation), _inner(kernel), "call", grid, aliases)
        held.append((kernel, call))
    return held


def _pallas(equation: Any) -> Held:
    kernel, mapping = equation.params["jaxpr"], equation.params["grid_mapping"]
    bounds, indices = mapping.num_dynamic_grid_bounds, mapping.num_index_operands
    grid = wiring.Grid(_static_product(mapping.grid), bounds, indices)
    aliases = equation.params["input_output_aliases"]
    held = [(kernel, wiring.kernel(_outer(equation), _inner(kernel), "loop", grid, aliases))]
    for number, block in enumerate(mapping.block_mappings):
        jaxpr = block.index_map_jaxpr
        feeds = tuple((bounds + k, _inner(jaxpr).binders - indices + k) for k in range(indices))
        held.append((jaxpr, Call(f"index map {number}", -1, "aside", feeds)))
    return held


_RULES: dict[str, Callable[[Any], Held]] = {
    "cond": _cond,
    "scan": _scan,
    "while": _while,
    "custom_linear_solve": _linear_solve,
    "scatter": _scatter,
    "reduce": _reduce,
    "reduce_window": _reduce,
    "select_and_scatter": _select_and_scatter,
    "run_state": _run_state,
    "run_scoped": _operands_as_consts,
    "core_map": _operands_as_consts,
    "pallas_call": _pallas,
    "mpmd_map": _kernels,
}
