"""The panes of the HLO and the StableHLO."""
