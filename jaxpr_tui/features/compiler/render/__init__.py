"""Instructions as lines, and what the detail pane says of an equation's kernel."""
