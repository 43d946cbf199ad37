"""One key that is drawn from or split twice."""

from __future__ import annotations

from collections.abc import Iterator

from jaxpr_tui.analysis.checks import walking
from jaxpr_tui.analysis.checks.records import (
    Check,
    Finding,
    Related,
    calling_frame,
    frame_of,
    is_ignored,
    related_to,
    source_of,
    users_frame,
)
from jaxpr_tui.analysis.flat import Flat
from jaxpr_tui.analysis.lens import Lens
from jaxpr_tui.analysis.numbers import Equation, as_value
from jaxpr_tui.analysis.slices import Dependencies
from jaxpr_tui.features.checks.analysis import draws, keys
from jaxpr_tui.features.checks.analysis.draws import Draw
from jaxpr_tui.features.checks.analysis.keys import KeyUse
from jaxpr_tui.features.checks.record import repeats
from jaxpr_tui.features.checks.record.repeats import Repeat
from jaxpr_tui.program.model import Frame
from jaxpr_tui.program.number_types import significant_bits

_MOST_PAIRS = 30  # Of lines, for each of which the whole program may be searched.


def find(lens: Lens) -> Iterator[Finding]:
    memory = lens.flat.memory
    if _within_a_call not in memory:  # No later answer changes these.
        memory[_within_a_call] = list(_within_a_call(lens))
    yield from memory[_within_a_call]
    for equation, repeat in _repeats(lens):
        if repeat.is_harmful and (draw := draws.draw_at(lens, equation)):
            yield _in_every_call(lens.flat, draw, repeat)


def _repeats(lens: Lens) -> Iterator[tuple[Equation, Repeat]]:
    if record := lens.attachments.get(repeats.KIND):
        equations = lens.flat.equations_at(*record.paths)
        for repeat in record.repeats:
            if (equation := equations[repeat.path]) is not None:
                yield equation, repeat


def _in_every_call(flat: Flat, draw: Draw, repeat: Repeat) -> Finding:
    message = (
        f"Call {repeat.call:,} draws the same numbers as call {repeat.earlier_call or 0:,}, though "
        f"each call goes on from the one before. {_origin_text(flat, draw)}"
    )
    frame, caller = users_frame(flat, draw.equation), calling_frame(flat.program)
    related = [Related(caller, "the script first calls it here")] if caller else []
    if frame == caller:
        related = related_to(flat, draw.equation, "a library draws here")
    remedy = "Pass each call a new key, as jax.random.fold_in(key, step) makes one."
    return Finding(frame, message, [walking.call_of(flat, draw.equation)], related, remedy)


def _origin_text(flat: Flat, draw: Draw) -> str:
    if draw.origin == "seed":
        return "The function seeds the key itself."
    if draw.origin == "const":
        return "The key was captured when the function was traced."
    names = [flat.path(flat.top.binders[position]) for position in draw.inputs]
    return f"Both were given the same {' and '.join(filter(None, names[:3])) or 'key'}."


def _unjudged_repeat(lens: Lens) -> str:
    flat = lens.flat
    for equation, repeat in _repeats(lens):
        frame = users_frame(flat, equation)
        if repeat.is_harmful or is_ignored(flat.program, "key-reuse", frame):
            continue
        place = source_of(flat.program, frame)
        if not repeat.is_certain:
            return f"At {place}, the inputs do not tell whether each call has a new key."
        what = "drew from a key that another program was given too"
        if repeat.earlier_call:
            what = f"drew from the same key as call {repeat.earlier_call:,}"
        return f"At {place}, call {repeat.call:,} {what}, which may be meant."
    return ""


def _within_a_call(lens: Lens) -> Iterator[Finding]:
    flat, seen = lens.flat, set[object]()
    if _may_be_a_solver(flat):
        return
    dependencies: Dependencies | None = None
    for earlier, later in keys.repeated_uses(lens):
        lines = frozenset(_place(flat, it.equation) for it in (earlier, later))
        if (
            lines in seen
            or len(seen) >= _MOST_PAIRS
            or keys.redraws_on_purpose(flat, later.equation)
        ):
            continue
        if (loop := keys.loop_between(earlier, later)) is not None:
            if walking.is_users(flat, loop):
                seen.add(lines)
                yield _in_a_loop(flat, earlier.equation, later.equation, loop)
        elif _is_users_doing(lens, earlier.equation, later.equation):
            seen.add(lines)
            dependencies = dependencies or Dependencies(flat)
            if not _only_one_is_chosen(dependencies, earlier.equation, later.equation):
                yield _used_twice(flat, earlier, later)
    for equation, loop in keys.hoisted_uses(lens):
        if walking.is_users(flat, loop) and not keys.redraws_on_purpose(flat, equation):
            yield _in_a_loop(flat, equation, equation, loop)


def _verb(flat: Flat, equation: Equation) -> str:
    is_split = walking.primitive(flat, equation) == "random_split"
    return (
        "split" if is_split and "split" in walking.function_called(flat, equation) else "drawn from"
    )


def _in_a_loop(flat: Flat, earlier: Equation, later: Equation, loop: Equation) -> Finding:
    call = flat.bodies_of[loop][-1].call
    trips = call and call.trips
    each = f"each of the {trips:,} iterations" if trips else "every iteration"
    message = f"The same key is {_verb(flat, later)} in {each}, so all get the same numbers."
    related = related_to(flat, loop, "the loop does not change the key")
    if earlier != later:
        message = f"This key was {_verb(flat, earlier)} in the iteration before."
        related = related_to(flat, earlier, "it was used here")
    remedy = "Scan over jax.random.split(key, n), or carry the key and split it in the body."
    return Finding(frame_of(flat, later), message, [walking.call_of(flat, later)], related, remedy)


