"""Pages, which take the place of the tree for a while."""
