"""A column that meets a vector of its own length, and becomes a square."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import Check, Finding, frame_of, related_to
from jaxpr_tui.analysis.checks.walking import shape_of
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Atom, Equation, as_value
from jaxpr_tui.program.primitives import ELEMENTWISE

_PAIRING = {"add", "sub", "mul", "div", "max", "min", "pow", *walking.COMPARISONS, "and", "or"}
# JAX's own functions that broadcast their arguments, and have a body.
_PAIRING_FUNCTIONS = re.compile(r"_?(where|clip|power|logaddexp|isclose|hypot|xlogy|xlog1py)")
_BY_ELEMENT = ELEMENTWISE | walking.COMPARISONS | {"and", "or", "not"}
_PRODUCTS = {"dot_general", "conv_general_dilated"}
_KEEP_THE_LAST_AXIS = {
    "slice",
    "dynamic_slice",
    "gather",
    "squeeze",
    "reshape",
    "concatenate",
    "rev",
}
_MOST_STEPS = 100

Meeting = tuple[Atom, int, Atom]  # The column, its axis of size 1 from the end, and the vector.


def find(lens: Lens) -> Iterator[Finding]:
    return (it for it in _pairings(lens) if not _is_ambiguous(lens.flat, it))


def _is_ambiguous(flat: Flat, finding: Finding) -> bool:
    """JAX prints the axis that an operator adds just like that of a `[None]` or of a `vmap`."""
    if not flat.program.read_from:
        return False
    if not walking.has_lines(flat):
        return True
    scopes = flat.provenance.scopes
    if any(scope.text for scope in scopes):
        return "vmap(" in scopes[flat.scopes[finding.items[0]]].text
    return any("vmap" in (file.text or "vmap") for file in flat.program.files if not file.library)


def _unsure(lens: Lens) -> str:
    flat = lens.flat
    found = _pairings(lens) if flat.program.read_from else ()
    if (first := next((it for it in found if _is_ambiguous(flat, it)), None)) is None:
        return ""
    equation = Equation(first.items[0])
    place = flat.source(equation) or flat.name(flat.results_of(equation)[0])
    return f"At {place}, {first.message} The text does not tell whether that is meant."


def _pairings(lens: Lens) -> Iterator[Finding]:
    flat = lens.flat
    if not any(_has_a_column(aval.shape or ()) for aval in flat.program.avals):
        return
    for equation in walking.equations_of(flat, {*_PAIRING, "jit", "pjit"}):
        is_function = equation in flat.bodies_of
        meeting = _in_a_function(flat, equation) if is_function else _in_an_operator(flat, equation)
        if meeting is None or flat.is_backward(equation) or not _is_written(flat, equation):
            continue
        column, axis, vector = meeting
        origin = _accidental_origin(flat, column, axis)
        if origin is None or _is_a_grid(flat, vector) or _makes_features(flat, equation):
            continue
        if walking.matters(lens, equation) and _was_written_with_a_square(flat, equation):
            yield _finding(flat, equation, column, vector, origin)


def _is_written(flat: Flat, equation: Equation) -> bool:
    """And not made inside a function of JAX's."""
    if walking.has_lines(flat):
        return bool(walking.own_frames(flat, equation))
    return walking.is_users(flat, equation)


def _has_a_column(shape: tuple[int | str, ...]) -> bool:
    return any(size == 1 and before != 1 for before, size in pairwise(shape))


def _finding(flat: Flat, equation: Equation, column: Atom, vector: Atom, origin: Atom) -> Finding:
    texts = [flat.aval(atom).text for atom in (column, vector, flat.results_of(equation)[0])]
    message = "{} meets {} and becomes {}: each element is paired with every other.".format(*texts)
    maker, value = walking.maker_of(flat, origin), as_value(origin)
    if maker is None and value is not None and flat.path(value):
        message += f" The axis of size 1 came in with {flat.path(value)}."
    related = related_to(flat, maker, "the axis of size 1 comes from here")
    return Finding(frame_of(flat, equation), message, [equation], related)


def _in_an_operator(flat: Flat, equation: Equation) -> Meeting | None:
    operands = flat.operands_of(equation)
    shapes = [shape_of(flat, operand) for operand in operands]
    if len(shapes) != 2 or shapes[0] == shapes[1] or len(shapes[0]) != len(shapes[1]):
        return None
    for own, other in ((0, 1), (1, 0)):
        wide, narrow = shapes[own], shapes[other]
        for axis in range(1, len(wide)):
            if wide[axis] != 1 or wide[axis - 1] != narrow[axis] or narrow[axis] == 1:
                continue
            for added in (it for it in range(axis) if narrow[it] == 1 and wide[it] != 1):
                if (
                    vector := _before_promotion(flat, equation, operands[other], added)
                ) is not None:
                    return operands[own], axis - len(wide), vector
    return None


def _before_promotion(flat: Flat, equation: Equation, atom: Atom, axis: int) -> Atom | None:
    """The operand as it was, if the operator itself has given it this axis."""
    while (maker := walking.maker_of(flat, atom)) is not None:
        is_own = walking.frames_of(flat, maker) == walking.frames_of(flat, equation)
        if not is_own or walking.primitive(flat, maker) != "broadcast_in_dim":
            return None
        atom, kept = (
            flat.operands_of(maker)[0],
            walking.integers(flat, maker, "broadcast_dimensions"),
        )
        if axis not in kept:
            return atom
        axis = kept.index(axis)
    return None


