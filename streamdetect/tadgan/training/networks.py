"""TadGAN's four networks. A batch of windows is (batch, steps), and a batch of codes (batch, latent size)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

LEAK = 0.2
FILTER_WIDTH = 5


@dataclass(frozen=True)
class Shape:
    fold: int  # Values that an LSTM reads or writes in one of its steps.
    encoder_units: int
    generator_units: int
    generator_channels: int  # Of the sequence that the generator unfolds a code into.
    filters: int
    strides: tuple[int, ...]  # One for each convolution.
    code_critic_width: int
    dropout: bool


class BiLstm(nn.Module):
    """Each direction is an LSTM of its own, because each has its own input dropout."""

    def __init__(self, inputs: int, units: int, dropout: float = 0) -> None:
        super().__init__()
        self.ahead, self.back = (nn.LSTM(inputs, units, batch_first=True) for _ in range(2))
        self._dropout = dropout

    def forward(self, sequence: Tensor) -> Tensor:
        ahead, _ = self.ahead(self._dropped(sequence))
        back, _ = self.back(self._dropped(sequence).flip(1))
        return torch.cat([ahead, back.flip(1)], 2)

    def _dropped(self, sequence: Tensor) -> Tensor:
        """One mask holds for all of a sequence's steps."""
        if not (self.training and self._dropout):
            return sequence
        return sequence * nn.functional.dropout(torch.ones_like(sequence[:, :1]), self._dropout)


class Encoder(nn.Module):
    def __init__(self, shape: Shape, window: int, latent: int) -> None:
        super().__init__()
        self.fold = shape.fold
        self.padding = -window % shape.fold
        self.lstm = BiLstm(shape.fold, shape.encoder_units)
        self.dense = nn.Linear((window + self.padding) // shape.fold * 2 * shape.encoder_units, latent)

    def forward(self, windows: Tensor) -> Tensor:
        steps = nn.functional.pad(windows, (self.padding, 0)).view(len(windows), -1, self.fold)
        codes: Tensor = self.dense(self.lstm(steps).flatten(1))
        return codes


class Generator(nn.Module):
    def __init__(self, shape: Shape, window: int, latent: int) -> None:
        super().__init__()
        self.window, self.channels = window, shape.generator_channels
        units, dropout = shape.generator_units, 0.2 * shape.dropout
        self.unfold = nn.Linear(latent, -(-window // (2 * shape.fold)) * self.channels)
        self.coarse = BiLstm(self.channels, units, dropout)
        self.fine = BiLstm(2 * units, units, dropout)
        self.dense = nn.Linear(2 * units, shape.fold)

    def forward(self, codes: Tensor) -> Tensor:
        coarse = self.coarse(self.unfold(codes).unflatten(1, (-1, self.channels)))
        fine = self.fine(coarse.repeat_interleave(2, 1))
        return torch.tanh(self.dense(fine).flatten(1)[:, : self.window])


class WindowCritic(nn.Module):
    def __init__(self, shape: Shape, window: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        channels = 1
        for stride in shape.strides:
            convolution = nn.Conv1d(channels, shape.filters, FILTER_WIDTH, stride)
            layers += convolution, nn.LeakyReLU(LEAK), nn.Dropout(0.25 * shape.dropout)
            channels, window = shape.filters, (window - FILTER_WIDTH) // stride + 1
        self.features = nn.Sequential(*layers)
        self.dense = nn.Linear(window * channels, 1)

    def forward(self, windows: Tensor) -> Tensor:
        values: Tensor = self.dense(self.features(windows[:, None]).flatten(1))
        return values


def code_critic(shape: Shape, latent: int) -> nn.Module:
    width, layers = shape.code_critic_width, list[nn.Module]()
    for inputs in (latent, width):
        layers += nn.Linear(inputs, width), nn.LeakyReLU(LEAK), nn.Dropout(0.2 * shape.dropout)
    return nn.Sequential(*layers, nn.Linear(width, 1))


class Tadgan(nn.Module):
    def __init__(self, shape: Shape, window: int, latent: int) -> None:
        super().__init__()
        self.encoder = Encoder(shape, window, latent)
        self.generator = Generator(shape, window, latent)
        self.window_critic = WindowCritic(shape, window)
        self.code_critic = code_critic(shape, latent)
        for name, weights in self.named_parameters():
            _initialise(name, weights.data)


def _initialise(name: str, weights: Tensor) -> None:
    """As Keras does, which the published model relies on."""
    if "weight_hh" in name:
        nn.init.orthogonal_(weights)
    elif "weight" in name:
        nn.init.xavier_uniform_(weights)
    else:
        weights.zero_()
        if "bias_ih" in name:
            weights.chunk(4)[1].fill_(1)  # The forget gate's.
