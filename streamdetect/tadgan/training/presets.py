"""The two sizes of TadGAN, and how each is trained."""

from dataclasses import dataclass, fields, replace

from streamdetect.config.tadgan import TrainConfig
from streamdetect.tadgan.training.networks import Shape


@dataclass(frozen=True)
class Recipe:
    shape: Shape
    latent_size: int
    batch_size: int
    critic_steps: int
    learning_rate: float
    anneal: bool  # The learning rate falls to zero along a cosine.
    reconstruction_weight: float
    steps: int | None = None  # Where set, it wins over `epochs`.
    epochs: int = 35
    betas: tuple[float, float] = (0.9, 0.999)  # Adam's.
    adversarial_every: int = 1  # The critics take part in one step of so many.

    @property
    def windows_a_step(self) -> int:
        return self.batch_size * self.critic_steps


PRESETS = {
    "paper": Recipe(
        Shape(
            fold=1,
            encoder_units=100,
            generator_units=64,
            generator_channels=1,
            filters=64,
            strides=(1, 1, 1, 1),
            code_critic_width=20,
            dropout=True,
        ),
        latent_size=20,
        batch_size=64,
        critic_steps=5,
        learning_rate=0.0005,
        anneal=False,
        reconstruction_weight=10,
    ),
    # Steps for each channel, up to three, so that training takes seconds on any amount of data.
    "compact": Recipe(
        Shape(
            fold=10,
            encoder_units=16,
            generator_units=32,
            generator_channels=16,
            filters=16,
            strides=(3, 2),
            code_critic_width=20,
            dropout=False,
        ),
        latent_size=10,
        batch_size=32,
        critic_steps=1,
        learning_rate=0.01,
        anneal=True,
        reconstruction_weight=1000,
        steps=300,
        betas=(0.8, 0.95),  # So short a run needs a short memory.
        adversarial_every=4,
    ),
}


def recipe_for(config: TrainConfig, channels: int = 1) -> Recipe:
    preset = PRESETS[config.preset]
    given = config.model_dump(include={field.name for field in fields(Recipe)}, exclude_none=True)
    if config.epochs:
        given["steps"] = None
    elif preset.steps:
        given.setdefault("steps", preset.steps * min(channels, 3))
    return replace(preset, **given)
