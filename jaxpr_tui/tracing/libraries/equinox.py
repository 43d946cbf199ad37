"""Equinox: its filtered jit and pmap."""

from __future__ import annotations

from types import FrameType
from typing import Any

from jaxpr_tui.tracing.libraries.adapters import Adapter


class Equinox(Adapter):
    plumbing = ("equinox._jit", "equinox._module")
    traces_only_arrays = True

    def is_jitted(self, function: Any) -> bool:
        return type(function).__name__.endswith("_JitWrapper")

    def is_rehearsal(self, frame: FrameType) -> bool:
        return frame.f_code.co_name == "_filter_pmap_cache"


ADAPTER = Equinox()
