"""Building a function and its arguments from a command line, and tracing it."""
