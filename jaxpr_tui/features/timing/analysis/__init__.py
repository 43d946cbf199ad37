"""The times by the numbers of the expanded program, and the `time` report."""
