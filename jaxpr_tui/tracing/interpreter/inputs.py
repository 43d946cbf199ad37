"""The arrays that a program is run on: the real ones where they exist, and else made-up ones."""

from __future__ import annotations

import math
import zlib
from collections import Counter
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Program
from jaxpr_tui.protocol.messages import RunOptions
from jaxpr_tui.tracing.interpreter.runnable import Runnable
from jaxpr_tui.tracing.jax_compat import arrays, evaluation, jaxprs, whole_arrays
from jaxpr_tui.tracing.jax_compat.avals import aval_text, is_key
from jaxpr_tui.tracing.kept.copies import HostCopy
from jaxpr_tui.tracing.kept.keeping import FreedArray
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace
from jaxpr_tui.tracing.kept.recipes import Recipe, is_bare_type
from jaxpr_tui.tracing.user_code.failures import brief


class Shard(NamedTuple):
    """The part of an input that one of this process's devices holds."""

    device: Any
    size: int
    is_there: bool  # Whether it takes its memory already.


class Inputs:
    """Nothing is allocated until `arrays` is called, and each call gives the same.

    Data is made up for a bare type alone, unless the options have a seed.
    """

    def __init__(self, kept: KeptTrace, options: RunOptions) -> None:
        top, trace = kept.bodies()[-1], kept.trace
        self._seed, self._avals = options.seed or 0, [it.aval for it in jaxprs.binders(top)]
        self._allows_effects, self._paths = options.allows_effects, _paths_of(kept.program)
        self._first_input = len(kept.program.bodies[-1].const_previews)
        self._given = _given(kept, may_make_up=options.seed is not None)
        self.call = kept.call if kept.call and not kept.call.why_lost else None
        # By recipes that have effects.
        self._computed_once: dict[int, list[Any]] = kept.memory.setdefault(
            f"arguments of seed {self._seed}", {}
        )
        columns = (_last(side, len(self._avals)) for side in (trace.in_shardings, trace.placements))
        self._places = [
            _concrete(asked or found or _sharding_of(aval))
            for aval, asked, found in zip(self._avals, *columns, strict=True)
        ]
        meshes = (place.mesh for place in self._places if hasattr(place, "mesh"))
        self.mesh = trace.mesh
        if self.mesh is None or self.mesh.empty:  # Explicit axes work only under their mesh.
            self.mesh = next((mesh for mesh in meshes if mesh.explicit_axes), None)

    @property
    def made_up(self) -> int:
        return sum(map(_is_made_up, self._given))

    def is_made_up(self, position: int) -> bool:
        return _is_made_up(self._given[position])

    def replace(self, position: int, array: Any) -> None:
        self._given[position] = array

    def existing_bytes(self, program: Program) -> int:
        """Of those that take their memory already."""
        avals = (program.avals[aval] for aval in program.bodies[-1].avals)
        pairs = zip(self._given, avals, strict=False)
        return sum(aval.nbytes or 0 for given, aval in pairs if arrays.is_on_device(given))

    def _sizes(self) -> list[int]:
        held = map(arrays.held_aval, self._avals)
        return [it.size * it.dtype.itemsize if hasattr(it, "dtype") else 0 for it in held]

    def _parts(self, position: int) -> int:
        place, shape = self._places[position], getattr(self._avals[position], "shape", ())
        if place is None or not math.prod(shape):
            return 1
        return int(math.prod(shape) // math.prod(place.shard_shape(shape)))

    def most_parts(self) -> int:
        """Into how many any of them is split."""
        return max(map(self._parts, range(len(self._avals))), default=1)

    def shards(self) -> list[Shard]:
        found = []
        for position, size in enumerate(self._sizes()):
            place, is_there = self._places[position], arrays.is_on_device(self._given[position])
            if place is None or not (place.memory_kind or "").endswith("_host"):
                devices = place.addressable_devices if place else jax.local_devices()[:1]
                found += [Shard(it, size // self._parts(position), is_there) for it in devices]
        return found

    def bytes_through_the_host(self) -> int:
        """An input that is made up or was shelved lies there whole, before it is placed."""
        pairs = zip(self._given, self._sizes(), strict=True)
        return max((size for given, size in pairs if not arrays.is_array(given)), default=0)

    def take_from(self, other: Inputs) -> None:
        """Use the other's array for each input that has the same path and type there."""
        theirs = dict(
            zip(other._paths, zip(other._avals, other.arrays(), strict=True), strict=True)
        )
        for position in range(self._first_input, len(self._given)):
            aval, array = theirs.get(self._paths[position], (None, None))
            if aval is not None and aval_text(aval) == aval_text(self._avals[position]):
                self.replace(position, array)

    def _seed_for(self, position: int) -> list[int]:
        """By its path, so that an input gets the same data wherever it stands."""
        return [self._seed, zlib.crc32(self._paths[position].encode(errors="replace"))]

    def arrays(self) -> list[Any]:
        computed = dict(self._computed_once)
        return [self._array(position, computed) for position in range(len(self._given))]

    def _array(self, position: int, computed: dict[int, list[Any]]) -> Any:
        given, aval, place = self._given[position], self._avals[position], self._places[position]
        if isinstance(given, FreedArray):
            given = given.data()
        elif isinstance(given, HostCopy):
            given = given.load()
        elif isinstance(given, Recipe):
            if id(given.jaxpr) not in computed:
                computed[id(given.jaxpr)] = self._follow(given, position)
            given = computed[id(given.jaxpr)][given.position]
        elif _is_made_up(given):
            given = made_up(aval, self._seed_for(position))
        if type(aval) is not jax.core.ShapedArray or aval.dtype == jax.dtypes.float0:
            return given
        if arrays.is_in_host_memory(given):
            # On a CPU, what a jit has put there has a layout that only another jit can read.
            place, given = given.sharding, whole_arrays.fetched(given)
        if not isinstance(given, jax.Array):
            given = np.asarray(given, aval.dtype)
        elif place is None:
            return given
        return whole_arrays.placed(given, place)

    def _follow(self, recipe: Recipe, position: int) -> list[Any]:
        types = [
            jax.device_put(made_up(aval, [*self._seed_for(position), number]), _sharding_of(given))
            for number, (aval, given) in enumerate(
                zip(recipe.jaxpr.in_avals, recipe.types, strict=True)
            )
        ]
        runnable = Runnable(recipe.jaxpr, self._allows_effects, is_bounded=bool(types))
        try:
            with jaxprs.under_mesh(recipe.mesh):
                results = evaluation.evaluate(runnable.body(recipe.jaxpr), types)
                jax.block_until_ready(results)
        except Exception as error:  # It is the user's expression that runs.
            raise user_error(f"Computing the arguments failed: {brief(error)}") from None
        runnable.check()
        if runnable.has_real_effects:
            self._computed_once[id(recipe.jaxpr)] = results
        return results


def _paths_of(program: Program) -> list[str]:
    """For each binder of the top level. One without a path of its own is counted off."""
    top, paths = program.bodies[-1], []
    seen: Counter[str] = Counter()
    for path in (*["const"] * len(top.const_previews), *top.input_names):
        paths.append(f"{path}#{seen[path]}")
        seen[path] += 1
    return paths


def _given(kept: KeptTrace, may_make_up: bool) -> list[Any]:
    """For each binder of the top level: its data, the way to that, or its bare type."""
    top, call = kept.bodies()[-1], kept.call
    inputs = len(kept.program.bodies[-1].input_names)
    consts = list(jaxprs.consts_of(top))
    if call and not call.why_lost:
        given = [*consts, *call.given[len(consts) :]]
        given = [old if new is None else new for old, new in zip(given, call.given, strict=True)]
    else:
        given = [
            *_or_unknown([*consts, *kept.captured], len(jaxprs.binders(top)) - inputs),
            *_or_unknown(list(kept.arguments), inputs),
        ]
    if call and call.why_lost and not may_make_up:
        raise user_error(
            call.why_lost, "Start with --values or --stop-at NAME, or make some up with --seed 0."
        )
    if any(map(_was_deleted, given)) and not may_make_up:
        raise user_error(
            "An array that it was traced on has been donated or deleted since.",
            "Ask before the call that donates it, or trace on a copy.",
        )
    return given


def _was_deleted(given: Any) -> bool:
    return arrays.is_on_device(given) and bool(given.is_deleted())


def _or_unknown(leaves: list[Any], count: int) -> list[Any]:
    return list(map(evaluation.concrete, leaves)) if len(leaves) == count else [None] * count


def _last(items: tuple[Any, ...], count: int) -> list[Any]:
    return [*[None] * count, *items][len(items) :]


def _is_made_up(given: Any) -> bool:
    return is_bare_type(given) or _was_deleted(given)


def _sharding_of(aval: Any) -> Any:
    sharding: Any = getattr(aval, "sharding", None)
    is_named = isinstance(sharding, jax.sharding.NamedSharding)
    return _concrete(sharding) if is_named and not sharding.mesh.empty else None


def _concrete(sharding: Any) -> Any:
    """A mesh that names no devices gets this machine's."""
    mesh = getattr(sharding, "mesh", None)
    if not isinstance(mesh, jax.sharding.AbstractMesh):
        return sharding
    if mesh.size > jax.device_count():
        raise user_error(
            f"Its mesh needs {mesh.size} devices, and JAX has {jax.device_count()}.",
            f"Fake them with --devices {mesh.size}.",
        )
    devices = np.array(jax.devices()[: mesh.size]).reshape(mesh.axis_sizes)
    real = jax.sharding.Mesh(devices, mesh.axis_names, axis_types=mesh.axis_types)
    return jax.sharding.NamedSharding(real, sharding.spec, memory_kind=sharding.memory_kind)


def made_up(aval: Any, seed: list[int]) -> Any:
    """Data that is unlikely to make a NaN of its own: small, positive, and valid as an index."""
    held, generator = arrays.held_aval(aval), np.random.default_rng(seed)
    if not isinstance(held, jax.core.ShapedArray):
        raise user_error(f"No data can be made up for a {aval_text(aval)}.", "Give a real one.")
    shape, dtype = held.shape, held.dtype
    if dtype == jax.dtypes.float0:
        return np.zeros(shape, dtype)
    if is_key(held):
        return jax.random.split(
            jax.random.key(generator.integers(1 << 31), impl=evaluation.key_kind(dtype)), shape
        )
    if not jax.numpy.issubdtype(dtype, np.inexact):
        return generator.integers(2, size=shape, dtype=np.int8).astype(dtype)
    numbers = generator.random(math.prod(shape), np.float32).reshape(shape)
    # A product with a matrix then keeps its size, however many layers there are.
    scale = 1 / max(shape[-2], 1) if len(shape) > 1 else 1
    numbers *= 0.9 * scale
    numbers += 0.1 * scale
    return numbers.astype(dtype, copy=False)
