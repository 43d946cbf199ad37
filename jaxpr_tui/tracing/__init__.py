"""Load a target, trace it with JAX, and turn the jaxpr into a `Program`."""
