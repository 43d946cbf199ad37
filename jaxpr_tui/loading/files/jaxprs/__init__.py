"""From a printed jaxpr to a program."""
