"""The sliding-window isolation forest: a model and a forest for each channel, in two flat arrays."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.detector import DetectorConfig
from streamdetect.detector import classifier, cores, evidence, scoring
from streamdetect.detector.constants import WARM_UP
from streamdetect.detector.forest import tree_dtype
from streamdetect.detector.jit import Records
from streamdetect.detector.model import MODEL, SHARED
from streamdetect.detector.packing import pack, unpack
from streamdetect.detector.rows import NEWCOMER_POINTS, ROW, VERDICT
from streamdetect.detector.table import Table, grow


class ForestScorer:
    name = "forest"
    warm_up = NEWCOMER_POINTS + WARM_UP

    def __init__(self, config: DetectorConfig, network: Records | None = None) -> None:
        self._config, forest = config, config.forest
        self._models = Table(MODEL)
        self._forests: Records = np.zeros(0, [("trees", tree_dtype(forest.max_depth), forest.n_trees)])
        self._places = np.zeros(0, np.int64)  # One more than each channel's slot; 0 while it has no model.
        self._shared = np.zeros(1, SHARED)
        self._shared["classifier"] = classifier.shipped() if network is None else network
        self._evidence = np.zeros((1, evidence.SIZE), np.float32)
        for setting in ("window_size", "refit_every", "sample_frac"):
            self._shared[setting] = getattr(forest, setting)

    @property
    def refits(self) -> int:
        return int(self._shared["refits"][0])

    @property
    def tables(self) -> tuple[Records, ...]:
        """For `one_point.step`. They grow in place."""
        return self._places, self._models.records, self._forests, self._shared, self._evidence

    def score(self, rows: Records, out: Records | None = None) -> Records:
        """`out` takes the evidence of the rows that reach the classifier, to train it on."""
        channels = rows["channel"]
        for channel in channels[rows["age"] == NEWCOMER_POINTS].tolist():
            self._give_model(channel)
        verdicts = np.zeros(rows.size, VERDICT)
        cores.score(
            rows,
            self._slots(channels),
            self._models.records,
            self._forests,
            self._shared,
            verdicts,
            self._evidence if out is None else out,
        )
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
            scoring.regrow(slots, models, self._forests, self._shared)
        if written_under.timezone != self._config.timezone:
            scoring.forget_seasons(slots, models)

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


def compile_kernel() -> None:
    ForestScorer(DetectorConfig()).score(np.zeros(0, ROW))
