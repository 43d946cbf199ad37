from mylib.layers import block


def step(x):
    return block(x).sum()
