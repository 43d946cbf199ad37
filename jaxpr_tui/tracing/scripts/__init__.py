"""Running a script as Python would, and catching what it traces."""
