"""The checks that read the values of a run, one in each file."""
