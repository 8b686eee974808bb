"""A small network that turns evidence into a probability. `make model` trains it; `classifier.npz` holds it.

All weights after the first layer, and those of the rising evidence in it, are at least 0, and every unit is
a rising function. So more evidence never gives a lower probability.
"""

import math
from functools import cache
from importlib.resources import files

import numpy as np

from streamdetect.detector.evidence import SIZE
from streamdetect.detector.jit import Record, Records, helper

WIDTH = 64  # Of both hidden layers.

CLASSIFIER = np.dtype(
    [
        ("first", "f4", (SIZE + 1, WIDTH)),  # Each layer's last row is its bias.
        ("second", "f4", (WIDTH + 1, WIDTH)),
        ("last", "f4", (WIDTH + 1,)),
        ("hidden", "f4", (2, WIDTH)),  # Scratch space.
    ]
)
LAYERS = ("first", "second", "last")


@cache
def shipped() -> Records:
    network = np.zeros((), CLASSIFIER)
    with files(__package__).joinpath("classifier.npz").open("rb") as file, np.load(file) as arrays:
        for layer in LAYERS:
            network[layer] = arrays[layer]
    return network


@helper
def logit(network: Record, evidence: Records) -> float:
    hidden, last = network["hidden"], network["last"]
    _layer(network["first"], evidence, hidden[0])
    _layer(network["second"], hidden[0], hidden[1])
    total = float(last[WIDTH])
    for unit in range(WIDTH):
        total += last[unit] * hidden[1, unit]
    return total


@helper
def surprise(network: Record, evidence: Records) -> float:
    """-log2(1 - p) for the probability p of an incident: 1 at even odds, and a sum over several chances."""
    odds = logit(network, evidence)
    return (max(odds, 0.0) + math.log1p(math.exp(-abs(odds)))) / math.log(2)


@helper
def _layer(weights: Records, inputs: Records, out: Records) -> None:
    """Half of the units bend upwards and half downwards, so that their sum can take any rising shape."""
    for unit in range(WIDTH):
        out[unit] = weights[inputs.size, unit]
    for i in range(inputs.size):
        value, row = inputs[i], weights[i]
        for unit in range(WIDTH):
            out[unit] += value * row[unit]
    for unit in range(WIDTH):
        out[unit] = max(out[unit], 0) if unit < WIDTH // 2 else min(out[unit], 0)
