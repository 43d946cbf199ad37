"""Setting the tracing process up for `--gpu`, before any code of the user's runs."""

from __future__ import annotations

import os
from contextlib import ExitStack
from typing import Any

from jaxpr_tui.program import gpus
from jaxpr_tui.program.errors import UserError
from jaxpr_tui.program.model import Failure
from jaxpr_tui.tracing.jax_compat import cuda_plugin, hooks
from jaxpr_tui.tracing.user_code import importing

_for_good = ExitStack()


def prepare() -> None:
    if name := os.environ.pop(gpus.NAME_VARIABLE, ""):
        cuda_plugin.look_in(os.environ[gpus.PLUGINS_VARIABLE])
        importing.after_jax(lambda: _pretend(gpus.GPUS[name]))


def obstacle() -> Failure | None:
    """Known at once, and not only after a long trace."""
    try:
        cuda_plugin.check_present()
    except UserError as error:
        return error.failure
    return None


def _pretend(gpu: gpus.Gpu) -> None:
    import jax

    from jaxpr_tui.tracing.jax_compat import cudnn, pretending

    def on_the_cpu(backends: Any) -> Any:
        def start() -> Any:
            if (
                jax.config.jax_platforms != "cpu"
            ):  # A script that is written for GPUs asks for them.
                jax.config.update("jax_platforms", "cpu")
            return backends()

        return start

    _for_good.enter_context(hooks.wrapped("backends", on_the_cpu))
    _for_good.enter_context(pretending.to_be(gpu))
    cudnn.provide_on_cpu()
