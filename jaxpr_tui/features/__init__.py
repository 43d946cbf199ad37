"""One folder for each feature, whose `__init__` declares all that it adds to the core."""

from jaxpr_tui.extension import installed

NAMES = ["checks", "values", "numerics", "compiler", "timing"]


def install() -> None:
    installed.install(f"{__name__}.{name}" for name in NAMES)
