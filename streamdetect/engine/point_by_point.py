"""The quick way for points that come singly, on the data's clock. It gives the same events as a batch would.

A point is scored at once. What follows from one without news is put off, and done for many together.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamdetect.engine import one_point
from streamdetect.engine.calendar import zone_offset
from streamdetect.engine.one_point import ADMITTED, BUFFER, ROWS
from streamdetect.engine.pipeline import Output, Pipeline
from streamdetect.types.events import Event
from streamdetect.types.points import Scores, Source

REFUSED = -1


class PointByPoint:
    """Call `flush` before the engine or its observers are used in any other way."""

    def __init__(self, pipeline: Pipeline, scores: list[Scores] | None) -> None:
        self._pipeline, self._scores, self._state = pipeline, scores, pipeline.state
        buffers, state = np.zeros(1, BUFFER), pipeline.state
        self._buffer, self._zone = buffers[0], state.config.detector.timezone
        self._buffer["first"][0] = True
        self._channels: Any = memoryview(self._buffer["channels"])  # Quicker to write to than arrays.
        self._values: Any = memoryview(self._buffer["values"])
        self._tables = (
            buffers,
            *state.preprocessor.tables,
            state.index.tracks,
            *state.ensemble.forest.tables,
            *state.recent.tables,
        )
        self._channel_of = state.index.channel_of
        self._excluded: set[int] | None = None  # Channels that need more than the kernels.

    def step(self, sources: Sequence[Source], time: int, values: Sequence[float]) -> int:
        """QUIET if the point is done with, REFUSED if it must go in a batch, and else what `settle` takes."""
        if self._excluded is None:
            if not self._is_possible():
                return REFUSED
            index, answered = self._state.index, self._state.feedback.by_series
            slots = (index.slot_of[series] for series in answered if series in index.slot_of)
            self._excluded = {channel for slot in slots for channel in index.channels_of[slot]}
        count = 0
        for source in sources:
            channel = self._channel_of.get(source, -1)
            if channel < 0 or count == ROWS or channel in self._excluded:
                return REFUSED
            self._channels[count], self._values[count] = channel, values[count]
            count += 1
        offset = 0 if self._zone == "UTC" else zone_offset(self._zone, time)
        return one_point.step(time, offset, count, *self._tables)

    def settle(self, status: int) -> list[Event]:
        """Finish a point that was not QUIET."""
        buffer, held = self._buffer, int(self._buffer["row_count"])
        events = self.flush()
        if status == ADMITTED:
            rows = self._state.preprocessor.prepared(buffer["rows"][held : held + buffer["admitted"]])
            notices = buffer["notices"][: buffer["noticed"]]
            self._pipeline.judge(rows, notices, buffer["times"], None, Output(events, self._scores))
        return events

    def flush(self) -> list[Event]:
        """There are events only within `settle`."""
        buffer, out, self._excluded = self._buffer, Output([], self._scores), None
        if held := buffer["row_count"]:
            rows, outcomes = buffer["rows"][:held], buffer["outcomes"][: buffer["point_count"]]
            order = np.argsort(rows["series"], kind="stable")
            places, changes = np.argsort(order), buffer["changes"][: buffer["changed"]]
            outcomes["lead"], changes["row"] = places[outcomes["lead"]], places[changes["row"]]
            judged = (
                rows.take(order),
                buffer["verdicts"].take(order),
                outcomes.take(outcomes["lead"].argsort()),
            )
            buffer["verdicts"][:held].view(np.uint8).fill(0)
            buffer["row_count"] = buffer["point_count"] = buffer["changed"] = 0
            zeros = np.zeros(held, np.int8)
            self._pipeline.report(
                *judged, zeros, zeros, changes, buffer["notices"][:0], buffer["times"], None, out
            )
        return out.events

    def _is_possible(self) -> bool:
        state = self._state
        muting = state.rulebook.has_maintenance or state.windows.silences
        return not (state.rewrites_batches or state.waiting_slots or state.savers or muting) and (
            len(state.ensemble.names) == 1
        )
