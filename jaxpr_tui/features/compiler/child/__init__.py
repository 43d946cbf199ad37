"""Lowering and compiling in the tracing process, and reading what XLA decided."""
