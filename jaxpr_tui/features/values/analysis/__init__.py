"""The values by the numbers of the expanded program: the `nans` report, terms and JSON."""
