"""What the answers add to the tree."""
