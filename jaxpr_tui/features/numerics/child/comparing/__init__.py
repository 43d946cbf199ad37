"""Running two programs in turn, and finding by value where they part."""
