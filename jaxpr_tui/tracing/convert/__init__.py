"""JAX's objects as the plain data of a `Program`."""
