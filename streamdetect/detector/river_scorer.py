"""river's detectors on a stream. A lane keeps raw values, from which its model is built when it is needed."""

from array import array
from collections.abc import Mapping, Sequence
from math import nan
from zlib import crc32

import msgspec
import numpy as np

from streamdetect.config.detector import DetectorConfig, RiverConfig
from streamdetect.detector.jit import Records
from streamdetect.detector.model.incident import PATIENCE
from streamdetect.detector.river_model import WINDOW, RiverModel, describe
from streamdetect.detector.rows import VERDICT

_NO_OPINION = (nan, nan, nan, nan, 0, False, False)


class _Lane(msgspec.Struct, array_like=True):
    trained: bytes = b""  # The values that the model is built from, as doubles.
    ring: bytearray = bytearray()  # The newest values, likewise.
    calm: list[float] = []  # The newest that were not anomalous: an incident must not move what is expected.
    due: int = 0  # Points until the next model.
    away: int = 0  # Anomalous points in a row.
    age: int = 0  # That of the next row, unless a rule has hidden the series meanwhile.


class RiverScorer:
    name = "river"
    warm_up = 256

    def __init__(self, config: RiverConfig) -> None:
        self._config = config
        self._lanes: dict[int, _Lane] = {}
        self._models: dict[int, RiverModel] = {}

    def score(self, rows: Records) -> Records:
        return np.array(
            [self._step(*row) for row in rows[["lane", "age", "value", "hold"]].tolist()], VERDICT
        )

    def forget(self, lane: int) -> None:
        self._lanes.pop(lane, None)
        self._models.pop(lane, None)

    def save(self, lanes: Sequence[int]) -> dict[str, bytes]:
        return {"lanes": msgspec.msgpack.encode([self._lanes.get(lane) for lane in lanes])}

    def load(self, lanes: Sequence[int], saved: Mapping[str, bytes], written_under: DetectorConfig) -> None:
        """Raw values suit any detector and any parameters."""
        states = msgspec.msgpack.decode(saved["lanes"], type=list[_Lane | None])
        self._lanes.update((lane, state) for lane, state in zip(lanes, states, strict=True) if state)

    def _step(self, lane: int, age: int, value: float, hold: bool) -> tuple[float, ...]:
        if not age or lane not in self._lanes or self._lanes[lane].age != age:
            self.forget(lane)
            self._lanes[lane] = _Lane(due=self.warm_up)
        state = self._lanes[lane]
        state.age = age + 1
        if state.due <= 0 and not state.away:
            self._renew(lane, state)
        state.ring += array("d", [value])
        del state.ring[: -8 * self._config.history]
        state.due -= 1
        verdict = self._judge(lane, state, value) if state.trained else _NO_OPINION
        if verdict[0] > 1:
            state.away += 1
        else:
            state.calm, state.away = [*state.calm[1 - WINDOW :], value], 0
        if state.away >= PATIENCE and not hold:
            del state.ring[: -8 * PATIENCE]
            state.calm, state.away, state.due = array("d", state.ring[-8 * WINDOW :]).tolist(), 0, 0
            return (*verdict[:-1], True)
        return verdict

    def _renew(self, lane: int, state: _Lane) -> None:
        # Series that start together should not refit together, and names must not matter.
        stagger = 0 if state.trained else crc32(state.ring) % self._config.refit_every // 2
        state.trained, state.due = bytes(state.ring), self._config.refit_every - stagger
        self._models.pop(lane, None)

    def _judge(self, lane: int, state: _Lane, value: float) -> tuple[float, ...]:
        if lane not in self._models:
            self._models[lane] = RiverModel(self._config, array("d", state.trained).tolist())
        model, (base, features) = self._models[lane], describe(state.calm, value)
        surprise, expected = model.surprise(features), base + model.offset
        lower, upper = expected - model.margin, expected + model.margin
        return surprise, expected, lower, upper, (value > upper) - (value < lower), False, False
