"""What the classifier would see of each lesson, in groups of points that would give one event."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.quality.data import Series
from streamdetect.config import Config
from streamdetect.detector import evidence
from streamdetect.detector.classifier import CLASSIFIER
from streamdetect.detector.constants import CALM_POINTS
from streamdetect.detector.forest_scorer import ForestScorer
from streamdetect.engine.preprocessing.preprocessor import Preprocessor
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import SeriesIndex
from training.simulator import Lesson

_RECORD, _SHIFTED = map(evidence.NAMES.index, ("most of all/top", "shifted"))


@dataclass(frozen=True)
class Examples:
    evidence: np.ndarray  # A row for each point above the gate, in the order of the groups.
    sizes: np.ndarray  # Of the groups.
    targets: np.ndarray  # For each group, the probability that it is an incident.
    weights: np.ndarray
    margin: float = 0.0  # In logits: incidents must be right by this much, and the others by half of it.

    @staticmethod
    def join(parts: list["Examples"]) -> "Examples":
        return Examples(
            *(
                np.concatenate([getattr(part, name) for part in parts])
                for name in ("evidence", "sizes", "targets", "weights")
            )
        )

    def weighted(self, normal: float, incident: float) -> "Examples":
        return replace(self, weights=self.weights * np.where(self.targets == 1, incident, normal))

    def best_of(self, logits: np.ndarray, count: int) -> "Examples":
        """Only so many points of each group, those with the highest logits."""
        groups = np.arange(self.sizes.size).repeat(self.sizes)
        places = np.arange(groups.size) - (np.cumsum(self.sizes) - self.sizes)[groups]
        kept = np.lexsort((-logits, groups))[places < count]
        return replace(self, evidence=self.evidence[kept], sizes=np.minimum(self.sizes, count))

    def leads(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row of each group's highest logit, and that logit."""
        starts = np.cumsum(self.sizes) - self.sizes
        highest = np.maximum.reduceat(logits, starts)
        return np.maximum.reduceat(
            (logits == highest.repeat(self.sizes)) * np.arange(logits.size), starts
        ), highest


def examples(lesson: Lesson, config: Config) -> Examples:
    values = np.column_stack([lesson.values] + [lesson.partner] * (lesson.partner is not None))
    batch, rulebook = Series("", lesson.times, values, []).batch(), Rulebook((), config.detector.sensitivity)
    index = SeriesIndex(rulebook, values.shape[1])
    channels, unknown = index.look_up(batch)
    index.enrol(batch, channels, unknown)
    rows, _ = Preprocessor(config, rulebook, index).admit(batch, channels, None)
    seen = np.full((rows.size, evidence.SIZE), np.nan, np.float32)
    ForestScorer(config.detector, np.zeros((), CLASSIFIER)).score(rows, seen)  # No evidence depends on it.
    passed = ~np.isnan(seen[:, 0]) & rows["first"]
    seen, places = seen[passed], rows["origin"][passed] // values.shape[1]

    # A stretch of CALM_POINTS begins a group, unless the one before it would have kept an event open.
    stretches, lasting = places // CALM_POINTS, np.zeros(lesson.times.size // CALM_POINTS + 2, bool)
    lasting[stretches[(seen[:, _RECORD] > 0) | (seen[:, _SHIFTED] > 0)]] = True
    continues = lasting & np.roll(lasting, 1)
    groups = np.where(lesson.normal[places], np.cumsum(~continues)[stretches] + len(lesson.wanted), -1)
    for number, (first, last) in enumerate(lesson.wanted):
        groups[(first <= places) & (places <= last)] = number
    order = np.argsort(groups, kind="stable")[np.sum(groups < 0) :]
    numbers, sizes = np.unique(groups[order], return_counts=True)
    return Examples(seen[order], sizes, 1.0 * (numbers < len(lesson.wanted)), np.ones(sizes.size))
