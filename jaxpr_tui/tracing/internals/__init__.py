"""Every private name of JAX and its libraries, and every difference between versions."""
