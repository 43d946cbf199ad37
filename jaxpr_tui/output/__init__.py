"""Programs, reports and diffs as text and as JSON, piece by piece."""
