"""The checks that read what XLA has made, one in each file."""
