"""StableHLO and the optimized HLO, as plain data."""
