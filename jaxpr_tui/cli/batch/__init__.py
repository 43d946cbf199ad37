"""The commands without a UI: they write text, JSON or a snapshot, and return the exit code."""
