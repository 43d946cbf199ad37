"""Testing custom rules against finite differences of their own functions."""
