"""Adversarial training: Wasserstein losses with a gradient penalty, and the reconstruction loss."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from streamdetect.config.tadgan import TrainConfig
from streamdetect.tadgan.training.networks import Tadgan
from streamdetect.tadgan.training.presets import Recipe, recipe_for
from streamdetect.types.errors import StreamdetectError, UsageError

_log = logging.getLogger(__name__)

_PENALTY_WEIGHT = 10


def train(
    values: NDArray[np.float64],
    starts: NDArray[np.int64],
    config: TrainConfig,
    on_progress: Callable[[str, int, int], None],
    channels: int = 1,
) -> Tadgan:
    """Fit the windows of scaled `values` that begin at `starts`, which must fill at least one step."""
    recipe, device = recipe_for(config, channels), _device(config.device)
    steps = recipe.epochs * (len(starts) // recipe.windows_a_step) if recipe.steps is None else recipe.steps
    _log.debug("Training for %d steps on %s", steps, device)
    with _repeatable(config, device):
        model = Tadgan(recipe.shape, config.window_size, recipe.latent_size).to(device)
        windows = torch.tensor(values, dtype=torch.float32, device=device).unfold(0, config.window_size, 1)
        trainer = _Trainer(model, recipe)
        for step, batches in enumerate(islice(_shuffled(torch.tensor(starts, device=device), recipe), steps)):
            if recipe.anneal:
                trainer.set_rate(recipe.learning_rate * (1 + math.cos(math.pi * step / steps)) / 2)
            update = trainer.rebuild if step % recipe.adversarial_every else trainer.step
            error = update(windows[batches])
            if not math.isfinite(error):
                raise StreamdetectError(f"training diverged at step {step}; lower train.learning_rate")
            on_progress(f"Training on the {device.type} (squared error {error:.4f})", step + 1, steps)
    return model.cpu().eval()


class _Trainer:
    def __init__(self, model: Tadgan, recipe: Recipe) -> None:
        self._model, self._recipe = model, recipe
        # The critics share no weight, so one Adam on the sum of their losses is one Adam each.
        self._critics, self._coders = (
            torch.optim.Adam(
                nn.ModuleList(pair).parameters(), recipe.learning_rate, recipe.betas, 1e-7, fused=True
            )
            for pair in ((model.window_critic, model.code_critic), (model.encoder, model.generator))
        )

    def set_rate(self, rate: float) -> None:
        for optimiser in (self._critics, self._coders):
            optimiser.param_groups[0]["lr"] = rate

    def rebuild(self, batches: Tensor) -> float:
        """Update encoder and generator by the reconstruction loss alone, at less than half the cost."""
        windows = batches[-1]
        error = nn.functional.mse_loss(self._model.generator(self._model.encoder(windows)), windows)
        _descend(self._coders, self._recipe.reconstruction_weight * error)
        return error.item()

    def step(self, batches: Tensor) -> float:
        """Update the critics on each batch, then encoder and generator on the last. Gives its error."""
        model = self._model
        for left, windows in zip(reversed(range(len(batches))), batches, strict=True):
            noise = torch.randn(len(windows), self._recipe.latent_size, device=windows.device)
            with torch.set_grad_enabled(not left):
                codes = model.encoder(windows)
                made = model.generator(noise if left else torch.cat([noise, codes]))
            invented, rebuilt = made[: len(windows)], made[len(windows) :]
            _descend(
                self._critics,
                critic_loss(model.window_critic, windows, invented.detach())
                + critic_loss(model.code_critic, noise, codes.detach()),
            )
        error = nn.functional.mse_loss(rebuilt, windows)
        approval = model.window_critic(invented).mean() + model.code_critic(codes).mean()
        _descend(self._coders, self._recipe.reconstruction_weight * error - approval)
        return error.item()


def critic_loss(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    of_real, of_fake = critic(torch.cat([real, fake])).chunk(2)
    between = torch.lerp(fake, real, torch.rand_like(real[:, :1])).requires_grad_()
    critic.eval()  # The penalty is taken without dropout.
    [slope] = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    critic.train()
    penalty = (torch.linalg.vector_norm(slope, dim=1) - 1).square().mean()
    loss: Tensor = of_fake.mean() - of_real.mean() + _PENALTY_WEIGHT * penalty
    return loss


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(loss, inputs=optimiser.param_groups[0]["params"])
    optimiser.step()


def _shuffled(starts: Tensor, recipe: Recipe) -> Iterator[Tensor]:
    """Each step's batches, epoch after epoch. Windows that do not fill a step sit that epoch out."""
    used = len(starts) - len(starts) % recipe.windows_a_step
    while used:
        order = torch.randperm(len(starts), device=starts.device)[:used]
        yield from starts[order].view(-1, recipe.critic_steps, recipe.batch_size)


def _device(wanted: str) -> torch.device:
    if wanted != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    if wanted == "cuda":
        raise UsageError("train.device is cuda, but PyTorch finds no GPU; set it to auto or cpu")
    return torch.device("cpu")


@contextmanager
def _repeatable(config: TrainConfig, device: torch.device) -> Iterator[None]:
    """Seeds PyTorch, and leaves the caller's random state and threads as they were."""
    threads = torch.get_num_threads()
    with (
        torch.random.fork_rng([device] if device.type == "cuda" else []),
        torch.backends.cudnn.flags(enabled=True, deterministic=True),
    ):
        torch.manual_seed(config.seed)
        # More threads only slow networks this small, and would make the model depend on their number.
        torch.set_num_threads(1 if config.preset == "compact" else threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
