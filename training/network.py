"""Fits a network of the shape that `streamdetect.detector.classifier` runs.

Labels say that an incident lies somewhere in a stretch, and one high score is enough for an event. So the
loss is on the highest score of each group of points.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from streamdetect.detector.classifier import WIDTH
from streamdetect.detector.evidence import RISING, SIZE
from training.examples import Examples

BATCH = 768
ROUNDS = 12  # Each picks the groups' highest points anew.


@dataclass(frozen=True)
class Recipe:
    steps: int
    jitter: np.ndarray | float  # Noise on each input, in its standard deviations. An infinite one is unused.
    decay: float = 0.05
    learning_rate: float = 0.01


class Network(torch.nn.Module):
    def __init__(self, evidence: np.ndarray, used: np.ndarray) -> None:
        super().__init__()
        self.mean = torch.tensor(evidence.mean(axis=0, dtype=float)).float()
        self.per_unit = torch.tensor(used / (evidence.std(axis=0, dtype=float) + 0.05)).float()
        self.bends = torch.tensor([1.0, -1.0]).repeat_interleave(WIDTH // 2)
        shapes = (SIZE, WIDTH), (WIDTH, WIDTH), (WIDTH, 1)
        self.layers = torch.nn.ModuleList(torch.nn.Linear(*shape) for shape in shapes)
        self.keep_rising()

    def forward(self, evidence: torch.Tensor, noise: torch.Tensor | float = 0.0) -> torch.Tensor:
        values = (evidence - self.mean) * self.per_unit + noise
        for layer in self.layers[:-1]:
            values = torch.relu(layer(values) * self.bends) * self.bends
        return self.layers[-1](values)[:, 0]

    @torch.no_grad()
    def logits(self, evidence: np.ndarray) -> np.ndarray:
        return torch.cat([self(part) for part in torch.from_numpy(evidence).split(4096)]).numpy()

    @torch.no_grad()
    def keep_rising(self) -> None:
        first, *later = (layer.weight for layer in self.layers)
        for weights in (first[:, : len(RISING)], *later):
            weights.clamp_(min=0)

    def arrays(self) -> dict[str, np.ndarray]:
        first, second, last = (
            torch.cat([layer.weight.T, layer.bias[None]]).detach().double().numpy() for layer in self.layers
        )
        first[:-1] *= self.per_unit.numpy()[:, None]  # The kernel takes the evidence as it is.
        first[-1] -= self.mean.numpy() @ first[:-1]
        arrays = {"first": first, "second": second, "last": last[:, 0]}
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def fit(sets: list[Examples], recipe: Recipe, seed: int, own_bias: bool = False) -> Network:
    """With `own_bias`, each set gets a bias that is then dropped: its labellers had their own threshold."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    random, examples, used = np.random.default_rng(seed), Examples.join(sets), np.isfinite(recipe.jitter)
    network, biases = Network(examples.evidence[::16], used), torch.zeros(len(sets), requires_grad=own_bias)
    owners = torch.tensor(np.repeat(np.arange(len(sets)), [each.sizes.size for each in sets]))
    jitter, targets = (
        torch.tensor(np.where(used, recipe.jitter, 0)).float(),
        torch.tensor(examples.targets).float(),
    )
    optimiser = torch.optim.AdamW([*network.parameters(), biases], weight_decay=recipe.decay, fused=True)
    margins = torch.tensor([each.margin for each in sets])[owners] * (1.5 * targets - 0.5)
    steps = recipe.steps // ROUNDS
    for number in range(ROUNDS):
        if number == 2:  # By now it is clear which points can never lead their group.
            examples = examples.best_of(network.logits(examples.evidence), 6)
        leads, highest = examples.leads(network.logits(examples.evidence))
        highest -= margins.numpy()
        inputs = torch.from_numpy(examples.evidence[leads])
        # Groups that are already right teach little, so they are drawn less often and weigh more.
        errors = np.abs(torch.sigmoid(torch.tensor(highest)).numpy() - examples.targets)
        urgency = np.sqrt(errors) + 0.02 + 0.3 * examples.targets
        chances = examples.weights * urgency
        weights = torch.tensor(np.average(urgency, weights=examples.weights) / urgency).float()
        batches = torch.tensor(random.choice(leads.size, (steps, BATCH), p=chances / chances.sum()))
        noise = jitter * torch.randn(2 * BATCH, SIZE)
        for step, batch in enumerate(batches, number * steps):
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * (1 - step / recipe.steps)
            logits = (
                network(inputs[batch], noise[step % BATCH :][:BATCH])
                + (biases - biases.mean())[owners[batch]]
            )
            optimiser.zero_grad()
            functional.binary_cross_entropy_with_logits(
                logits - margins[batch], targets[batch], weights[batch]
            ).backward()
            optimiser.step()
            network.keep_rising()
    torch.set_flush_denormal(False)  # It holds for the whole process.
    return network
