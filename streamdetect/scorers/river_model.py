"""One of river's detectors, built from a stretch of raw values and not changed afterwards.

It is a pure function of those values and the config. So it is never saved: it can be built again.
"""

from collections.abc import Callable, Sequence
from math import fsum, log
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from river import anomaly

from streamdetect.domain.config.detector import RiverConfig

WINDOW = 16  # Values from which the next is expected.
_SHORT = 4  # Values whose mean shows a shift that no single one shows.
_BLOCKS = 8  # What is usual is what several blocks reach, so that one incident blinds nothing.
_FARTHEST = 1e6
_BAND = 1.5

Features = Sequence[float]


def describe(before: Sequence[float], value: float) -> tuple[float, Features]:
    """The expected value, and how `value` differs from the WINDOW before it. No feature follows a trend."""
    base = median(before)
    return base, (value - base, value - before[-1], fsum((*before[1 - _SHORT :], value)) / _SHORT - base)


class _Recipe(NamedTuple):
    """How river's detector is given features whose usual range is -1 to 1, and how its score is read."""

    arguments: Callable[[Features], tuple[Any, ...]]
    unsquash: Callable[[float], float]  # Spreads out a score that crowds below a ceiling.
    margin: float  # The threshold, in usual peaks above the median score.
    least: float  # The smallest usual peak; a constant series has none.
    thinning: int = 1  # Only every so many points are learned and calibrated on.


def _plain(features: Features) -> tuple[Any, ...]:
    return (dict(enumerate(features)),)


def _within_unit(features: Features) -> tuple[Any, ...]:
    return ({name: 0.5 + feature / 8 for name, feature in enumerate(features)},)


def _sizes(features: Features) -> tuple[Any, ...]:
    """A linear model can only tell one direction from its opposite."""
    return ({name: 1 + abs(feature) for name, feature in enumerate(features)},)


def _as_target(features: Features) -> tuple[Any, ...]:
    return None, features[0]


def _rarity(score: float) -> float:
    return -log(max(1 - score, 1e-16))


_RECIPES = {
    "HalfSpaceTrees": _Recipe(_within_unit, _rarity, 1.5, 0.5),
    "LODA": _Recipe(_plain, float, 1.5, 1),
    "LocalOutlierFactor": _Recipe(_plain, float, 2.5, 0.5),
    "OneClassSVM": _Recipe(_sizes, float, 2, 0.01),
    "GaussianScorer": _Recipe(_as_target, _rarity, 3, 1),
    "StandardAbsoluteDeviation": _Recipe(_as_target, float, 2, 1),
}


class RiverModel:
    def __init__(self, config: RiverConfig, values: list[float]) -> None:
        assert config.model
        self._recipe = recipe = _RECIPES[config.model]
        described = np.array(
            [describe(values[i - WINDOW : i], values[i])[1] for i in range(WINDOW, len(values))]
        )
        centres = np.median(described, axis=0)
        widths = np.maximum(_usual_peak(np.abs(described - centres)), 1e-9 * abs(median(values)) + 1e-30)
        self._scaling = list(zip(centres.tolist(), widths.tolist(), strict=True))
        self.offset, self.margin = float(centres[0]), _BAND * float(widths[0])
        scaled = (described - centres) / widths
        learned = scaled[::2].clip(-1.5, 1.5).tolist()
        options = config.parameters | (
            {"window_size": len(learned)} if config.model == "HalfSpaceTrees" else {}
        )
        self._detector = getattr(anomaly, config.model)(**options)
        for features in learned:
            self._detector.learn_one(*recipe.arguments(features))
        scores = np.array(
            [self._raw(features) for features in scaled[1::2].clip(-_FARTHEST, _FARTHEST).tolist()]
        )
        self._usual = float(np.median(scores))
        self._threshold = recipe.margin * max(float(_usual_peak(scores)) - self._usual, recipe.least)

    def surprise(self, features: Features) -> float:
        scaled = [
            max(-_FARTHEST, min((feature - centre) / width, _FARTHEST))
            for feature, (centre, width) in zip(features, self._scaling, strict=True)
        ]
        return max(0.0, self._raw(scaled) - self._usual) / self._threshold

    def _raw(self, scaled: Features) -> float:
        return self._recipe.unsquash(self._detector.score_one(*self._recipe.arguments(scaled)))


def _usual_peak(sizes: Any) -> Any:
    return np.sort([block.max(axis=0) for block in np.array_split(sizes, _BLOCKS)], axis=0)[-3]
