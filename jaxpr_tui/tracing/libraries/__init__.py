"""One adapter for each library other than JAX. None imports its library before the user has."""
