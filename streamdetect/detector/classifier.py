"""A small network that turns evidence into a probability. `make model` trains it; `classifier.npz` holds it.

All weights after the first layer, and those of the rising evidence in it, are at least 0, and every unit is
a rising function. So more evidence never gives a lower probability.
"""

import math
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from streamdetect.detector.evidence import SIZE
from streamdetect.detector.jit import Record, Records, helper, subroutine

FILE = Path(__file__).with_suffix(".npz")
WIDTH = 64  # Of both hidden layers.
_ZERO = np.float32(0)

CLASSIFIER = np.dtype(
    [
        ("first", "f4", (SIZE + 1, WIDTH)),  # Each layer's last row is its bias.
        ("second", "f4", (WIDTH + 1, WIDTH)),
        ("last", "f4", (WIDTH + 1,)),
        ("hidden", "f4", (3, WIDTH)),  # Scratch space.
    ]
)
LAYERS = ("first", "second", "last")


def assembled(arrays: Mapping[str, Records]) -> Records:
    network = np.zeros((), CLASSIFIER)
    for layer in LAYERS:
        network[layer] = arrays[layer]
    return network


@cache
def shipped() -> Records:
    with np.load(FILE) as arrays:
        return assembled(arrays)


@subroutine
def logit(network: Record, evidence: Records) -> float:
    hidden, last = network["hidden"], network["last"]
    _layer(network["first"][:], evidence, hidden[2], hidden[0])
    _layer(network["second"][:], hidden[0], hidden[2], hidden[1])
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
def _layer(weights: Records, inputs: Records, sums: Records, out: Records) -> None:
    """Half of the units bend upwards and half downwards, so that their sum can take any rising shape."""
    for unit in range(WIDTH):
        sums[unit] = weights[inputs.size, unit]
    whole = inputs.size - inputs.size % 4
    for i in range(0, whole, 4):  # Four inputs a pass, as `sums` would otherwise be stored for each.
        a, b, c, d, rows = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3], weights[i : i + 4]
        for unit in range(WIDTH):
            sums[unit] += (a * rows[0, unit] + b * rows[1, unit]) + (c * rows[2, unit] + d * rows[3, unit])
    for i in range(whole, inputs.size):
        for unit in range(WIDTH):
            sums[unit] += inputs[i] * weights[i, unit]
    for unit in range(WIDTH):
        out[unit] = max(sums[unit], _ZERO) if unit < WIDTH // 2 else min(sums[unit], _ZERO)
