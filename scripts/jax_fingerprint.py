"""Print the installed JAX's entry for `self_checks.TESTED`: python -m scripts.jax_fingerprint"""

import jax  # noqa: F401

from jaxpr_tui.tracing.jax_compat import self_checks

if __name__ == "__main__":
    print(f'    "{self_checks.fingerprint()}",')