def _used_twice(flat: Flat, earlier: KeyUse, later: KeyUse) -> Finding:
    first, second = _verb(flat, earlier.equation), _verb(flat, later.equation)
    again = f"{second} again" if first == second else second
    message = f"This key was {first} before and is {again}, so the results are not independent."
    own, other = (_users_frames(flat, it.equation) for it in (later, earlier))
    frame, before = frame_of(flat, later.equation), frame_of(flat, earlier.equation)
    related = [Related(before, "it was first used here")] if before else []
    callers = [(ours, theirs) for ours, theirs in zip(own, other, strict=False) if ours != theirs]
    if callers and own[0] == other[0]:  # One function draws, and two lines call it.
        frame, before = callers[0]
        related = [Related(before, "it was first used here"), Related(own[0], "both draw here")]
    calls = [walking.call_of(flat, it.equation) for it in (later, earlier)]
    return Finding(frame, message, calls, related)


def _users_frames(flat: Flat, equation: Equation) -> tuple[Frame, ...]:
    return tuple(filter(flat.provenance.is_users, flat.provenance.frames(flat.stacks[equation])))


def _place(flat: Flat, equation: Equation) -> object:
    if walking.has_lines(flat):
        return _users_frames(flat, equation)
    return walking.call_of(flat, equation)


def _may_hide_a_gradient(lens: Lens) -> bool:
    """Without name stacks, all that shows of a `grad` is the value that it drops."""
    flat = lens.flat
    if "scopes" not in flat.program.failed_abilities:
        return False
    avals = flat.program.avals
    dropped = (
        avals[k]
        for it in flat.program.bodies
        for name, k in zip(it.names, it.avals, strict=True)
        if name == "_"
    )
    return any(aval.shape == () and significant_bits(aval.dtype) for aval in dropped)


def _may_be_a_solver(flat: Flat) -> bool:
    """Without lines, nothing tells a library's loop that redraws on purpose from the user's."""
    loops = () if walking.has_lines(flat) else walking.equations_of(flat, {"while"})
    return any(walking.is_users(flat, it) for it in loops)


def _unsure(lens: Lens) -> str:
    if _may_be_a_solver(lens.flat) and keys.repeated_uses(lens):
        return "A key is used again, and without lines that may be a library's, on purpose."
    if lens.derived(_may_hide_a_gradient) and keys.repeated_uses(lens):
        return "Without name stacks, a function beside its own gradient looks like a second draw."
    return _unjudged_repeat(lens)


def _is_users_doing(lens: Lens, earlier: Equation, later: Equation) -> bool:
    """Not within one call of a library's, nor a function that is run beside its own gradient."""
    flat = lens.flat

    def call(equation: Equation) -> tuple[object, ...]:
        holders = (site.holder for site in flat.enclosing(flat.site_of(equation)))
        turns = (walking.turn_of(flat, it) for it in (equation, *holders))
        return _place(flat, equation), tuple(filter(None, turns))

    scopes = [flat.provenance.scopes[flat.scopes[it]] for it in (earlier, later)]
    is_one_line = _users_frames(flat, earlier)[:1] == _users_frames(flat, later)[:1]
    is_one_forward = scopes[0].is_forward != scopes[1].is_forward
    is_beside_gradient = is_one_line and (is_one_forward or lens.derived(_may_hide_a_gradient))
    return call(earlier) != call(later) and not is_beside_gradient


def _only_one_is_chosen(dependencies: Dependencies, *uses: Equation) -> bool:
    """Whether they meet only as the two sides of a `where`, as a step and a reset do."""
    flat = dependencies.flat
    reached = [dependencies.reached_from([use]) for use in uses]
    has_met = False
    for equation in flat.all_equations[min(uses) :]:
        if not (reached[0][equation] and reached[1][equation]) or equation in flat.bodies_of:
            continue
        values = map(as_value, flat.operands_of(equation))
        items = [None if value is None else flat.item_of_value(value) for value in values]
        sides = [tuple(it is not None and bool(side[it]) for side in reached) for it in items]
        if (True, False) in sides and (False, True) in sides and not flat.is_backward(equation):
            is_choice = walking.primitive(flat, equation) == "select_n" and not all(sides[0])
            if not is_choice or not {(True, False), (False, True)} <= set(sides[1:]):
                return False
            has_met = True
    return has_met


CHECK = Check(
    "wrong",
    "One key is drawn from or split twice, or in every iteration of a loop or step of a script.",
    "A key always gives the same bits, so two results that should be independent are not. "
    "Typed keys and PRNGKey are followed alike, through calls, slices and carries. Two branches of "
    "a cond or a where are one use, and so are the two passes of a remat. fold_in with other data "
    "and jax.random.clone make a new key. Two calls of a script that draw the same numbers "
    "are a finding if each goes on from the results of the one before, and the numbers change "
    "those results. Any other repeat may be an evaluation or a warm-up, and is only named among "
    "what was not checked.",
    "Split the key first, and give each use its own part.",
    wrong="""
    def f(key):
        signal = jax.random.normal(key, (5,))
        noise = jax.random.normal(key, (5,))
        return signal + noise
    f_args = (jax.random.key(0),)
    """,
    right="""
    def f(key):
        first, second = jax.random.split(key)
        return jax.random.normal(first, (5,)) + jax.random.normal(second, (5,))
    f_args = (jax.random.key(0),)
    """,
    find=find,
    needs=repeats.KIND,
    also_without_answer=True,
    wants_answer=lambda lens: lens.flat.program.call_site and draws.has_draws(lens),
    unsure=_unsure,
    is_for_text=True,
    relies_on=("names", "scopes", "dead code"),
)
