"""The keys that run the program, go to a NaN, choose an iteration and open an array."""
