"""From a TARGET and its ARGs, as typed, to a traced jaxpr."""

from __future__ import annotations

import inspect
import re
import shlex
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import jax

from jaxpr_tui.program import transforms as syntax
from jaxpr_tui.program.errors import UserError, usage_error, user_error
from jaxpr_tui.program.model import Failure
from jaxpr_tui.protocol.job import Job, Target
from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr
from jaxpr_tui.tracing.recording.tracers import Recorder
from jaxpr_tui.tracing.target import binding, trace
from jaxpr_tui.tracing.target.expressions import Evaluator, abstractly
from jaxpr_tui.tracing.target.transforms import EvaluatedTransform
from jaxpr_tui.tracing.user_code.failures import running_user_code

Given = list[tuple[str | None, Any]]
_OFFERED = 20


def trace_target(
    job: Job, module: ModuleType, expression: str, recorder: Recorder, stage: Callable[[str], None]
) -> tuple[TracedJaxpr, tuple[str, ...]]:
    """The traced jaxpr, and the parameters whose shapes were assumed."""
    target = job.target
    assert target is not None
    if not expression:
        raise _offer_functions(target, module)
    evaluator = Evaluator(module)
    stage("Building the arguments")
    with recorder.recording():
        value = evaluator.value(expression, is_argument=False)
    if traced := trace.already_traced(value):
        if target.arguments or target.transforms:
            raise usage_error(f"{expression} is already traced.", "Leave out the ARGs and -t.")
        return traced, ()
    function, given = _function_and_arguments(target, expression, value, evaluator)
    function = _with_instance(function, expression, given or [], evaluator)
    name = trace.function_name(function)
    bound = binding.bind(function, name, given or [], evaluator.types, may_assume=given is None)
    steps = [
        EvaluatedTransform(step.name, *evaluator.value(f"(lambda *a, **k: (a, k))({step.options})"))
        for step in syntax.parse(target.transforms)
    ]
    stage(f"Tracing {name}")
    jax.clear_caches()  # A body that is found in a cache would have no tracers recorded.
    try:
        with running_user_code("Tracing"):
            traced = trace.trace(function, bound.args, bound.kwargs, recorder, steps, target.axes)
    except UserError as error:
        raise UserError(with_next_step(error.failure, job, bound.assumed)) from None
    arguments = tuple(map(evaluator.recipes.in_place_of, traced.arguments))
    return traced._replace(arguments=arguments), bound.assumed


def with_next_step(failure: Failure, job: Job, assumed: tuple[str, ...]) -> Failure:
    """Add the command line that is likely to mend it."""
    target = job.target
    assert target is not None
    steps = syntax.parse(target.transforms)
    if "Gradient only defined for scalar-output" in failure.message and steps:
        words = []
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            words.append(f"{step.name}({step.options})" if step.options else step.name)
            if step.name.endswith("grad") and following != syntax.Transform("sum"):
                words.append("sum")
        advice = f"-t {shlex.quote(','.join(words))}"
        return failure._replace(
            hint=f"Put sum after grad, to reduce its output to a scalar: {advice}"
        )
    if not assumed or failure.hint:
        return failure
    examples = (f"{name}={'key' if re.search('key|rng', name) else 'f32[8,8]'}" for name in assumed)
    command = shlex.join(job._replace(source=target._replace(arguments=tuple(examples))).words())
    return failure._replace(
        hint=f"f32[3] was assumed for {', '.join(assumed)}. Give the real types, pytrees or "
        f"expressions, as in:\n  jaxpr-tui {command}"
    )


def _function_and_arguments(
    target: Target, expression: str, value: Any, evaluator: Evaluator
) -> tuple[Any, Given | None]:
    supplied = None
    if isinstance(value, (tuple, list)) and len(value) == 2 and callable(value[0]):
        value, supplied = value
    if not callable(value):
        raise user_error(
            f"{expression} is of type {type(value).__name__}, which cannot be traced.",
            "A TARGET is a function, a (function, args) pair, a jaxpr or a Traced.",
        )
    if target.arguments:
        return value, list(map(evaluator.argument, target.arguments))
    if supplied is None and (supplied := evaluator.names.get(f"{expression}_args")) is None:
        return value, None
    if callable(supplied):
        with running_user_code(f"Calling {expression}_args"):
            supplied = abstractly(lambda _, make=supplied: make(), [], evaluator.recipes)
    if not isinstance(supplied, (tuple, list)):
        raise user_error(
            f"The arguments supplied for {expression} are of type {type(supplied).__name__}.",
            "Make them a tuple. A single argument needs a comma: (x,)",
        )
    return value, [(None, argument) for argument in supplied]


def _with_instance(function: Any, expression: str, given: Given, evaluator: Evaluator) -> Any:
    """`Class.method` is called on `Class()`, unless the first ARG is an instance."""
    path, _, method = expression.rpartition(".")
    if not (path and all(map(str.isidentifier, expression.split(".")))):
        return function
    owner = evaluator.value(path, is_argument=False)
    if not isinstance(owner, type) or not isinstance(inspect.unwrap(function), FunctionType):
        return function
    member = inspect.getattr_static(owner, method, None)
    is_unbound = not isinstance(member, (staticmethod, classmethod))
    has_self = "self" in inspect.signature(function).parameters
    if not (is_unbound and has_self) or any(isinstance(value, owner) for _, value in given):
        return function
    try:
        inspect.signature(owner).bind()
    except (TypeError, ValueError):
        raise usage_error(
            f"{expression} needs an instance.", f"Build one in the TARGET: '{path}(...).{method}'"
        ) from None
    return evaluator.value(f"{path}().{method}", is_argument=False)


def _offer_functions(target: Target, module: ModuleType) -> UserError:
    place = target.target.rstrip(":")
    names = [
        name
        for name, value in vars(module).items()
        if callable(value)
        and not (name.startswith("_") or name.endswith("_args") or isinstance(value, type))
        and getattr(value, "__module__", None) == module.__name__
    ]
    lines = [f"  jaxpr-tui {shlex.quote(f'{place}:{name}')}" for name in names[:_OFFERED]]
    if len(names) > _OFFERED:
        lines.append(f"  … and {len(names) - _OFFERED} more")
    return usage_error(
        f"Which function of {place}?" if names else f"{place} defines no function.",
        "\n".join([*lines, run_hint(place)]),
    )


def run_hint(place: str) -> str:
    script = shlex.quote(place) if place.endswith(".py") else f"-m {shlex.quote(place)}"
    return f"To run it as a script and catch what it traces: jaxpr-tui run {script}"
