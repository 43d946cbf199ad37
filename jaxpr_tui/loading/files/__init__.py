"""Reading the files that JAX and XLA write, without JAX and without running anything."""
