"""One of river's detectors, built from a stretch of raw values and not changed afterwards.

It is a pure function of those values and the config. So it is never saved: it can be built again.
"""

from collections.abc import Callable, Sequence
from math import fsum, log
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from river import anomaly

from streamdetect.config.detector import RiverConfig
from streamdetect.types.recorded import Floats

WINDOW = 16  # Values from which the next is expected.
_SHORT = 4  # Values whose mean shows a shift that no single one shows.
_BLOCKS = 8
# These are in usual peaks, as features are once they are scaled.
_BAND = 1.5
_PLAINLY_FAR = 2.0
_MOST_LEARNED = 1.2  # An incident is learned as a merely large value.
_BLUR = 0.05  # Counts and constants repeat exactly, which gives densities of 0 and of infinity.
_FARTHEST = 1e6

Features = Sequence[float]


def describe(before: Sequence[float], value: float) -> tuple[float, Features]:
    """The expected value, and how `value` differs from the WINDOW before it. No feature follows a trend."""
    base = median(before)
    return base, (value - base, value - before[-1], fsum((*before[1 - _SHORT :], value)) / _SHORT - base)


class _Recipe(NamedTuple):
    """How one of river's detectors is given scaled features, and how its score is read."""

    arguments: Callable[[Features], tuple[Any, ...]]
    unsquash: Callable[[float], float]  # Spreads out a score that crowds below 1.
    margin: float  # The threshold, in usual peaks of the score above its median.
    least: float  # The smallest usual peak; a constant series has none.
    widening: float = 1  # Of what is learned, where any new record would get the top score.


def _plain(features: Features) -> tuple[Any, ...]:
    return (dict(enumerate(features)),)


def _within_unit(features: Features) -> tuple[Any, ...]:
    return ({name: 0.5 + feature / 9 for name, feature in enumerate(features)},)


def _sizes(features: Features) -> tuple[Any, ...]:
    """A linear model looks in one direction only."""
    return ({name: 1 + abs(feature) for name, feature in enumerate(features)},)


def _as_target(features: Features) -> tuple[Any, ...]:
    return None, features[0]


def _rarity(score: float) -> float:
    return -log(max(1 - score, 1e-16))


_RECIPES = {
    "HalfSpaceTrees": _Recipe(_within_unit, _rarity, 1.6, 1.2, 1.3),
    "LODA": _Recipe(_plain, float, 1.5, 8, 2.2),
    "LocalOutlierFactor": _Recipe(_plain, float, 3, 1.5, 1.3),
    "OneClassSVM": _Recipe(_sizes, float, 2.2, 0.1),
    "GaussianScorer": _Recipe(_as_target, _rarity, 3, 3, 1.2),
    "StandardAbsoluteDeviation": _Recipe(_as_target, float, 2, 1),
}


class RiverModel:
    def __init__(self, config: RiverConfig, values: list[float]) -> None:
        assert config.model
        self._recipe = recipe = _RECIPES[config.model]
        seen = np.array([describe(values[i - WINDOW : i], values[i])[1] for i in range(WINDOW, len(values))])
        centres = np.median(seen, axis=0)
        widths = np.maximum(_usual_peak(np.abs(seen - centres)), 1e-9 * abs(median(values)) + 1e-30)
        self._scaling = list(zip(centres.tolist(), widths.tolist(), strict=True))
        self.offset, self.margin = float(centres[0]), _BAND * float(widths[0])
        scaled = ((seen - centres) / widths).clip(-_FARTHEST, _FARTHEST)

        size = {"window_size": len(scaled)} if config.model == "HalfSpaceTrees" else {}
        self._detector = getattr(anomaly, config.model)(**config.parameters, **size)
        blur = np.random.RandomState(0).normal(0, _BLUR, scaled.shape)  # Its stream is fixed for good.
        for features in (recipe.widening * scaled.clip(-_MOST_LEARNED, _MOST_LEARNED) + blur).tolist():
            self._detector.learn_one(*recipe.arguments(features))
        self._usual, self._threshold = self._calibrate(np.array(list(map(self._raw, scaled.tolist()))))

    def surprise(self, features: Features) -> float:
        scaled = [
            max(-_FARTHEST, min((feature - centre) / width, _FARTHEST))
            for feature, (centre, width) in zip(features, self._scaling, strict=True)
        ]
        surprise = max(0.0, self._raw(scaled) - self._usual) / self._threshold
        # Some scores have a ceiling. They say that a point is anomalous, and its distance says how much.
        return max(surprise, max(map(abs, scaled)) / _PLAINLY_FAR) if surprise > 1 else surprise

    def _calibrate(self, scores: Floats) -> tuple[float, float]:
        """The median score, and how far above it the threshold is: below the ceiling, if there is one."""
        usual = float(np.median(scores))
        peak = float(_usual_peak(scores)) - usual
        ceiling = min(self._raw([side * _FARTHEST] * 3) for side in (-1, 1)) - usual
        threshold = self._recipe.margin * max(peak, self._recipe.least)
        return usual, min(threshold, peak + 0.8 * (ceiling - peak)) if ceiling > peak else threshold

    def _raw(self, scaled: Features) -> float:
        return self._recipe.unsquash(self._detector.score_one(*self._recipe.arguments(scaled)))


def _usual_peak(sizes: Floats) -> Any:
    """What three stretches of the history have reached, so that one incident blinds nothing."""
    return np.sort([block.max(axis=0) for block in np.array_split(sizes, _BLOCKS)], axis=0)[-3]
