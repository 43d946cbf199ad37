"""The values beside the rows, in the detail pane, and as a picture of one array."""
