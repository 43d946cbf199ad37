"""XLA's output by the numbers of the expanded program, and its three reports."""
