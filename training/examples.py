"""What the classifier would see of each lesson, in groups of points that would give one event."""

from dataclasses import dataclass

import numpy as np

from benchmarks.quality.data import Series
from streamdetect.config import Config
from streamdetect.detector import evidence
from streamdetect.detector.constants import CALM_POINTS
from streamdetect.detector.forest_scorer import ForestScorer
from streamdetect.engine.state import State
from training.simulator import Lesson


@dataclass(frozen=True)
class Examples:
    evidence: np.ndarray  # A row for each point above the gate, in the order of the groups.
    sizes: np.ndarray  # Of the groups.
    labels: np.ndarray  # True for a group that is an incident.
    weights: np.ndarray

    @staticmethod
    def join(parts: list["Examples"], weight: float = 1.0) -> "Examples":
        columns = [
            np.concatenate([getattr(part, name) for part in parts]) for name in Examples.__annotations__
        ]
        return Examples(*columns[:-1], columns[-1] * weight)


def examples(lesson: Lesson, config: Config) -> Examples:
    batch, state = Series("", lesson.times, lesson.values[:, None], []).batch(), State(config)
    channels, unknown = state.index.look_up(batch)
    state.index.enrol(batch, channels, unknown)
    rows, _ = state.preprocessor.admit(batch, channels, None)
    seen = np.full((rows.size, evidence.SIZE), np.nan, np.float32)
    ForestScorer(config.detector).score(rows, seen)
    passed = ~np.isnan(seen[:, 0])
    seen, places = seen[passed], rows["origin"][passed]

    groups = np.where(lesson.normal[places], places // CALM_POINTS + len(lesson.wanted), -1)
    for number, (first, last) in enumerate(lesson.wanted):
        groups[(first <= places) & (places <= last)] = number
    order = np.argsort(groups, kind="stable")[np.sum(groups < 0) :]
    numbers, sizes = np.unique(groups[order], return_counts=True)
    return Examples(seen[order], sizes, numbers < len(lesson.wanted), np.ones(sizes.size))
