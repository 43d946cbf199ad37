"""The panes beside the tree."""