def _in_a_function(flat: Flat, equation: Equation) -> Meeting | None:
    results = flat.results_of(equation)
    if not results or not _PAIRING_FUNCTIONS.fullmatch(flat.operation(equation).summary):
        return None
    by_shape = {shape_of(flat, operand): operand for operand in flat.operands_of(equation)}
    for shape, column in by_shape.items():
        is_column = len(shape) > 1 and shape[-1] == 1 and shape[-2] != 1 and shape[:-1] in by_shape
        if is_column and shape_of(flat, results[0]) not in by_shape:
            return column, -1, by_shape[shape[:-1]]
    return None


def _accidental_origin(flat: Flat, atom: Atom, axis: int) -> Atom | None:
    """The product or the input that the axis comes from. None if anything made it on purpose."""
    found, pending, seen = None, [(atom, axis)], set[tuple[Atom, int]]()
    while pending and len(seen) < _MOST_STEPS:
        atom, axis = pending.pop()
        for origin in walking.origins_of(flat, atom):
            if origin < 0 or (origin, axis) in seen:
                continue
            seen.add((origin, axis))
            maker = walking.maker_of(flat, origin)
            if maker is None or walking.primitive(flat, maker) in _PRODUCTS:
                found = origin if found is None else found
            elif (earlier := _axis_before(flat, maker, axis)) is None:
                return None
            else:
                pending += earlier
    return found


def _axis_before(flat: Flat, maker: Equation, axis: int) -> list[tuple[Atom, int]] | None:
    name, operands = walking.primitive(flat, maker), flat.operands_of(maker)
    shape = shape_of(flat, flat.results_of(maker)[0])
    if name in _BY_ELEMENT:
        whole = [it for it in operands if shape_of(flat, it)[axis - 1 :] == shape[axis - 1 :]]
        return [(it, axis) for it in whole if walking.number_of(flat, it) is None] or None
    before = shape_of(flat, operands[0]) if operands else ()
    if name == "transpose":
        return [(operands[0], walking.integers(flat, maker, "permutation")[axis] - len(shape))]
    if name == "broadcast_in_dim":
        kept = walking.integers(flat, maker, "broadcast_dimensions")
        is_kept = len(shape) + axis in kept and len(before) > 1
        return [(operands[0], kept.index(len(shape) + axis) - len(before))] if is_kept else None
    if name in _KEEP_THE_LAST_AXIS and axis == -1 and len(before) > 1 and before[-1] == 1:
        return [(operands[0], -1)]
    return None


def _is_a_grid(flat: Flat, vector: Atom) -> bool:
    """Such as an `arange` of classes or of frequencies, which has that length by chance."""

    def earlier(maker: Equation) -> list[Atom] | None:
        is_plain = (
            walking.primitive(flat, maker) in _BY_ELEMENT | walking.MOVES | _KEEP_THE_LAST_AXIS
        )
        return list(flat.operands_of(maker)) if is_plain else None

    sources = [it for it in walking.walked_back(flat, vector, earlier) if it >= 0]
    makers = [walking.maker_of(flat, it) for it in sources]
    return all(it is not None and walking.primitive(flat, it) == "iota" for it in makers)


def _makes_features(flat: Flat, equation: Equation) -> bool:
    """Whether the square goes on as a matrix."""

    def passes(reader: Equation, _position: int) -> bool:
        return walking.primitive(flat, reader) in _BY_ELEMENT and not flat.is_backward(reader)

    ends = walking.walked_on(flat, flat.results_of(equation)[0], passes)[1]
    names = {walking.primitive(flat, it) for it, _ in ends if not flat.is_backward(it)}
    return not names.isdisjoint({*_PRODUCTS, "concatenate", "cholesky", "lu", "transpose"})


def _was_written_with_a_square(flat: Flat, equation: Equation) -> bool:
    """One of its two axes may be that of a `vmap`, which pairs a row with all on purpose."""
    result = flat.results_of(equation)[0]
    site = flat.site_of_value(result)
    layers = flat.program.tracer_stacks[site.body.tracers[result - site.first_value]]
    return not layers or re.search(r"[\[,](\w+),\1[\],]", layers[0].aval) is not None


CHECK = Check(
    "wrong",
    "An array of shape (N, 1) meets one of shape (N,), and they become (N, N) by accident.",
    "A loss then compares each prediction with every target, and a model learns only their mean. "
    "An axis that [:, None], keepdims or a reshape has made is meant to broadcast. So is one that "
    "meets an arange, or whose result goes on into a product.",
    "Drop the axis of size 1, as with [:, 0]. If you mean all pairs, write y[None, :].",
    wrong="""
    def f(w, x, y):
        return jnp.mean((x @ w - y) ** 2)
    f_args = (jnp.ones((4, 1)), jnp.ones((32, 4)), jnp.ones(32))
    """,
    right="""
    def f(w, x, y):
        return jnp.mean(((x @ w)[:, 0] - y) ** 2)
    f_args = (jnp.ones((4, 1)), jnp.ones((32, 4)), jnp.ones(32))
    """,
    find=find,
    unsure=_unsure,
    is_for_text=True,
    relies_on=("scopes", "dead code"),
)
