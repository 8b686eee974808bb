"""river's detectors on a stream. A channel keeps raw values, from which its model is built when needed."""

from array import array
from collections.abc import Mapping, Sequence
from typing import Any
from zlib import crc32

import msgspec
import numpy as np

from streamdetect.config.detector import DetectorConfig, RiverConfig
from streamdetect.detector.causes import NO_CAUSE
from streamdetect.detector.constants import LONG
from streamdetect.detector.jit import Records
from streamdetect.detector.river_model import WINDOW, RiverModel, describe
from streamdetect.detector.rows import NO_OPINION, VERDICT


class _ChannelState(msgspec.Struct, array_like=True):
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
        self._states: dict[int, _ChannelState] = {}
        self._models: dict[int, RiverModel] = {}

    def score(self, rows: Records) -> Records:
        return np.array(
            [self._step(*row) for row in rows[["channel", "age", "value", "hold"]].tolist()], VERDICT
        )

    def forget(self, channel: int) -> None:
        self._states.pop(channel, None)
        self._models.pop(channel, None)

    def save(self, channels: Sequence[int]) -> dict[str, bytes]:
        return {"channels": msgspec.msgpack.encode([self._states.get(channel) for channel in channels])}

    def load(
        self, channels: Sequence[int], saved: Mapping[str, bytes], written_under: DetectorConfig
    ) -> None:
        """Raw values suit any detector and any parameters."""
        states = msgspec.msgpack.decode(saved["channels"], type=list[_ChannelState | None])
        self._states.update(
            (channel, state) for channel, state in zip(channels, states, strict=True) if state
        )

    def _step(self, channel: int, age: int, value: float, hold: bool) -> tuple[Any, ...]:
        if not age or channel not in self._states or self._states[channel].age != age:
            self.forget(channel)
            self._states[channel] = _ChannelState(due=self.warm_up)
        state = self._states[channel]
        state.age = age + 1
        if state.due <= 0 and not state.away:
            self._renew(channel, state)
        state.ring += array("d", [value])
        del state.ring[: -8 * self._config.history]
        state.due -= 1
        verdict = self._judge(channel, state, value) if state.trained else NO_OPINION
        if verdict[0] > 1:
            state.away += 1
        else:
            state.calm, state.away = [*state.calm[1 - WINDOW :], value], 0
        if state.away >= LONG and not hold:
            del state.ring[: -8 * LONG]
            state.calm, state.away, state.due = array("d", state.ring[-8 * WINDOW :]).tolist(), 0, 0
            return (*verdict[:-1], True)
        return verdict

    def _renew(self, channel: int, state: _ChannelState) -> None:
        # Series that start together should not refit together, and names must not matter.
        stagger = 0 if state.trained else crc32(state.ring) % self._config.refit_every // 2
        state.trained, state.due = bytes(state.ring), self._config.refit_every - stagger
        self._models.pop(channel, None)

    def _judge(self, channel: int, state: _ChannelState, value: float) -> tuple[Any, ...]:
        if channel not in self._models:
            self._models[channel] = RiverModel(self._config, array("d", state.trained).tolist())
        model, (base, features) = self._models[channel], describe(state.calm, value)
        surprise, expected = model.surprise(features), base + model.offset
        lower, upper = expected - model.margin, expected + model.margin
        side = (value > upper) - (value < lower)
        return surprise, expected, lower, upper, 0.0, NO_CAUSE, side, False, False, False, False
