"""JAX's objects, read alike in every version. `private_names` lists all that this rests on."""
