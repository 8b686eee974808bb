"""Everything that an engine holds. A snapshot is a copy of it."""

from streamdetect.config import Config
from streamdetect.engine.ensemble import Ensemble
from streamdetect.engine.open_events import OpenEvents
from streamdetect.engine.preprocessing.preprocessor import Preprocessor
from streamdetect.engine.recent_points import RecentPoints
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import SeriesIndex


class State:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.rulebook = Rulebook(config.rules, config.detector.sensitivity)
        self.index = SeriesIndex(self.rulebook, config.series.max_per_partition)
        self.preprocessor = Preprocessor(config, self.rulebook, self.index)
        self.ensemble = Ensemble(config.detector, self.rulebook, self.index)
        self.open_events = OpenEvents()
        self.recent = RecentPoints()

    def remove(self, slot: int) -> None:
        for channel in self.index.channels_of[slot]:
            self.ensemble.forget(channel)
            self.recent.forget(channel)
        self.index.remove(slot)
