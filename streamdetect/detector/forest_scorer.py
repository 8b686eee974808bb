"""The sliding-window isolation forest: a model and a forest for each channel, in two flat arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.detector import DetectorConfig
from streamdetect.detector.forest import tree_dtype
from streamdetect.detector.jit import Records
from streamdetect.detector.model import run, step, views
from streamdetect.detector.model.state import MODEL, SCRATCH
from streamdetect.detector.packing import pack, unpack
from streamdetect.detector.rows import NEWCOMER_POINTS, VERDICT
from streamdetect.detector.table import Table, grow


class ForestScorer:
    name = "forest"
    warm_up = NEWCOMER_POINTS + step.WARM_UP

    def __init__(self, config: DetectorConfig) -> None:
        self._config, forest = config, config.forest
        self._models = Table(MODEL)
        self._forests: Records = np.zeros(
            0, [("trees", tree_dtype(views.COUNT, forest.max_depth), forest.n_trees)]
        )
        self._places = np.zeros(0, np.int64)  # One more than each channel's slot; 0 while it has no model.
        self._scratch = np.zeros(1, SCRATCH)
        for setting in ("window_size", "refit_every", "sample_frac"):
            self._scratch[setting] = getattr(forest, setting)

    @property
    def refits(self) -> int:
        return int(self._scratch["refits"][0])

    def score(self, rows: Records) -> Records:
        stood = rows["usual"] == rows["usual"]
        if not np.count_nonzero(stood):
            return self._score(rows)
        starts, pieces, done = np.flatnonzero(rows["first"]), [], 0
        for place in np.flatnonzero(stood).tolist():
            start = int(starts[np.searchsorted(starts, place, "right") - 1])
            pieces.append(self._score(rows[done:start]))
            self._learn_constant(rows[place : place + 1])
            done = start
        return np.concatenate([*pieces, self._score(rows[done:])])

    def _learn_constant(self, row: Records) -> None:
        """Start the model over, on a made-up past at the row's usual level."""
        back = np.arange(min(int(row["age"][0]) - NEWCOMER_POINTS, 2 * self.warm_up), 0, -1)
        if back.size:
            past = row.repeat(back.size)
            past["value"], past["first"] = past["usual"], True
            past["age"] -= back
            for clock in ("time", "local"):
                past[clock] -= back * past["step"]
            self._models.records["born"][self._slots(row["channel"])] = -1
            self._score(past)

    def _score(self, rows: Records) -> Records:
        channels = rows["channel"]
        for channel in channels[rows["age"] == NEWCOMER_POINTS].tolist():
            self._give_model(channel)
        verdicts = np.zeros(rows.size, VERDICT)
        run.score(rows, self._slots(channels), self._models.records, self._forests, self._scratch, verdicts)
        return verdicts

    def forget(self, channel: int) -> None:
        if channel < self._places.size and self._places[channel]:
            self._models.remove(int(self._places[channel]) - 1)
            self._places[channel] = 0

    def save(self, channels: Sequence[int]) -> dict[str, bytes]:
        slots = self._slots(np.array(channels, np.int64))
        return {
            "present": (slots >= 0).tobytes(),
            "models": self._models.save(slots[slots >= 0]),
            "forests": pack(self._forests[slots[slots >= 0]]),
        }

    def load(
        self, channels: Sequence[int], saved: Mapping[str, bytes], written_under: DetectorConfig
    ) -> None:
        present = np.array(channels, np.int64)[np.frombuffer(saved["present"], bool)]
        for channel in present.tolist():
            self._give_model(channel)
        slots, models = self._slots(present), self._models.records
        self._models.load(slots, saved["models"])
        if "forests" in saved and written_under.forest == self._config.forest:
            self._forests[slots] = unpack(saved["forests"], self._forests.dtype)
        else:
            run.regrow(slots, models, self._forests, self._scratch)
        if written_under.timezone != self._config.timezone:
            run.forget_seasons(slots, models)

    def _slots(self, channels: Records) -> NDArray[np.int64]:
        try:
            return self._places[channels] - 1
        except IndexError:  # Some channel is new.
            grow(self._places, int(channels.max()) + 1)
            return self._places[channels] - 1

    def _give_model(self, channel: int) -> None:
        grow(self._places, channel + 1)
        if not self._places[channel]:
            self._places[channel] = self._models.add() + 1
            grow(self._forests, self._models.records.size)
