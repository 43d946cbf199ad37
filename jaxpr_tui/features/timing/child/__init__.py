"""Running the compiled program under JAX's profiler, in the tracing process."""
