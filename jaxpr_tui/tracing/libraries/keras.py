"""Keras: its weights have names that JAX is never told, and `fit` writes the step itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from jaxpr_tui.tracing.jax_compat.hooks import drop_own_frames, replaced
from jaxpr_tui.tracing.libraries.adapters import Adapter, NameInput


def _own(name: str) -> Any:
    """None while Keras is still being imported, and in Keras 2."""
    return getattr(sys.modules.get("keras"), name, None)


class Keras(Adapter):
    def is_users_program(self, function: Any) -> bool:
        return isinstance(getattr(function, "__self__", None), _own("Model") or ())

    def naming_inputs(
        self, name: NameInput, report: Callable[[Exception], None]
    ) -> AbstractContextManager[None]:
        """Every stateless call pairs the variables with their values in a `StatelessScope`."""

        def wrap(initialise: Any) -> Any:
            def naming(scope: Any, /, state_mapping: Any = None, *args: Any, **kwargs: Any) -> None:
                try:
                    pairs = list(state_mapping or ())
                    initialise(scope, pairs, *args, **kwargs)
                except BaseException as error:
                    drop_own_frames(error)
                    raise
                try:
                    for variable, value in pairs:
                        name(value, variable.path)
                except Exception as fault:
                    report(fault)

            return naming

        scope = _own("StatelessScope")
        return replaced(scope, "__init__", wrap) if scope else nullcontext()


ADAPTER = Keras()
