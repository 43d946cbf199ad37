"""How each primitive's operands and results relate to the bodies that it holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from jaxpr_tui.program.model import Call, CallKind
from jaxpr_tui.tracing.jax_compat import jaxprs
from jaxpr_tui.tracing.jax_compat.avals import describe_aval

Held = list[tuple[Any, Call]]  # Each jaxpr with its call, whose `body` is yet to be numbered.
Pairs = tuple[tuple[int, int], ...]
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
    if not all(_fits(equation, jaxpr, call) for jaxpr, call in held):
        held = []
    linked = {id(jaxpr) for jaxpr, _ in held}
    kind: CallKind = "aside" if held else "unlinked"
    return held + [
        (jaxpr, Call(_label(equation, path, jaxpr), -1, kind))
        for path, jaxpr in found
        if id(jaxpr) not in linked
    ]


def _fits(equation: Any, jaxpr: Any, call: Call) -> bool:
    body = jaxprs.opened(jaxpr)
    binders, operands, results = _binders(jaxpr), len(equation.invars), len(equation.outvars)
    return (
        all(operand < operands and binder < binders for operand, binder in call.feeds)
        and all(output < len(body.outvars) and result < results for output, result in call.yields)
        and all(binder < binders and result < results for binder, result in call.ref_results)
        and len(call.roles) in (0, binders)
    )


def _label(equation: Any, path: str, jaxpr: Any) -> str:
    if path not in ("jaxpr", "call_jaxpr", "call", "callee", "fwd_jaxpr", "traced"):
        return path
    name = equation.params.get("name")
    function = jaxprs.function_of(jaxprs.opened(jaxpr))
    if isinstance(name, str):
        return name
    return function[0] if function and function[0] != "<unknown>" else "body"


def _consts(jaxpr: Any) -> int:
    return len(jaxprs.opened(jaxpr).constvars)


def _binders(jaxpr: Any) -> int:
    return _consts(jaxpr) + len(jaxprs.opened(jaxpr).invars)


def _feeds(jaxpr: Any, operands: Iterable[int]) -> Pairs:
    return tuple(zip(operands, range(_consts(jaxpr), _binders(jaxpr)), strict=True))


def _yields(equation: Any) -> Pairs:
    return tuple((k, k) for k in range(len(equation.outvars)))


def _roles(jaxpr: Any, **counts: int) -> tuple[str, ...]:
    return ("",) * _consts(jaxpr) + tuple(role for role, n in counts.items() for _ in range(n))


def _plain_call(equation: Any, found: list[tuple[str, Any]]) -> Held:
    (path, jaxpr), name = found[0], equation.primitive.name
    body = jaxprs.opened(jaxpr)
    if len(found) > 1 or name in (UNFINISHED, "call_hi_primitive_linearized"):
        return []
    pairs = list(
        zip([*equation.invars, *equation.outvars], [*body.invars, *body.outvars], strict=True)
    )
    if name not in _KNOWN_CALLS and not all(_is_alike(a.aval, b.aval) for a, b in pairs):
        return []
    feeds = _feeds(jaxpr, range(len(equation.invars)))
    label, shards = _label(equation, path, jaxpr), _shards(equation)
    return [(jaxpr, Call(label, -1, "call", feeds, _yields(equation), shards=shards))]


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
    held = []
    for index, branch in enumerate(branches):
        label = f"branch {index} ({bool(index)})" if is_boolean else f"branch {index}"
        feeds = _feeds(branch, range(1, len(equation.invars)))
        held.append((branch, Call(label, -1, "branch", feeds, _yields(equation))))
    return held


def scan_counts(params: dict[str, Any]) -> tuple[int, int]:
    if "num_carry" in params:
        return params["num_consts"], params["num_carry"]
    consts, carry, _ = map(len, params["ft_in"].unpack())
    return consts, carry


def _scan(equation: Any) -> Held:
    jaxpr, length = equation.params["jaxpr"], equation.params["length"]
    (consts, carry), operands = scan_counts(equation.params), len(equation.invars)
    call = Call(
        "body",
        -1,
        "loop",
        _feeds(jaxpr, range(operands)),
        _yields(equation),
        carries=tuple((0, k, _consts(jaxpr) + consts + k) for k in range(carry)),
        roles=_roles(jaxpr, const=consts, carry=carry, xs=operands - consts - carry),
        trips=_static_product([length]),
    )
    return [(jaxpr, call)]


def _static_product(sizes: Iterable[Any]) -> int | None:
    sizes = list(sizes)
    return math.prod(map(int, sizes)) if all(hasattr(n, "bit_length") for n in sizes) else None


def _while(equation: Any) -> Held:
    params, carry = equation.params, len(equation.outvars)
    first_carry = params["cond_nconsts"] + params["body_nconsts"]

    def part(label: str, kind: CallKind, consts: range, yields: Pairs) -> tuple[Any, Call]:
        jaxpr = params[f"{label}_jaxpr"]
        feeds = _feeds(jaxpr, [*consts, *range(first_carry, first_carry + carry)])
        carries = tuple((1, k, _consts(jaxpr) + len(consts) + k) for k in range(carry))
        roles = _roles(jaxpr, const=len(consts), carry=carry)
        return jaxpr, Call(label, -1, kind, feeds, yields, carries, roles=roles, trips=None)

    return [
        part("cond", "predicate", range(params["cond_nconsts"]), ()),
        part("body", "loop", range(params["cond_nconsts"], first_carry), _yields(equation)),
    ]


def _linear_solve(equation: Any) -> Held:
    lengths, held, start = equation.params["const_lengths"], [], 0
    right_side = range(sum(lengths), len(equation.invars))
    for name, jaxpr in equation.params["jaxprs"]._asdict().items():
        consts = range(start, start + getattr(lengths, name))
        start = consts.stop
        if name == "solve":
            feeds = _feeds(jaxpr, [*consts, *right_side])
            held.append((jaxpr, Call(name, -1, "call", feeds, _yields(equation))))
        elif jaxpr is not None:
            feeds = tuple((operand, _consts(jaxpr) + k) for k, operand in enumerate(consts))
            held.append((jaxpr, Call(name, -1, "aside", feeds)))
    return held


def _scatter(equation: Any) -> Held:
    jaxpr = equation.params["update_jaxpr"]
    return [(jaxpr, Call("update", -1, "combiner", _feeds(jaxpr, (0, 2)), _yields(equation)))]


def _reduce(equation: Any) -> Held:
    jaxpr, arrays = equation.params["jaxpr"], range(len(equation.outvars))
    feeds = _feeds(jaxpr, [*arrays, *arrays])
    initial = tuple((len(arrays) + k, _consts(jaxpr) + k) for k in arrays)
    return [(jaxpr, Call("combiner", -1, "combiner", feeds + initial, _yields(equation)))]


def _select_and_scatter(equation: Any) -> Held:
    names = ("select", "scatter")
    return [(equation.params[f"{name}_jaxpr"], Call(name, -1, "combiner")) for name in names]


def _run_state(equation: Any) -> Held:
    jaxpr = equation.params["jaxpr"]
    feeds = _feeds(jaxpr, range(len(equation.invars)))
    results = tuple((binder, operand) for operand, binder in feeds)
    return [(jaxpr, Call("body", -1, "call", feeds, ref_results=results))]


def _operands_as_consts(equation: Any) -> Held:
    feeds = tuple((k, k) for k in range(len(equation.invars)))
    mesh = equation.params.get("mesh")
    cores = 1 if mesh is None else _static_product(mesh.shape.values())
    call = Call("body", -1, "call", feeds, _yields(equation), trips=cores)
    return [(equation.params["jaxpr"], call)]


def _kernels(equation: Any) -> Held:
    """Of `pl.kernel`. Each gets Refs for the operands, then for the results, then its scratch."""
    params, held = equation.params, []
    inputs, outputs = len(equation.invars), len(equation.outvars)
    aliases = dict(params["input_output_aliases"]).items()
    for kernel, mesh in zip(params["jaxprs"], params["meshes"], strict=True):
        first = _consts(kernel)
        feeds = [(k, first + k) for k in range(inputs)]
        feeds += [(operand, first + inputs + result) for operand, result in aliases]
        scratch = _binders(kernel) - first - inputs - outputs
        call = Call(
            "kernel",
            -1,
            "call",
            tuple(feeds),
            ref_results=tuple((first + inputs + k, k) for k in range(outputs)),
            roles=_roles(kernel, input=inputs, output=outputs, scratch=scratch),
            trips=_static_product(mesh.shape.values()),
        )
        held.append((kernel, call))
    return held


def _pallas(equation: Any) -> Held:
    kernel, mapping = equation.params["jaxpr"], equation.params["grid_mapping"]
    bounds, indices = mapping.num_dynamic_grid_bounds, mapping.num_index_operands
    first, fed, outputs = _consts(kernel), len(equation.invars) - bounds, len(equation.outvars)
    feeds = [(bounds + k, first + k) for k in range(fed)]
    feeds += [(bounds + i, first + fed + o) for i, o in equation.params["input_output_aliases"]]
    scratch = _binders(kernel) - first - fed - outputs
    call = Call(
        "kernel",
        -1,
        "loop",
        tuple(feeds),
        ref_results=tuple((first + fed + k, k) for k in range(outputs)),
        roles=_roles(kernel, index=indices, input=fed - indices, output=outputs, scratch=scratch),
        trips=_static_product(mapping.grid),
    )
    held = [(kernel, call)]
    for number, block in enumerate(mapping.block_mappings):
        jaxpr = block.index_map_jaxpr
        index_feeds = tuple((bounds + k, _binders(jaxpr) - indices + k) for k in range(indices))
        held.append((jaxpr, Call(f"index map {number}", -1, "aside", index_feeds)))
    return held


# These link by position even where the avals inside differ, as a shard's do.
_KNOWN_CALLS = {
    *("jit", "pjit", "remat2", "closed_call", "eval_jaxpr", "custom_jvp_call", "custom_vjp_call"),
    *("remat_opt", "custom_vmap_call", "linear_call", "composite", "compute_on"),
    *("shard_map", "xla_pmap"),
}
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
