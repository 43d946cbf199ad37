"""Following the user's frames from one primitive to the next.

That tells which call and which trip of a Python loop made an equation, and which names Python
has bound to its results. A name is read from the frame itself, so it is never a guess.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any, NamedTuple

import jax

from jaxpr_tui.tracing.jax_compat import private_names, tracebacks
from jaxpr_tui.tracing.python import code_owners
from jaxpr_tui.tracing.python.code_plans import CodePlan, PythonLoop

_MOST_STORES = 12  # That are looked at after one step.
_MOST_NAMES = 6  # Of one value.


class CallOrIteration(NamedTuple):
    """One call of a function, or one trip of a loop. Only its identity tells it from another."""

    parent: CallOrIteration | None  # None for the outermost of a body.
    loop_line: int = 0  # 0 for a call.


class _Activation:
    """A frame of the user's, as it stood at the last primitive."""

    __slots__ = ("callee", "frame", "has_moved", "loops", "offset", "plan", "stores", "turns")

    def __init__(self, frame: FrameType, plan: CodePlan, parent: CallOrIteration | None) -> None:
        self.frame, self.plan = frame, plan
        self.callee: FrameType | None = None
        self.offset, self.stores = -1, 0
        self.has_moved = True  # Within the current trip.
        self.loops: tuple[PythonLoop, ...] = ()
        self.turns = [CallOrIteration(parent)]  # Its call, and then a trip of each of `loops`.


class _Site(NamedTuple):
    """The user's innermost frame, for all the binds with one traceback."""

    depth: int  # From `note`.
    code: CodeType
    offset: int
    stores: int
    loops: tuple[PythonLoop, ...]


class _ThreadStack(threading.local):
    def __init__(self) -> None:
        self.activations: list[_Activation] = []


