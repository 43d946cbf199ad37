"""Where everything goes in a window, and drawing it there."""
