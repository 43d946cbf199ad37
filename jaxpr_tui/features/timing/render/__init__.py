"""Shares of the time, beside the rows and in the detail pane."""
