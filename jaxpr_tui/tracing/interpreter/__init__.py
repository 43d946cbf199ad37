"""Running a jaxpr one equation at a time, for observers. It knows nothing of what they look for."""
