"""Equations, reports and diffs as styled spans. Nothing here has state."""
