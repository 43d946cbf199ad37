"""The measured times, as plain data."""
