"""The scorers that judge each series, and the one verdict that comes of theirs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from streamdetect.config.detector import DetectorConfig
from streamdetect.config.rules import Rule
from streamdetect.detector import causes
from streamdetect.detector.forest_scorer import ForestScorer
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NO_OPINION, VERDICT
from streamdetect.detector.scorer import Scorer
from streamdetect.engine import newcomers
from streamdetect.engine.recent_points import RecentPoints
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.tadgan.frozen import FrozenModel, open_model
from streamdetect.tadgan.scorer import TadganScorer

_CRASH_LOOP = 2.0  # The least surprise of a counter that resets every few points.
_CAUSES = {"tadgan": causes.TADGAN, "river": causes.RIVER}


def _model_of(rule: Rule, config: DetectorConfig) -> FrozenModel | None:
    section = rule if rule.model else config.tadgan
    return open_model(section.content, str(section.model)) if section.model else None


def _rules_of(index: SeriesIndex, rows: Records) -> Records:
    rules: Records = index.timings.records["rule"][rows["series"]]
    return rules


def _optional_scorers(
    config: DetectorConfig, models: list[FrozenModel | None], index: SeriesIndex
) -> Iterator[Scorer]:
    if any(models):
        yield TadganScorer(models, config.tadgan.stride, index.source_of, partial(_rules_of, index))
    if config.river.model:
        from streamdetect.detector.river_scorer import RiverScorer  # river takes most of a second to import.

        yield RiverScorer(config.river)


def _flag_crash_loops(rows: Records, verdicts: Records) -> None:
    """Between its resets such a counter may grow just as usual, so this cannot be left to a model."""
    mild = rows["restarting"] & (verdicts["surprise"] < _CRASH_LOOP)
    verdicts["surprise"][mild], verdicts["side"][mild], verdicts["away"][mild] = _CRASH_LOOP, -1, True
    verdicts["adds"][mild], verdicts["why"]["causes"][mild] = False, (causes.CRASH_LOOP, 0, 0)


class Ensemble:
    """The forest sees every series, even where a rule mutes it; the others see only their own."""

    def __init__(
        self, config: DetectorConfig, rulebook: Rulebook, index: SeriesIndex, recent: RecentPoints
    ) -> None:
        self._index, self._recent = index, recent
        self.forest = ForestScorer(config)
        models = [_model_of(rule, config) for rule in rulebook.rules]
        self._scorers: list[Scorer] = [self.forest, *_optional_scorers(config, models, index)]
        self.names = [scorer.name for scorer in self._scorers]
        self.warm_up = self._scorers[0].warm_up
        self._chosen = np.array(
            [[name in (rule.scorers or self.names) for rule in rulebook.rules] for name in self.names]
        )
        if any(models):
            self._chosen[self.names.index("tadgan")] &= [model is not None for model in models]

    def score(self, rows: Records) -> tuple[Records, Records]:
        """Each row's most surprised verdict, and the place in `names` of the scorer that gave it."""
        if not rows.size:  # So that the other kernels can be compiled without waiting for the forest's.
            return np.zeros(0, VERDICT), np.zeros(0, np.int8)
        verdicts, authors = newcomers.score(self.forest, rows, self._recent), np.zeros(rows.size, np.int8)
        if len(self._scorers) > 1:
            self._ask_others(rows, verdicts, authors)
        if np.count_nonzero(rows["restarting"]):
            _flag_crash_loops(rows, verdicts)
        return verdicts, authors

    def _ask_others(self, rows: Records, verdicts: Records, authors: Records) -> None:
        chosen = self._chosen[:, _rules_of(self._index, rows)]
        verdicts[~chosen[0]] = NO_OPINION
        for number, scorer in enumerate(self._scorers[1:], 1):
            own = np.flatnonzero(chosen[number])
            given = rows[own]
            given["age"][~np.isnan(given["usual"])] = 0  # What they have learned is of rates.
            ours, theirs = verdicts[own], scorer.score(given)
            theirs["why"]["causes"][:, 0] = _CAUSES[scorer.name]
            wins = theirs["surprise"] > np.nan_to_num(ours["surprise"], nan=-1)
            verdicts[own[wins]], authors[own[wins]] = theirs[wins], number
            for flag in ("away", "outage", "adopted"):
                verdicts[flag][own] = ours[flag] | theirs[flag]

    def forget(self, channel: int) -> None:
        for scorer in self._scorers:
            scorer.forget(channel)

    def save(self, channels: Sequence[int]) -> dict[str, dict[str, bytes]]:
        return {scorer.name: scorer.save(channels) for scorer in self._scorers}

    def load(
        self, channels: Sequence[int], saved: Mapping[str, Mapping[str, bytes]], written_under: DetectorConfig
    ) -> None:
        """A scorer that is new to the config starts afresh."""
        for scorer in self._scorers:
            if scorer.name in saved:
                scorer.load(channels, saved[scorer.name], written_under)
