"""What lies behind the Python interface. Only `live` imports JAX."""

from jaxpr_tui import features

features.install()
