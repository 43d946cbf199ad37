"""Pure functions of a `Program`: uses, origins, slices, queries, reports and diffs."""
