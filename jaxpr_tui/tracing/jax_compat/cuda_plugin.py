"""Finding JAX's CUDA plugin, and loading it only as a compiler.

In an environment, that plugin would print an error in each JAX program that finds no GPU. So it may
also lie in a folder of its own, where only a process that compiles for a GPU looks.
"""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import os
import re
import shlex
import sys
from functools import cache
from typing import Any
from unittest import mock

from jaxpr_tui.program.errors import UserError, user_error
from jaxpr_tui.tracing.jax_compat import private_names

_OLDEST, _TESTED = (0, 10), "0.12.1"
_PLUGINS = {13: "jax_cuda13_plugin", 12: "jax_cuda12_plugin"}  # By the release of CUDA.
_folder = ""


def _jaxlib_version() -> str:
    try:
        return importlib.metadata.version("jaxlib")
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def _release() -> int | None:
    return next((it for it, name in _PLUGINS.items() if importlib.util.find_spec(name)), None)


def look_in(plugins: str) -> None:
    """Best before JAX is imported, which then also finds the plugin's own kernels."""
    global _folder
    python = "{}.{}".format(*sys.version_info)
    _folder = os.path.join(plugins, f"jax{_jaxlib_version()}-python{python}")
    if _release() is None and os.path.isdir(_folder):
        sys.path.append(_folder)


def check_present() -> None:
    """It does not import JAX, which the user's module must be the first to do."""
    version = _jaxlib_version()
    if sys.platform != "linux":
        raise user_error(
            "--gpu needs JAX's CUDA plugin, which exists only for Linux.",
            "Run it with --hlo -o FILE on any Linux machine or in a container, which needs no GPU."
            " That file opens here.",
        )
    if version != "unknown" and tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        raise user_error(
            f"--gpu needs JAX 0.10 or later, and this is {version}.",
            "Upgrade JAX, or name another environment with --python.",
        )
    if _release() is None:
        raise _how_to_install("--gpu needs JAX's CUDA plugin, though no GPU and no driver.")


def _how_to_install(cause: str) -> UserError:
    version = _jaxlib_version()
    words = [sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade", "--target", _folder]
    words += [f"jax-cuda13-plugin=={version}", f"jax-cuda13-pjrt=={version}"]
    command = shlex.join([*words, "nvidia-cuda-nvcc", "nvidia-nvvm"])
    step = f"This puts it, about 700 MB, where no other program looks:\n{command}"
    if version != _TESTED:
        step += f"\nIf pip finds none for JAX {version}, use JAX {_TESTED}."
    return user_error(cause, step)


def check_tools(error: Exception) -> None:
    """For an error of a compile."""
    if any(tool in str(error) for tool in ("ptxas", "libdevice", "PTX compilation provider")):
        reason = str(error).strip().partition("\n")[0][:200]
        raise _how_to_install(f"--gpu also needs NVIDIA's assembler: {reason}")


def tools_folder() -> str | None:
    nvidia = importlib.util.find_spec("nvidia")
    for root in (nvidia.submodule_search_locations or ()) if nvidia else ():
        for name in ("cu13", "cuda_nvcc"):
            if os.path.isfile(os.path.join(root, name, "bin", "ptxas")):
                return os.path.join(root, name)
    return None


@cache
def topology_maker() -> Any:
    """JAX has loaded the plugin itself if it could see it when it looked for devices."""
    import jax

    check_present()
    jax.devices()
    bridge = sys.modules[private_names.BRIDGE]
    makers = getattr(bridge, private_names.TOPOLOGY_MAKERS)
    if "cuda" not in makers:
        with mock.patch.dict(os.environ, JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1"):
            importlib.import_module(f"jax_plugins.xla_cuda{_release()}").initialize()
        # It must not be tried as a backend, should the caller's JAX ever look for devices again.
        registration = getattr(bridge, private_names.BACKEND_MAKERS).pop("cuda")
        for callback in getattr(bridge, private_names.PLUGIN_CALLBACKS):
            callback(c_api=registration.c_api)
    return makers["cuda"]
