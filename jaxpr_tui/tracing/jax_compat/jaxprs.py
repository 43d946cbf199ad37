"""Reading jaxprs and their parts alike in every version."""

from __future__ import annotations

import dataclasses
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import jax
from jax.extend import core

from jaxpr_tui.tracing.jax_compat import hooks, private_names

ClosedJaxpr: Any = getattr(core, "ClosedJaxpr", core.Jaxpr)
_ATOMS = {int, float, bool, str, type(None)}
_SEARCH_DEPTH = 8
_FRAMES_PER_LEVEL = 40
_USUAL_LIMIT = 1000
_NO_PATHS = "inputs and outputs may have no names"
_SETTINGS = {
    "compute_on_context_manager": "compute_type",
    "abstract_mesh_context_manager": "mesh",
    "cur_abstract_mesh": "mesh",
}


def room_to_recurse(levels: int) -> AbstractContextManager[None]:
    """JAX's passes recurse, and cached bodies can nest deeper than any one trace ever went."""
    return more_frames(_FRAMES_PER_LEVEL * levels)


@contextmanager
def more_frames(frames: int) -> Iterator[None]:
    """It takes back only what it has added, since those of two threads may overlap."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(before + frames)
    try:
        yield
    finally:
        sys.setrecursionlimit(max(sys.getrecursionlimit() - frames, min(before, _USUAL_LIMIT)))


def is_jaxpr(value: Any) -> bool:
    return issubclass(type(value), (core.Jaxpr, ClosedJaxpr))


def opened(jaxpr: Any) -> Any:
    """From 0.12 on, closed and open jaxprs are one class."""
    return getattr(jaxpr, "jaxpr", jaxpr)


def consts_of(jaxpr: Any) -> Sequence[Any]:
    consts: Sequence[Any] = getattr(jaxpr, "consts", ())
    return consts


def binders(jaxpr: Any) -> list[Any]:
    return [*opened(jaxpr).constvars, *opened(jaxpr).invars]


def rebuilt(jaxpr: Any, equations: list[Any], consts: list[Any], **fields: Any) -> Any:
    if opened(jaxpr) is not jaxpr:
        return ClosedJaxpr(opened(jaxpr).replace(eqns=equations, **fields), consts)
    if consts:
        fields["consts"] = consts
    return jaxpr.replace(eqns=equations, **fields)


def rebuild_all(
    bodies: Sequence[Any], change_equation: Callable[..., Any], change_const: Callable[[Any], Any]
) -> list[Any]:
    """A copy of each body, callees first, in which every equation holds the copies.

    `change_equation` gets an equation, its body's position and its own.
    """
    equations_of: dict[int, list[Any]] = {}
    copies: dict[int, Any] = {}

    def swap(jaxpr: Any) -> Any:
        equations = equations_of.get(id(opened(jaxpr)))
        if equations is not None and id(jaxpr) not in copies:
            consts = list(map(change_const, consts_of(jaxpr)))
            copies[id(jaxpr)] = rebuilt(jaxpr, equations, consts)
        return copies.get(id(jaxpr), jaxpr)

    for number, body in enumerate(bodies):
        equations = []
        for index, equation in enumerate(opened(body).eqns):
            params = {name: map_bodies(value, swap) for name, value in equation.params.items()}
            if any(params[name] is not value for name, value in equation.params.items()):
                equation = equation.replace(params=params)
            equations.append(change_equation(equation, number, index))
        equations_of.setdefault(id(opened(body)), equations)
    return list(map(swap, bodies))


def with_scope(equation: Any, name: str) -> Any:
    info = equation.source_info
    return equation.replace(source_info=info.replace(name_stack=info.name_stack.extend(name)))


def input_names(jaxpr: Any) -> tuple[str, ...]:
    return _debug_names(jaxpr, "arg_names", len(opened(jaxpr).invars))


def output_names(jaxpr: Any) -> tuple[str, ...]:
    return _debug_names(jaxpr, "result_paths", len(opened(jaxpr).outvars))


def with_output_names(jaxpr: Any, names: tuple[str, ...]) -> Any:
    inner = opened(jaxpr)
    info = inner.debug_info._replace(result_paths=names)
    return rebuilt(jaxpr, list(inner.eqns), list(consts_of(jaxpr)), debug_info=info)


def _debug_names(jaxpr: Any, field: str, count: int) -> tuple[str, ...]:
    info = hooks.read(opened(jaxpr), ("debug_info",), _NO_PATHS)
    names = None if info is None else hooks.read(info, (field,), _NO_PATHS)
    # After differentiation, 0.6 can leave names that belong to another list of inputs.
    if not isinstance(names, tuple) or len(names) != count:
        return ("",) * count
    return tuple(name or "" for name in names)


def function_of(holder: Any) -> tuple[str, str] | None:
    """The name and `file:line` of the function behind a jaxpr or a wrapped rule, if recorded."""
    recorded = getattr(getattr(holder, "debug_info", None), "func_src_info", None)
    if not isinstance(recorded, str):
        return None
    name, _, place = recorded.partition(" at ")
    return name, place


def high_level(equation: Any) -> Any:
    """The object that says what a hijax equation really is, or None."""
    if not equation.primitive.name.startswith("call_hi_primitive"):
        return None
    primitive = equation.params.get("_prim", equation.params.get("prim"))
    if primitive is None:
        hooks.lose("a hijax equation does not name its class", "its params have no _prim")
    return primitive


def params_of(equation: Any) -> dict[str, Any]:
    params: dict[str, Any] = equation.params
    if (primitive := high_level(equation)) is None:
        return params
    rest = {name: value for name, value in params.items() if value is not primitive}
    return {"class": type(primitive).__name__, **rest, **getattr(primitive, "params", {})}


def search(value: Any, path: str, depth: int = _SEARCH_DEPTH) -> Iterator[tuple[str, Any]]:
    """The jaxprs in a param. JAX's own search misses those in Pallas, hijax and libraries."""
    if is_jaxpr(value):
        yield path, value
    elif isinstance(value, jax.stages.Traced):
        yield path, value.jaxpr
    elif depth:
        for step, part in _parts(value):
            if type(part) not in _ATOMS:
                yield from search(part, path + step, depth - 1)


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, (tuple, list)):
        if hasattr(value, "_fields"):
            return [(f".{name}", part) for name, part in zip(value._fields, value, strict=True)]
        return [(f"[{i}]", part) for i, part in enumerate(value) if type(part) not in _ATOMS]
    if isinstance(value, dict):
        keys = [repr(key) if type(key) in _ATOMS else type(key).__name__ for key in value]
        return [(f"[{key}]", part) for key, part in zip(keys, value.values(), strict=True)]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(f".{f.name}", getattr(value, f.name, None)) for f in dataclasses.fields(value)]
    return []


