"""What the tracing process keeps of a trace, to answer questions about it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import jax

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.program.model import Attachment, Program
from jaxpr_tui.tracing.convert.traced_jaxpr import TracedJaxpr
from jaxpr_tui.tracing.jax_compat import caches, jaxprs, pretending, ranks, settings
from jaxpr_tui.tracing.kept.keeping import KeptBodies, RealCall
from jaxpr_tui.tracing.kept.recipes import is_bare_type
from jaxpr_tui.tracing.recording.rule_calls import RuleCall

_WIDE = {"f64", "i64", "u64", "c128"}


def _spans_processes(traced: TracedJaxpr, bodies: list[Any]) -> bool:
    trace = traced.trace
    places = [trace.mesh, *trace.in_shardings, *trace.placements, *trace.out_shardings]
    for body in bodies:
        places += [getattr(const, "sharding", None) for const in jaxprs.consts_of(body)]
        places += [it for equation in jaxprs.opened(body).eqns for it in equation.params.values()]
    return any(map(_is_elsewhere_too, places))


def _is_elsewhere_too(place: Any) -> bool:
    if isinstance(place, jax.sharding.NamedSharding):
        place = place.mesh
    if isinstance(place, jax.sharding.AbstractMesh):
        return bool(place.size > jax.local_device_count())
    if isinstance(place, jax.sharding.Mesh):
        return not place.empty and place.size > len(place.local_devices)
    return isinstance(place, jax.sharding.Sharding) and not place.is_fully_addressable


class KeptTrace:
    """`bodies` are the jaxprs behind the bodies of `program`, with the top level last.

    `captured` and `arguments` fill the top level's inputs, and are empty if they are not known.
    It `is_replaceable` if another process could trace it again.
    """

    def __init__(
        self,
        program: Program,
        traced: TracedJaxpr,
        bodies: list[Any],
        may_hold_arrays: bool,
        rule_calls: Sequence[RuleCall],
        is_replaceable: bool = False,
        will_run: bool = False,
    ) -> None:
        has_data = may_hold_arrays and len(traced.arguments) == len(program.bodies[-1].input_names)
        is_bare = not has_data or any(map(is_bare_type, traced.arguments))
        self.program = program._replace(has_bare_types=is_bare, described=pretending.described())
        self.trace = traced.trace._replace(jaxpr=None, captured=())
        self.captured: tuple[Any, ...] = ()
        self.arguments: tuple[Any, ...] = ()
        self.call: RealCall | None = None  # A script's, which takes the place of those two.
        self.memory: dict[str, Any] = {}  # What one answer leaves for the next, such as a compile.
        self.answers: dict[str, Attachment] = {}  # Those that were given at a script's calls.
        self.spans_processes = ranks.count() > 1 and _spans_processes(traced, bodies)
        # By kind and request, what the ranks have answered together and none could alone.
        self.joint_answers: dict[tuple[str, str], Attachment] = {}
        self.rule_calls, self.is_replaceable = rule_calls, is_replaceable
        self._bodies: list[Any] | None = None
        self._loosely_kept: KeptBodies | None = None
        if program.failure is None and may_hold_arrays:
            self.captured, self.arguments = traced.trace.captured, traced.arguments
            self._bodies = bodies
        elif program.failure is None:
            self._loosely_kept = KeptBodies(bodies, will_run)

    def hold(self) -> None:
        """Once a script has ended, there is no harm in keeping its arrays."""
        if self._loosely_kept:
            self._bodies, self._loosely_kept = self._loosely_kept.best(), None

    @contextmanager
    def lent(self) -> Iterator[None]:
        """While a script goes on. Nothing of an answer stays, since it may hold an argument."""
        before = self._bodies
        self._bodies = self._loosely_kept.best() if self._loosely_kept else before
        try:
            yield
        finally:
            self._bodies = before
            self.memory.clear()

    @contextmanager
    def at(self, call: RealCall) -> Iterator[None]:
        """For a question about another call than the one that is kept."""
        before, self.call = self.call, call
        try:
            yield
        finally:
            self.call = before

    def bodies(self) -> list[Any]:
        if self._bodies is None:
            raise user_error("The script has freed this program. --stop-at would keep it.")
        return self._bodies

    @contextmanager
    def as_traced(self, overrides: Mapping[str, Any] | None = None) -> Iterator[None]:
        """JAX's settings as they were during the trace, and no persistent cache, in this thread."""
        config = {**dict(self.trace.config), **(overrides or {})}
        # A function can turn 64 bits on for a part of itself, and JAX would narrow that part again.
        if any(aval.dtype in _WIDE for aval in self.program.avals):
            config["jax_enable_x64"] = True
        with settings.restored(config.items()), caches.bypassed():
            yield
