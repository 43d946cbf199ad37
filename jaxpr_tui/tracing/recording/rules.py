"""The lines of a custom_vjp or custom_jvp rule, where JAX would record only the forward call."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import Any

from jaxpr_tui.tracing.jax_compat import hooks, private_names, tracebacks
from jaxpr_tui.tracing.jax_compat.tracebacks import RawFrame
from jaxpr_tui.tracing.python import code_owners

# Beyond one of these, a frame has nothing to do with the primitive that is being bound.
_REPLAYS = {*private_names.BACKWARD_PASSES, private_names.EVAL_JAXPR, private_names.BIND_WITH_TRACE}


def calls_a_rule(code: CodeType) -> bool:
    if code.co_name in private_names.RULE_CALLERS:
        return code.co_filename.endswith(private_names.RULES_FILE)
    return code.co_name in private_names.HIJAX_RULE_CALLERS and code.co_filename.endswith(
        private_names.HIJAX_FILE
    )


class RuleLines:
    """While a rule binds a primitive, JAX is handed the real stack in place of the forward one."""

    def __init__(self) -> None:
        self.ambient = hooks.find("source_context")
        # By `id`: two calls of one rule have equal stacks, and different forward calls.
        self._forward: dict[int, tuple[Any, Any]] = {}

    def enter(self, frame: FrameType | None) -> Any:
        """The context to put back after the bind, or None if it has been left as it is."""
        before = self.ambient.context
        has_left_jax = is_in_inner_body = False
        while frame is not None and not (has_left_jax and calls_a_rule(frame.f_code)):
            code = frame.f_code
            if code_owners.owner(code.co_filename) in ("user", "library"):
                has_left_jax = True
            elif code.co_name in _REPLAYS:
                return None
            elif code.co_name in private_names.STAGING_FUNCTIONS:
                if not has_left_jax:
                    return None
                is_in_inner_body = True
            frame = frame.f_back
        if frame is None:
            return None
        real = type(before.traceback).get_traceback()
        if not is_in_inner_body:  # There, the equation that holds the body has the forward call.
            self._forward[id(real)] = real, before.traceback
        self.ambient.context = before.replace(traceback=real)
        return before

    def has(self, traceback: Any) -> bool:
        return id(traceback) in self._forward

    def frames(self, traceback: Any, nested: bool) -> list[RawFrame]:
        """Those of the rule, if it made the equation, and then those of the forward call."""
        frames: list[RawFrame] = []
        while self.has(traceback):
            own = tracebacks.all_frames(traceback)
            end = next((i for i, (code, _) in enumerate(own) if calls_a_rule(code)), len(own))
            frames += own[:end]
            traceback = self._forward[id(traceback)][1]
        return frames + tracebacks.raw_frames(traceback, nested)

    def __len__(self) -> int:
        return len(self._forward)

    def clear(self) -> None:
        self._forward.clear()
