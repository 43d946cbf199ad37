"""What the checks share: following values, reading source, and watching a run."""
