import numpy as np

LOWER, UPPER = np.tril(np.ones((8, 8), "f4")), np.triu(np.ones((8, 8), "f4"))


def causal(x):
    return x * LOWER


def leaky(x):
    return x * UPPER
