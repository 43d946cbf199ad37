"""Filling in, for a program that an earlier release saved, what is now recorded as data."""

from __future__ import annotations

import math
import re
from functools import cache

from jaxpr_tui.program import primitives, sharding_syntax
from jaxpr_tui.program.model import Aval, Body, Coverage, Operation, Program, Recording
from jaxpr_tui.program.source_text import digest

# The notices in which release 0.1 said that it had not caught something.
_MISSED = re.compile(r"and the script goes on\.")


def with_coverage(recording: Recording) -> Recording:
    """For a file of release 0.1, which told what it had missed only in notices."""
    missed = (notice.partition("\n")[0] for notice in recording.notices if _MISSED.search(notice))
    return recording._replace(coverage=Coverage(tuple(missed)))


def upgraded(program: Program) -> Program:
    program = _with_placements(program)
    program = program._replace(bodies=tuple(map(_with_digests, program.bodies)))
    if program.python_version or program.read_from:
        return program
    # Release 0.1 recorded neither memory spaces, nor shards, nor which arithmetic is uncounted.
    return program._replace(
        avals=tuple(map(_aval, program.avals)),
        operations=tuple(map(_operation, program.operations)),
    )


def _with_placements(program: Program) -> Program:
    parse = cache(sharding_syntax.parse)  # Thousands of inputs share a few shardings.
    avals = tuple(
        aval._replace(placement=aval.placement or parse(aval.sharding), sharding="")
        for aval in program.avals
    )
    placements = program.input_placements or tuple(
        parse(note.removeprefix("donated").removeprefix(" · ")) for note in program.input_notes
    )
    placements = placements if any(placements) else ()
    return program._replace(avals=avals, input_placements=placements, input_notes=())


def _with_digests(body: Body) -> Body:
    if body.const_digests:
        return body
    texts = body.const_contents or (None,) * len(body.const_previews)
    digests = (None if text is None else digest(text) for text in texts)
    return body._replace(const_digests=tuple(digests))


def _aval(aval: Aval) -> Aval:
    aval = aval._replace(on_host="<host>" in aval.text)
    if aval.nbytes is None or aval.shape is None:
        return aval
    elements = math.prod(size for size in aval.shape if isinstance(size, int))
    packed = primitives.packed_bytes(aval.dtype or "", elements)
    return aval if packed is None else aval._replace(nbytes=packed)


def _operation(operation: Operation) -> Operation:
    name, params = operation.primitive, {param.name: param.text for param in operation.params}
    if name in ("shard_map", "xla_pmap"):
        shards = _shards(params)
        return operation._replace(calls=tuple(c._replace(shards=shards) for c in operation.calls))
    has_holes = set(re.findall(r"\d+", params.get("lhs_dilation", ""))) - {"1"}
    is_other_product = primitives.sounds_like_product(name) and not operation.contraction
    if has_holes or is_other_product or primitives.is_uncounted(name):
        return operation._replace(contraction=None, arithmetic="uncounted")
    return operation


def _shards(params: dict[str, str]) -> int | None:
    if size := re.fullmatch(r"[0-9]{1,9}", params.get("global_axis_size", "")):
        return int(size[0])
    sizes = dict(re.findall(r"'([^']*)': ([0-9]{1,9})", params.get("mesh", "")))
    manual = params.get("newly_manual_axes") or params.get("manual_axes", "")
    axes = manual.strip("{}").split(", ")
    return math.prod(int(sizes[axis]) for axis in axes) if set(axes) <= sizes.keys() else None