def bodies_of(equation: Any) -> list[Any]:
    """All that it holds, wherever in its params."""
    return [body for _, body in search(tuple(params_of(equation).values()), "")]


def all_equations(jaxpr: Any) -> Iterator[Any]:
    """Of this body and all below it, a shared body once."""
    pending, seen = [opened(jaxpr)], {id(opened(jaxpr))}
    while pending:
        for equation in pending.pop().eqns:
            yield equation
            for inner in map(opened, bodies_of(equation)):
                if id(inner) not in seen:
                    seen.add(id(inner))
                    pending.append(inner)


def map_bodies(value: Any, change: Callable[[Any], Any]) -> Any:
    """A param with the jaxprs that it holds directly, or in a tuple, changed."""
    if is_jaxpr(value):
        return change(value)
    if isinstance(value, tuple) and any(map(is_jaxpr, value)):
        parts = [map_bodies(part, change) for part in value]
        return type(value)(*parts) if hasattr(value, "_fields") else tuple(parts)
    return value


def replaceable_bodies(equation: Any) -> list[Any]:
    """Those that `map_bodies` reaches, unlike one inside a library's object."""
    values = equation.params.values()
    parts = (part for it in values for part in (it if isinstance(it, tuple) else (it,)))
    return list(filter(is_jaxpr, parts))


