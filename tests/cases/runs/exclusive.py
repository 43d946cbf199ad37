"""Stands in for a TPU, which one process at a time may open."""

import fcntl
import pathlib

import jax.numpy as jnp

chip = pathlib.Path(__file__).with_suffix(".lock").open("w")
fcntl.flock(chip, fcntl.LOCK_EX | fcntl.LOCK_NB)


def old(x):
    return jnp.sin(x)


def new(x):
    return jnp.cos(x) + 1
