"""One report for each answer."""
