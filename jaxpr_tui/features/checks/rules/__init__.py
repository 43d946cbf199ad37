"""One file for each check. The manual and `--explain` are made from them."""
