"""JAX's kinds of random key."""

from __future__ import annotations

import gc
import importlib
import sys
from contextlib import suppress
from typing import Any

from jax.extend import random

# These define their keys when they are imported.
_PALLAS = {
    "pl": "jax.experimental.pallas.tpu",
    "plfry": "jax.experimental.pallas.ops.tpu.random.threefry",
    "pllox": "jax.experimental.pallas.ops.tpu.random.philox",
}


def implementations(wanted: str) -> dict[str, Any]:
    """By the tag that a key's type is printed with, and by name."""
    if wanted in _PALLAS:
        with suppress(ImportError):
            importlib.import_module(_PALLAS[wanted])
    kind = type(random.threefry_prng_impl)
    found = list(getattr(sys.modules[kind.__module__], "prngs", {}).values())
    if wanted and all(wanted not in (it.tag, it.name) for it in found):
        # One that a user defines is in no registry.
        found += [it for it in gc.get_objects() if type(it) is kind]
    return {label: it for it in found for label in (it.name, it.tag)}
