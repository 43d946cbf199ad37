"""HLO, buffer assignments and profiles as plain data. None of it needs JAX."""