def effects_of(equation: Any) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Each effect's text, and the operands that are written."""
    texts, writes = set(), set()
    for effect in equation.effects:
        kind = type(effect).__name__.removesuffix("Effect")
        # A Ref's effect holds an operand's position until 0.8, and later its variable.
        target = getattr(effect, "input_index", getattr(effect, "input", None))
        if target is None:
            text = str(effect)
            texts.add(kind if re.search(" at 0x", text) else text)
            continue
        operands = [
            position
            for position, operand in enumerate(equation.invars)
            if operand is target or (isinstance(target, int) and position == target)
        ]
        texts.add(f"{kind} operand {operands[0]}" if operands else kind)
        if type(effect).__name__ != private_names.READ_EFFECT:
            writes.update(operands)
    return tuple(sorted(texts)), tuple(sorted(writes))


def written_binders(jaxpr: Any) -> list[int]:
    """The positions, among its consts and inputs, of the Refs that it may write."""
    positions = {binder: position for position, binder in enumerate(binders(jaxpr))}
    written = set()
    for effect in opened(jaxpr).effects:
        target = getattr(effect, "input_index", getattr(effect, "input", None))
        if target is not None and type(effect).__name__ != private_names.READ_EFFECT:
            written.add(target if isinstance(target, int) else positions[target])
    return sorted(written)


def context_key(equation: Any) -> tuple[int, ...]:
    """Equal for equations whose contexts hold the same objects, while those are alive."""
    return tuple(map(id, _filled_slots(equation.ctx).values()))


def _filled_slots(context: Any) -> dict[str, Any]:
    """JAX 0.10 and 0.11 declare a slot that they never fill."""
    names = (name for name in context.__slots__ if name[0] != "_")
    return {name: getattr(context, name) for name in names if hasattr(context, name)}


def context_of(equation: Any) -> dict[str, Any]:
    """The settings under which JAX will lower it, by names that are the same in every version."""
    settings = _filled_slots(equation.ctx)
    if "configs" in settings:
        names = sys.modules[private_names.CONFIG].jaxpr_eqn_ctx_names()
        settings.update(zip(names, settings.pop("configs"), strict=True))
    return {
        _SETTINGS.get(name, name.removeprefix("jax_")): value for name, value in settings.items()
    }


def scope_parts(name_stack: Any) -> tuple[tuple[str, ...], bool, bool]:
    """The named scopes, and whether a transposition lies among them, and a jvp."""
    stack = hooks.read(name_stack, ("stack",), "there are no named scopes", ())
    parts = [(type(part).__name__, str(part.name)) for part in stack]
    names = tuple(name for kind, name in parts if kind == private_names.SCOPE)
    transforms = [name for kind, name in parts if kind == private_names.SCOPE_TRANSFORM]
    return names, "transpose" in transforms, "jvp" in transforms


def lowered_per_shard(run: Any, args: Sequence[Any], axes: Sequence[tuple[Any, int]]) -> Any:
    """A collective lowers only under a mesh that has its axis, for which no devices are needed."""
    names, sizes = zip(*axes, strict=True)
    whole = jax.sharding.PartitionSpec()
    types = (jax.sharding.AxisType.Auto,) * len(names)
    mesh = jax.sharding.AbstractMesh(sizes, names, axis_types=types)
    mapped = jax.shard_map(run, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
    traced = jax.jit(mapped, keep_unused=True).trace(*args)
    return traced.lower(lowering_platforms=(jax.default_backend(),))


def mesh_in_force() -> Any:
    """The one that this thread has set, or None. JAX's public function refuses inside a trace."""
    find = hooks.find("mesh")
    return find() if find else None


def under_mesh(mesh: Any) -> AbstractContextManager[Any]:
    if mesh is None or mesh.empty:
        return nullcontext()
    enter: Any = getattr(jax.sharding, "use_mesh", None) or jax.set_mesh
    context: AbstractContextManager[Any] = enter(mesh)
    return context
