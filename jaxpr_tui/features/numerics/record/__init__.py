"""The answers of this feature, as plain data."""