class UserFrames:
    """`variable_of` gives the variable that a tracer stands for, and None for anything else."""

    def __init__(self, variable_of: Callable[[Any], Any]) -> None:
        self.names: dict[Any, tuple[str, ...]] = {}  # By variable, in the order of their binding.
        self.stack = _ThreadStack()
        self._variable_of = variable_of
        self._turns: dict[int, CallOrIteration] = {}  # By the id of a traceback.
        self._tracebacks: list[Any] = []  # They keep those ids taken.
        self._plans: dict[int, CodePlan] = {}
        self._sites: dict[Any, _Site | None] = {}  # Tracebacks compare by value.

    def clear(self) -> None:
        for table in (self.names, self._turns, self._tracebacks, self._plans, self._sites):
            table.clear()

    def turns_of(self, of_equations: Iterable[Any]) -> Iterable[CallOrIteration | None]:
        """An equation of the backward pass has the traceback, and so the turn, of its origin."""
        return map(self._turns.get, map(id, of_equations))

    def note(self, traceback: Any) -> None:
        """For the hook itself to call, once its bind has made an equation with this traceback.

        A walk up the stack would cost a tenth of the trace. The traceback tells where to look.
        """
        if id(traceback) in self._turns:
            return
        try:
            site = self._sites[traceback]
        except KeyError:
            site = self._sites[traceback] = self._site(traceback, sys._getframe(1))
        if site is None:
            return
        depth, code, offset, stores, loops = site
        frame, activations = sys._getframe(depth), self.stack.activations
        last = activations[-1] if activations else None
        if last and last.frame is frame and offset > last.offset and loops is last.loops:
            if stores > last.stores:
                self._read(last, last.stores, min(stores, last.stores + _MOST_STORES))
            last.offset, last.stores, last.has_moved, last.callee = offset, stores, True, None
        elif frame.f_code is code:
            self._follow(frame, sys._getframe(depth - 1))
        if activations:
            self._turns[id(traceback)] = activations[-1].turns[-1]
            self._tracebacks.append(traceback)

    def _site(self, traceback: Any, hook: FrameType) -> _Site | None:
        """None if it has no frame of the user's, or is not of the stack as it is now."""
        codes = [code for code, _ in tracebacks.all_frames(traceback)]
        start = next((i for i, code in enumerate(codes) if code is hook.f_code), len(codes))
        frame: FrameType | None = hook
        for depth, code in enumerate(codes[start:], 1):
            if frame is None or frame.f_code is not code:
                break
            if code_owners.owner(code.co_filename) == "user":
                return _Site(depth, code, frame.f_lasti, *self._plan(code).at(frame.f_lasti))
            frame = frame.f_back
        return None

    def _plan(self, code: CodeType) -> CodePlan:
        if id(code) not in self._plans:
            self._plans[id(code)] = CodePlan(code)
        return self._plans[id(code)]

    def add_name(self, variable: Any, name: str) -> None:
        known = self.names.get(variable, ())
        if name not in known and len(known) < _MOST_NAMES:
            self.names[variable] = (*known, name)

    def _follow(self, frame: FrameType | None, callee: FrameType | None) -> None:
        """Catch up with the stack from this frame outwards."""
        activations, owner = self.stack.activations, code_owners.owner
        entered: list[tuple[FrameType, FrameType | None]] = []  # Innermost first, with callees.
        depth = 0
        while frame is not None:
            if owner(frame.f_code.co_filename) == "user":
                depth = len(activations)
                while depth and activations[depth - 1].frame is not frame:
                    depth -= 1
                if depth:
                    break
                entered.append((frame, callee))
            callee, frame = frame, frame.f_back
        if depth < len(activations):
            self.leave(depth)
        if depth:
            self._advance(activations[-1], callee)
        # JAX would take a tracer in a frame that we hold for a leak.
        if entered and not jax.config.jax_check_tracer_leaks:
            self._enter(entered)

    def leave_returned(self) -> None:
        activations = self.stack.activations
        while activations and activations[-1].frame.f_lasti in activations[-1].plan.returns:
            self.leave(len(activations) - 1)

    def leave(self, depth: int = 0) -> None:
        """The frames from this depth on have returned, and still hold their last values."""
        activations = self.stack.activations
        while len(activations) > depth:
            left = activations.pop()
            self._read(left, left.stores, left.stores + _MOST_STORES)

    def _enter(self, entered: list[tuple[FrameType, FrameType | None]]) -> None:
        activations = self.stack.activations
        for frame, callee in reversed(entered):
            if _begins_a_body(frame):
                parent = None
            elif activations:
                parent = activations[-1].turns[-1]
            else:
                continue  # It lies outside every trace, and may hold the script's arrays.
            activations.append(_Activation(frame, self._plan(frame.f_code), parent))
            self._advance(activations[-1], callee)

    def _advance(self, activation: _Activation, callee: FrameType | None) -> None:
        offset = activation.frame.f_lasti
        # One instruction can make many calls, as `sum` does, and be a loop's whole body too.
        if offset == activation.offset and (callee is activation.callee or activation.has_moved):
            return
        stores, loops = activation.plan.at(offset)
        went_round = offset <= activation.offset
        if went_round or stores > activation.stores:
            end = activation.stores + _MOST_STORES
            self._read(activation, activation.stores, end if went_round else min(stores, end))
        activation.has_moved = True
        if loops != activation.loops or (went_round and loops):
            _begin_trips(activation, loops, went_round)
        activation.offset, activation.stores, activation.loops = offset, stores, loops
        activation.callee = None if activation.has_moved else callee

    def _read(self, activation: _Activation, start: int, end: int) -> None:
        if names := activation.plan.stored[start:end]:
            bound = activation.frame.f_locals
            for name in names:
                if (variable := self._variable_of(bound.get(name))) is not None:
                    self.add_name(variable, name)


def _begin_trips(activation: _Activation, loops: tuple[PythonLoop, ...], went_round: bool) -> None:
    kept = 0
    while kept < min(len(loops), len(activation.loops)) and loops[kept] == activation.loops[kept]:
        kept += 1
    if went_round and kept:
        kept -= 1
    del activation.turns[kept + 1 :]
    for loop in loops[kept:]:
        activation.turns.append(CallOrIteration(activation.turns[-1], loop.line))
    activation.has_moved = kept == len(loops)


def _begins_a_body(frame: FrameType) -> bool:
    """Whether JAX has begun a jaxpr between it and the user's next frame out."""
    caller = frame.f_back
    while caller is not None and code_owners.owner(caller.f_code.co_filename) != "user":
        if caller.f_code.co_name in private_names.STAGING_FUNCTIONS:
            return True
        caller = caller.f_back
    return False
