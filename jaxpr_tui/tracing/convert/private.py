"""Which of the strings that lie near a program have got into it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import combinations

from jaxpr_tui.program import chosen_names
from jaxpr_tui.program.model import Program
from jaxpr_tui.tracing.python import private_strings


def strings_of(program: Program, nearby: tuple[str, ...]) -> tuple[str, ...]:
    """Keys of inputs, axes and sizes are parts of the program, whoever else holds the same."""
    everywhere, chosen = chosen_names.everywhere(program), chosen_names.freely_chosen(program)

    def found(strings: tuple[str, ...]) -> set[str]:
        exact = private_strings.occurring(strings, everywhere)
        return {*exact, *private_strings.echoes(strings, chosen)}

    paths = "\n".join(program.bodies[-1].input_names)
    keys = set(re.findall(r"\['([\w/]+)'\]", paths))
    parts = {part for key in keys for part in _levels(key)}
    parts.update(filter(str.islower, chosen_names.mesh_axes(program)))

    def foreign(strings: Iterable[str]) -> tuple[str, ...]:
        return tuple(it for it in strings if it not in parts and f"[{it!r}]" not in paths)

    outside = private_strings.near(())
    # Before the search, since that would find a part of a key, and after it for another case.
    held = foreign(found(foreign(set(nearby).difference(outside))))
    sizes = {str(size) for aval in program.avals for size in aval.shape or () if type(size) is int}
    return tuple(sorted({*held, *found(outside)} - sizes))


def _levels(key: str) -> Iterator[str]:
    """Keras names a weight `model/dense/kernel`, and its optimizer's `adam/model_dense_kernel`."""
    levels = key.split("/")
    for first, end in combinations(range(len(levels) + 1), 2):
        yield from (joint.join(levels[first:end]) for joint in "/_")
