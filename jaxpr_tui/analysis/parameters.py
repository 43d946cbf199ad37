"""Which inputs and consts are a model's parameters: those that are differentiated."""

from __future__ import annotations

import math
import re

from jaxpr_tui.analysis import names
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.numbers import Value
from jaxpr_tui.program.model import Aval


def elements(aval: Aval) -> int | None:
    sizes = [size for size in aval.shape or () if isinstance(size, int)]
    return math.prod(sizes) if aval.shape is not None and len(sizes) == len(aval.shape) else None


def argument_of(path: str) -> str:
    return re.split(r"[.\[]", path)[0]


def differentiated(flat: Flat, also_in_bodies: bool = False) -> dict[Value, list[Value]]:
    """By input or const, the values that stand for it where its gradient is asked for.

    A value of the top level that comes from no single input stands for itself. With
    `also_in_bodies`, so do the carries of a training loop and the shards under a `pmap`.
    """
    found: dict[Value, list[Value]] = {}
    for site in flat.sites:
        for local in site.body.differentiated:
            value = flat.all_values[site.first_value + local]
            given = names.input_behind(flat, value)
            if given is not None or site is flat.top or (also_in_bodies and _is_state(flat, value)):
                found.setdefault(value if given is None else given, []).append(value)
    return dict(sorted(found.items()))


def _is_state(flat: Flat, value: Value) -> bool:
    """A library's own loop, such as a solver's, differentiates what it has to, and not weights."""
    value, maker = names.passed_in(flat, value), flat.definers[value]
    if maker >= 0:
        return flat.operation(maker).primitive == "squeeze" and not flat.stacks[maker]
    site = flat.site_of_value(value)
    frames = flat.provenance.frames(flat.stacks[site.holder]) if site.call else []
    return bool(frames) and flat.provenance.is_users(frames[0])


def parameters(flat: Flat) -> list[Value]:
    """Empty if nothing says which they are. A name would only be a guess."""
    asked = differentiated(flat)
    if not all(value in flat.top.binders for value in asked):
        return []  # Some come from no single input, so a count of the others would be too low.
    floats = [value for value in flat.top.inputs if "f" in (flat.aval(value).dtype or "")]
    arguments = {argument_of(flat.path(value)) for value in floats}
    # A vjp of the whole call takes the gradient of the data too.
    is_everything = len(arguments) > 1 and all(value in asked for value in floats)
    return [] if is_everything else list(asked)
