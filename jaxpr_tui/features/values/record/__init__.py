"""What a run has computed, as plain data."""
