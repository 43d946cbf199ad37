"""One module for each command: its `read` gives the `Options`, and its `main` the exit code."""
