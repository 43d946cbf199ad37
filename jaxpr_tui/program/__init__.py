"""Private. A traced program as immutable plain data, and the forms it travels in."""
