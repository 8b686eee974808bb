"""Everything that an engine holds. A snapshot is a copy of it."""

from streamdetect.domain.config import Config
from streamdetect.engine.intake import Intake
from streamdetect.engine.ledger import Ledger
from streamdetect.engine.panel import Panel
from streamdetect.engine.roster import Roster
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.trails import Trails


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
