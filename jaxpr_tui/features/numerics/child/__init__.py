"""The runs behind each answer, in the tracing process."""
