"""Command lines, and the wiring between a session and the processes that trace for it."""
