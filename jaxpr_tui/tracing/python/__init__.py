"""Python itself, looked at without JAX: owners of files, contents of objects, and bytecode."""
