"""Importing and running the user's code, and wording its failures. It must not import JAX first."""
