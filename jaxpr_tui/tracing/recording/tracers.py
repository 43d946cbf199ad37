"""Recording, during the real trace, the tracers that stand for each variable."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import jax
import numpy as np
from jax.extend import core, source_info_util

from jaxpr_tui.program.model import Layer
from jaxpr_tui.tracing.jax_compat import hooks, jaxprs, private_names, public_names
from jaxpr_tui.tracing.jax_compat.avals import aval_text
from jaxpr_tui.tracing.jax_compat.open_traces import StagingTraces
from jaxpr_tui.tracing.recording.replays import Replays
from jaxpr_tui.tracing.recording.roundings import Roundings
from jaxpr_tui.tracing.recording.rule_calls import RuleCalls
from jaxpr_tui.tracing.recording.rules import RuleLines
from jaxpr_tui.tracing.recording.tangents import Tangents
from jaxpr_tui.tracing.recording.user_frames import UserFrames

_STAGED = private_names.STAGED_TRACER
_INNER = {
    public_names.JVP_TRACER: ("primal", "tangent"),
    private_names.LINEARIZE_TRACER: ("primal",),
    private_names.BATCH_TRACER: ("val",),
    private_names.SHARD_MAP_TRACER: ("val",),
    private_names.REMAT_TRACER: ("val",),
}
_TRANSFORMS = {
    public_names.JVP_TRACER: "jvp",
    private_names.LINEARIZE_TRACER: "linearize",
    private_names.BATCH_TRACER: "vmap",
    private_names.SHARD_MAP_TRACER: "shard_map",
    private_names.REMAT_TRACER: "remat",
}
_NUMBERS = {float, int, bool}
_SCALARS = {float, np.float32, np.float64}
INCOMPLETE = "Some tracer stacks, names and lines of rules were not recorded"
_CAPACITY = 200_000
_NO_BIRTHPLACE = "the line that made a leaked tracer is not shown"

# Otherwise JAX's messages would name the hook as the line that made a value.
source_info_util.register_exclusion(os.path.dirname(os.path.dirname(__file__)))

# Class, attribute that leads to it, aval, transform, and a batch axis or a tangent's aval.
_Raw = tuple[str, str, Any, str, Any]


class Recorder:
    """Hooks into JAX's `bind` to note each variable's tracers, and what the Python code did.

    The hooks run inside the user's code, so a fault in one ends the recording and no more.
    """

    def __init__(self) -> None:
        self.rules = RuleLines()
        self.staging_traces = StagingTraces()
        self.frames, self.tangents = UserFrames(variable_of), Tangents(variable_of)
        self.rule_calls = RuleCalls(variable_of, self.give_up)
        self.replays = Replays(self.frames, self.tangents, self.rule_calls, variable_of)
        self.roundings = Roundings()
        self.input_names: dict[Any, str] = {}  # What a library calls these variables.
        self.fault = ""
        self._staged: dict[Any, str] = {}  # Each variable seen, with what staged it.
        self._around: dict[Any, tuple[tuple[_Raw, ...], str]] = {}
        self._transforms: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._working = True

    @contextmanager
    def recording(self) -> Iterator[None]:
        self._working = hooks.find("bind") is not None
        # The hooks add frames to every level, and must not end a trace that JAX alone would finish.
        with (
            jaxprs.more_frames(sys.getrecursionlimit() // 2),
            hooks.wrapped("bind", self._wrap_bind),
            hooks.wrapped("new_trace", self._wrap_init),
            hooks.wrapped("end_of_trace", self._wrap_end),
            hooks.wrapped("linearize", self._wrap_linearize),
            hooks.wrapped("backward", self._wrap_backward),
            self.rule_calls.noting(),
        ):
            try:
                yield
            finally:
                self.frames.leave()  # A trace that has failed never came to its end.

    def stop(self) -> None:
        """Leave the hooks in place, but let them record nothing more, in any thread."""
        self._working = False

    def trim(self) -> None:
        """Bound the memory of a long script, at the price of the stacks in its cached bodies."""
        if len(self._staged) + len(self.rules) > _CAPACITY:
            self._staged.clear()
            self._around.clear()
            self.rules.clear()
            self.frames.clear()
            self.tangents.clear()
            self.replays.clear()
            self.rule_calls.clear()
            self.input_names.clear()

    def name_input(self, tracer: Any, name: str) -> None:
        if (variable := variable_of(tracer)) is not None:
            self.input_names.setdefault(variable, name)

    def notices(self) -> list[str]:
        if not self.fault:
            return []
        return [f"{INCOMPLETE} ({self.fault})."]

    def give_up(self, error: Exception) -> None:
        # The user's own code is about to run out of stack too, and may recover from that.
        if not isinstance(error, RecursionError):
            self._working, self.fault = False, type(error).__name__

    def _wrap_bind(self, bind: Any) -> Any:
        ambient, frames = self.rules.ambient, self.frames
        can_follow = hooks.find("end_of_trace") is not None

        def recording_bind(primitive: Any, /, *operands: Any, **params: Any) -> Any:
            context, is_replay = None, False
            try:
                try:
                    is_replay = ambient and ambient.context.traceback is not None
                    if is_replay and self._working:
                        context = self.rules.enter(sys._getframe(1))
                except Exception as fault:
                    self.give_up(fault)
                outcome = bind(primitive, *operands, **params)
                try:
                    if self._working:
                        is_many = primitive.multiple_results and type(outcome) in (list, tuple)
                        results = outcome if is_many else (outcome,)
                        if self._note((*operands, *results)):
                            self.tangents.note_bind(public_names.current_trace(), operands, results)
                        if results and (
                            len(operands) == 1 or not _SCALARS.isdisjoint(map(type, operands))
                        ):
                            self.roundings.note(operands, results[0])
                        if is_replay:
                            self.replays.note(sys._getframe(1), operands, results)
                        elif (
                            can_follow
                            and results
                            and (made := _traceback_of(results[0])) is not None
                        ):
                            frames.note(made)
                except Exception as fault:
                    self.give_up(fault)
                return outcome
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            finally:
                if context is not None:
                    ambient.context = context

        return recording_bind

    def _wrap_end(self, to_jaxpr: Any) -> Any:
        def recording_end(*args: Any, **kwargs: Any) -> Any:
            try:
                try:
                    # JAX drops the tangents that nothing holds by now, and so must we.
                    self.frames.leave_returned()
                except Exception as fault:
                    self.give_up(fault)
                return to_jaxpr(*args, **kwargs)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise

        return recording_end

    def _wrap_linearize(self, linearize: Any) -> Any:
        def recording_linearize(*args: Any, **options: Any) -> Any:
            try:
                outcome = linearize(*args, **options)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            try:
                if self._working:
                    with hooks.relying_on("linearize"):
                        self.tangents.note_linearize(args[1:], options, outcome)
            except Exception as fault:
                self.give_up(fault)
            return outcome

        return recording_linearize

    def _wrap_backward(self, backward_pass: Any) -> Any:
        def recording_backward(*args: Any, **options: Any) -> Any:
            try:
                outcome = backward_pass(*args, **options)
            except BaseException as error:
                hooks.drop_own_frames(error)
                raise
            try:
                if self._working:
                    with hooks.relying_on("backward"):
                        self.tangents.note_backward(args, outcome)
            except Exception as fault:
                self.give_up(fault)
            return outcome

        return recording_backward

    def _wrap_init(self, initialise: Any) -> Any:
        def recording_init(trace: Any, *args: Any, **kwargs: Any) -> None:
            initialise(trace, *args, **kwargs)
            try:
                if self._working:
                    self._note_trace(trace, sys._getframe(1))
            except Exception as fault:
                self.give_up(fault)

        return recording_init

    def _note_trace(self, trace: Any, constructor: FrameType) -> None:
        self.staging_traces.note(trace, constructor)
        tracer_class = f"{type(trace).__name__}r"
        if tracer_class in _INNER and (name := _transform(constructor)):
            self._transforms[trace] = name

    def note(self, values: Sequence[Any]) -> None:
        """Record tracers that no primitive may ever see."""
        try:
            self._note(values if self._working else ())
        except Exception as fault:
            self.give_up(fault)

    def _note(self, values: Iterable[Any]) -> bool:
        """Says whether any of them is wrapped by a transform."""
        # This runs for each operand and result of each primitive, and nearly all are plain staged
        # tracers, which need no unwrapping.
        staged, is_wrapped = self._staged, False
        for value in values:
            kind = type(value)
            if kind is _WITH_VARIABLE:
                variable = value.val
                if type(variable) is not core.Literal and variable not in staged:
                    staged[variable] = value._trace.frame.debug_info.traced_for
            elif kind in _NUMBERS:
                continue
            elif kind.__name__ in _INNER:
                self._unwrap(value, (), "")
                is_wrapped = True
            elif kind.__name__ == _STAGED:
                variable = _variable(value)
                if variable is not None and variable not in staged:
                    staged[variable] = value._trace.frame.debug_info.traced_for
        return is_wrapped

    def _unwrap(self, tracer: Any, around: tuple[tuple[Any, str], ...], attribute: str) -> None:
        kind = type(tracer).__name__
        if kind != _STAGED:
            for inner in _INNER.get(kind, ()):
                self._unwrap(getattr(tracer, inner), (*around, (tracer, attribute)), inner)
            return
        variable = _variable(tracer)
        if variable is None:
            return
        if variable not in self._staged:
            self._staged[variable] = tracer._trace.frame.debug_info.traced_for
        # Each transform binds again with one layer less, and the user's code saw the deepest.
        if around and len(around) > len(self._around.get(variable, ((),))[0]):
            self._around[variable] = tuple([self._raw(*layer) for layer in around]), attribute

    def _raw(self, tracer: Any, attribute: str) -> _Raw:
        kind = type(tracer).__name__
        extra = None
        if kind == private_names.BATCH_TRACER:
            extra = tracer.batch_dim
        elif hasattr(type(tracer), "tangent") and type(tracer.tangent) is not public_names.Zero:
            extra = jax.typeof(tracer.tangent)
        transform = self._transforms.get(tracer._trace, _TRANSFORMS[kind])
        return kind, attribute, tracer.aval, transform, extra

    def key(self, variable: Any) -> Any:
        """Equal for variables with equal stacks."""
        return self._staged.get(variable), self._around.get(variable)

    def stack(self, variable: Any) -> tuple[Layer, ...]:
        if variable not in self._staged:
            return ()
        around, attribute = self._around.get(variable, ((), ""))
        staged = Layer(_STAGED, attribute, aval_text(variable.aval), self._staged[variable], "")
        return (*map(_layer, around), staged)


def variable_of(tracer: Any) -> Any:
    """The variable that a tracer, or one that it wraps, stands for. None if there is none."""
    if type(tracer) is _WITH_VARIABLE:
        return _variable(tracer)
    while inner := _INNER.get(type(tracer).__name__):
        tracer = getattr(tracer, inner[0])
    return _variable(tracer) if type(tracer).__name__ == _STAGED else None


def is_leaked(value: Any) -> bool:
    """For a const of an outermost jaxpr: whether it is a tracer whose trace has ended."""
    if not issubclass(type(value), jax.core.Tracer):
        return False
    active = public_names.active_traces()
    if any(value._trace is trace for trace in active):
        return False
    # Until 0.12, the trace of a `grad` that has ended still calls itself valid.
    is_top_level = [type(trace).__name__ for trace in active] == [private_names.EVAL_TRACE]
    return is_top_level or type(value).__name__ == _STAGED or not value._trace.is_valid()


def birthplace(tracer: Any) -> Any:
    """The traceback of the operation that made it, or None."""
    if hooks.read(jax.core.Tracer, ("_line_info",), _NO_BIRTHPLACE) is None:
        return None
    traceback = getattr(getattr(tracer, "_line_info", None), "traceback", None)
    if traceback is None and (inner := _INNER.get(type(tracer).__name__)):
        return birthplace(getattr(tracer, inner[0]))  # Until 0.12, only a staged one knows it.
    return traceback


def _class_with_variable() -> Any:
    """That of staged tracers, if they hold their variables. Comparing names takes longer."""
    kinds = jax.core.Tracer.__subclasses__()
    return next((it for it in kinds if it.__name__ == _STAGED and hasattr(it, "val")), None)


_WITH_VARIABLE = _class_with_variable()


def _traceback_of(result: Any) -> Any:
    """The very object that its equation holds. None unless it is the result of one."""
    try:
        if type(result) is _WITH_VARIABLE or type(result).__name__ == _STAGED:
            return result._line_info.traceback
        if type(result).__name__ == private_names.PARTIAL_EVAL_TRACER:  # A tangent, until 0.7.
            return result.recipe.source_info.traceback
    except AttributeError:  # It stands for an input or a constant.
        return None
    return None


def _variable(tracer: Any) -> Any:
    if type(tracer) is _WITH_VARIABLE:
        held = tracer.val
    else:  # Until 0.7, the trace's frame keeps the variables.
        held = tracer._trace.frame.tracer_to_var.get(id(tracer))
    return None if type(held) is core.Literal else held


def _layer(raw: _Raw) -> Layer:
    kind, attribute, aval, transform, extra = raw
    detail = ""
    if kind == private_names.BATCH_TRACER:
        detail = "not batched" if extra is None else f"axis {extra}"
    elif kind in (public_names.JVP_TRACER, private_names.LINEARIZE_TRACER):
        detail = "tangent zero" if extra is None else f"tangent {aval_text(extra)}"
    return Layer(kind, attribute, aval_text(aval), transform, detail)


def _transform(frame: FrameType | None) -> str:
    """The public transform that is making a trace. A primitive's own rule has none."""
    name = ""
    ends = private_names.BIND_WITH_TRACE, private_names.API_CALLING_BACK
    while frame is not None and frame.f_code.co_name not in ends:
        code = frame.f_code
        if code.co_filename.endswith(private_names.API_FILE):
            name = getattr(code, "co_qualname", code.co_name).split(".")[0].strip("_")
        elif name and not code.co_filename.endswith(private_names.API_WRAPPERS_FILE):
            break
        frame = frame.f_back
    return name
