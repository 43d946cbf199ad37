"""Watching JAX at work: its tracers, Python's names and frames, and the calls of jits."""
