"""What OLD leaves for NEW in a directory, and how NEW takes its inputs from there.

The directory is private to one comparison, and only our own two processes use it.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpr_tui.features.numerics.child import errors
from jaxpr_tui.features.numerics.child.comparing import sketches
from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.text import number_text
from jaxpr_tui.tracing.interpreter.inputs import Inputs
from jaxpr_tui.tracing.jax_compat import arrays, evaluation, jaxprs
from jaxpr_tui.tracing.jax_compat.avals import aval_text, is_key
from jaxpr_tui.tracing.kept.kept_trace import KeptTrace

_MOST_NAMED = 3


class Entry(NamedTuple):
    """An input or an output. Its elements are in a file of their own."""

    name: str
    type: str
    shape: tuple[int, ...] | None  # None if it holds no numbers.
    is_float: bool = False
    fingerprint: bytes = b""
    is_made_up: bool = False


@contextmanager
def _opened(directory: str, name: str, mode: str) -> Iterator[Any]:
    try:
        with open(os.path.join(directory, name), mode) as file:
            yield file
    except OSError as error:
        raise user_error(
            f"Cannot keep the inputs and outputs of OLD on the disk: {error.strerror}.",
            "Set TMPDIR to a directory with room for them.",
        ) from None


def write(directory: str, name: str, content: Any) -> None:
    with _opened(directory, name, "wb") as file:
        pickle.dump(content, file, protocol=5)


def read(directory: str, name: str) -> Any:
    with _opened(directory, name, "rb") as file:
        return pickle.load(file)


def entry_of(name: str, aval: Any, numbers: Any, is_made_up: bool = False) -> Entry:
    if numbers is None or evaluation.is_high_level(aval):
        return Entry(name, aval_text(aval), None)
    fingerprint = sketches.sketch(numbers).tobytes()
    is_float = errors.is_float(numbers.dtype)
    return Entry(name, aval_text(aval), numbers.shape, is_float, fingerprint, is_made_up)


def _inputs_of(kept: KeptTrace, inputs: Inputs) -> Iterator[tuple[int, Any, Entry, Any]]:
    """The position among the binders, the aval, the entry and the numbers of each."""
    top = kept.program.bodies[-1]
    first, binders = len(top.const_previews), jaxprs.binders(kept.bodies()[-1])
    for position, array in list(enumerate(inputs.arrays()))[first:]:
        aval = arrays.held_aval(binders[position].aval)
        numbers = errors.numbers_of(array[...] if evaluation.holds_ref(array) else array, aval)
        name = top.input_names[position - first] or f"input {position - first}"
        yield position, aval, entry_of(name, aval, numbers, inputs.is_made_up(position)), numbers


def leave_inputs(directory: str, kept: KeptTrace, inputs: Inputs) -> list[Entry]:
    entries = []
    for number, (_, _, entry, numbers) in enumerate(_inputs_of(kept, inputs)):
        write(directory, f"input {number}", numbers)
        entries.append(entry)
    return entries


def paired(olds: Sequence[Entry], news: Sequence[Entry], also_by_content: bool) -> dict[int, int]:
    """For entries of NEW, that of OLD: by path, then by elements, and the rest by position."""
    found: dict[int, int] = {}

    def pair(key: Any) -> None:
        free: dict[object, list[int]] = {}
        taken = set(found.values())
        for number, entry in enumerate(olds):
            if number not in taken and key(entry) is not None:
                free.setdefault(key(entry), []).append(number)
        for number, entry in enumerate(news):
            if number not in found and free.get(key(entry)):
                found[number] = free[key(entry)].pop(0)

    pair(lambda entry: entry.name)
    if also_by_content:
        pair(lambda it: None if it.is_made_up else (it.shape, it.fingerprint))
    if len(olds) == len(news):
        pair(lambda _: True)
    elif not found or also_by_content:
        pair(lambda entry: (entry.shape, entry.is_float))
    return found


class Taken(NamedTuple):
    sentences: list[str]  # How the inputs of the two sides differ.
    rounded: set[str]  # Those that were cast.
    made_up_alone: list[str]  # Those that OLD has nothing for, and that have no data.


def take_inputs(directory: str, olds: Sequence[Entry], kept: KeptTrace, inputs: Inputs) -> Taken:
    own = list(_inputs_of(kept, inputs))
    pairs = paired(olds, [entry for _, _, entry, _ in own], also_by_content=True)
    differing, cast, alone, made_up, used = [], [], [], [], set()
    for number, (position, aval, entry, numbers) in enumerate(own):
        old = olds[pairs[number]] if number in pairs else None
        if old is None or not _fits(old, entry):
            alone.append(
                entry.name if old is None else f"{entry.name} ({entry.type}, not {old.type})"
            )
            made_up += [entry.name] if entry.is_made_up else []
            used.update([pairs[number]] if old else [])
            continue
        used.add(pairs[number])
        given = read(directory, f"input {pairs[number]}").reshape(numbers.shape)
        if given.dtype != numbers.dtype:
            cast.append(entry.name)
            given = given.astype(numbers.dtype)
        error = 0.0 if entry.is_made_up or old.is_made_up else errors.gap(numbers, given).error
        if error and given.ndim == 2 and np.array_equal(given.T, numbers):
            alone.append(f"{entry.name} (transposed)")
            continue
        if error:
            differing.append((error, entry.name))
        if is_key(aval):
            given = jax.random.wrap_key_data(given, impl=evaluation.key_kind(aval.dtype))
        if error or entry.is_made_up or old.is_made_up:
            inputs.replace(position, given)
    unused = [old.name for number, old in enumerate(olds) if number not in used]
    return Taken(_sentences(differing, cast, alone, unused), set(cast), made_up)


def _fits(old: Entry, new: Entry) -> bool:
    if old.shape is None or new.shape is None:
        return False
    return (
        sketches.squeezed(old.shape) == sketches.squeezed(new.shape)
        and old.is_float == new.is_float
    )


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest


def _sentences(
    differing: list[tuple[float, str]], cast: list[str], alone: list[str], unused: list[str]
) -> list[str]:
    found = []
    if differing:
        names = [f"{name} by {number_text(error, 2)}" for error, name in sorted(differing)[::-1]]
        found.append(f"The two sides bring different inputs: {listed(names)}. Both ran on OLD's.")
    if alone:
        found.append(f"The inputs differ: OLD has no {listed(alone)}, so NEW ran on its own.")
    if unused:
        found.append(f"The inputs differ: NEW takes no {listed(unused)}.")
    if cast:
        found.append(f"The inputs differ in dtype, so OLD's were cast: {listed(cast)}.")
    return found
