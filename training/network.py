"""Fits the network of `streamdetect.detector.classifier`.

Labels say that an incident lies somewhere in a stretch, and one high score is enough for an event. So the
loss is on the highest score of each group of points.
"""

import numpy as np
import torch
from torch.nn import functional

from streamdetect.detector.classifier import WIDTH
from streamdetect.detector.evidence import RISING, SIZE
from training.examples import Examples

ROUNDS = 40  # Each picks the groups' highest points anew.
BATCH = 512
LEARNING_RATE = 0.01
DECAY = 0.05
JITTER = 0.1  # In standard deviations of each input.
MISS_COST = 2.0  # Of a missed incident, in false events. F1 is highest at about this rate.
EASY_SHARE = 0.05  # Of the normal groups that score low, only this share is used in a round.


class Network(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(
            torch.nn.Linear(*shape) for shape in ((SIZE, WIDTH), (WIDTH, WIDTH), (WIDTH, 1))
        )
        self.keep_rising()

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for layer in self.layers[:-1]:
            convex, concave = layer(values).chunk(2, dim=1)
            values = torch.cat([convex.clamp(min=0), concave.clamp(max=0)], dim=1)
        return self.layers[-1](values)[:, 0]

    @torch.no_grad()
    def keep_rising(self) -> None:
        first, *later = (layer.weight for layer in self.layers)
        for weights in (first[:, : len(RISING)], *later):
            weights.clamp_(min=0)


def fit(examples: Examples, seed: int = 0) -> dict[str, np.ndarray]:
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    random, labels = np.random.default_rng(seed), examples.labels
    mean, scale = (
        examples.evidence.mean(axis=0, dtype=float),
        examples.evidence.std(axis=0, dtype=float) + 0.05,
    )
    inputs = torch.from_numpy((examples.evidence - mean.astype(np.float32)) / scale.astype(np.float32))
    network, starts = Network(), np.cumsum(examples.sizes) - examples.sizes
    optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=DECAY, fused=True)
    for number in range(ROUNDS):
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - number / ROUNDS)
        if number % 2 == 0:
            with torch.no_grad():
                logits = torch.cat([network(part) for part in inputs.split(8192)]).numpy()
            highest = np.maximum.reduceat(logits, starts)
            leads = np.maximum.reduceat(
                (logits == highest.repeat(examples.sizes)) * np.arange(logits.size), starts
            )
        chance = np.where(labels | (highest > np.quantile(highest[~labels], 1 - EASY_SHARE)), 1, EASY_SHARE)
        weights = torch.tensor(
            examples.weights * np.where(labels, MISS_COST, 1) / chance, dtype=torch.float32
        )
        chosen = random.permutation(np.flatnonzero(random.random(labels.size) < chance))
        for batch in np.array_split(chosen, chosen.size // BATCH):
            noisy = inputs[leads[batch]] + JITTER * torch.randn(batch.size, SIZE)
            wanted = torch.tensor(labels[batch], dtype=torch.float32)
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(network(noisy), wanted, weights[batch]).backward()
            optimiser.step()
            network.keep_rising()
    first, second, last = (
        torch.cat([layer.weight.T, layer.bias[None]]).detach().double().numpy() for layer in network.layers
    )
    first[:-1] /= scale[:, None]  # The first layer takes the inputs as they are.
    first[-1] -= mean @ first[:-1]
    arrays = {"first": first, "second": second, "last": last[:, 0]}
    return {name: array.astype(np.float32) for name, array in arrays.items()}
