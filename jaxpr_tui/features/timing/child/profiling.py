"""Making calls under JAX's profiler."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from jaxpr_tui.program.errors import user_error
from jaxpr_tui.tracing.user_code.failures import brief
from jaxpr_tui.xla.profile import CALL, Profile, read

NO_EVENTS = "With this JAX and backend, the profiler gives no events for kernels."


def check_available() -> None:
    if getattr(jax.profiler, "ProfileData", None) is None:
        raise user_error(NO_EVENTS, "A newer JAX does.")


def profiled(
    prepare: Callable[[], Any], call: Callable[[Any], Any], repeats: int, backend: str
) -> Profile:
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0  # It would slow each call down, and say nothing of kernels.
    with tempfile.TemporaryDirectory(prefix="jaxpr-tui-") as directory:
        try:
            jax.profiler.start_trace(directory, profiler_options=options)
        except RuntimeError as error:  # The script may be profiling already.
            raise user_error(f"The profiler cannot start: {brief(error)}") from None
        try:
            for _ in range(repeats):
                arguments = prepare()
                with jax.profiler.TraceAnnotation(CALL):
                    call(arguments)
        finally:
            jax.profiler.stop_trace()
        return read((path.read_bytes() for path in Path(directory).rglob("*.xplane.pb")), backend)
