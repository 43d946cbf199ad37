"""How a feature declares what it adds, and where the core looks that up. It imports nothing."""
