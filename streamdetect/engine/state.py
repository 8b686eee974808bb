"""Everything that an engine holds. A snapshot is a copy of it."""

from streamdetect.config import Config
from streamdetect.engine.ensemble import Panel
from streamdetect.engine.open_events import Ledger
from streamdetect.engine.preprocessing.preprocessor import Intake
from streamdetect.engine.recent_points import Trails
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import Roster


class State:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.rulebook = Rulebook(config.rules, config.detector.sensitivity)
        self.roster = Roster(self.rulebook, config.series.max_per_partition)
        self.intake = Intake(config, self.rulebook, self.roster)
        self.panel = Panel(config.detector, self.rulebook, self.roster)
        self.ledger = Ledger()
        self.trails = Trails()

    def remove(self, slot: int) -> None:
        for lane in self.roster.lanes_of[slot]:
            self.panel.forget(lane)
            self.trails.forget(lane)
        self.roster.remove(slot)
