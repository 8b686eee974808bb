"""From a batch as it arrived to the rows that are scored."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from streamdetect.config import Config
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEVER, ROW, by_series, number
from streamdetect.engine.calendar import local_times
from streamdetect.engine.preprocessing import admission, buckets, gaps
from streamdetect.engine.preprocessing.timing import SHORTEST_SILENCE
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.engine.windows import Windows
from streamdetect.types.points import Batch
from streamdetect.types.times import span_micros


class Preprocessor:
    def __init__(self, config: Config, rulebook: Rulebook, index: SeriesIndex) -> None:
        self._zone, self._rulebook, self._index = config.detector.timezone, rulebook, index
        self.windows = Windows(rulebook, index, self._zone)
        self._state = np.zeros(1, admission.PROGRESS)
        self._state["expire_after"] = span_micros(config.series.expire_after)
        self._clock, self._due = self._state["clock"], self._state["due"]
        self.tables = (
            self._state,
            index.timings.records,
            index.channels.records,
            rulebook.policies,
            index.skips,
        )
        self.rewind()

    @property
    def clock(self) -> int:
        """The time that the data has reached."""
        return int(self._clock[0])

    @property
    def skipped(self) -> Counter[str]:
        return +Counter(dict(zip(admission.SKIP_CAUSES, self._state["skipped"][0].tolist(), strict=True)))

    def count(self, cause: int, count: int) -> None:
        """Add to `skipped`."""
        self._state["skipped"][0, cause] += count

    @property
    def anything_due(self) -> bool:
        """Whether the data's clock may have passed some series' timeout."""
        return bool(self._clock[0] > self._due[0])

    def nothing_due_before(self, time: int) -> None:
        self._due[0] = time

    def rewind(self) -> None:
        self._state["clock"] = self._state["previous"] = self._state["due"] = -NEVER
        self._state["anchored"] = False

    def saved_clock(self) -> tuple[int, int, int]:
        return self.clock, int(self._state["previous"][0]), int(self._state["anchored"][0])

    def resume(self, clock: tuple[int, int, int] | None) -> None:
        """Call once the series of a snapshot are in the index. An older snapshot has no `clock`."""
        if clock:
            self._state["clock"], self._state["previous"], self._state["anchored"] = clock
            return
        timings = self._index.timings.records
        self._state["anchored"] = np.any((timings["points"] > 0) & (timings["probation"] == 0))

    def admit(self, batch: Batch, channels: NDArray[np.int64], now: int | None) -> tuple[Records, Records]:
        """The rows to score, grouped by series, and notices of series that returned or expired."""
        rows, notices = np.empty(len(batch), ROW), np.empty(3 * len(batch), admission.NOTICE)
        row_count, notice_count = admission.admit(
            channels,
            # Copies have one layout, so numba never compiles again.
            batch.time.astype(np.int64),
            batch.value.astype(np.float64),
            batch.first.astype(np.bool_),
            NEVER if now is None else now,
            *self.tables,
            rows,
            notices,
        )
        return self.prepared(rows[:row_count]), notices[:notice_count]

    def fill_gaps(self, slots: NDArray[np.int64], now: int | None) -> Records:
        """The rows that `gaps_as_zero` gives for these series by `now`, or by the data's own clock."""
        timings = self._index.timings.records
        if now is None:
            waited = self.clock - timings["heard"]
        else:
            waited = now - np.maximum(timings["heard"], timings["excused"])
            waited[waited < np.maximum(timings["routine"] * 3 // 2, SHORTEST_SILENCE)] = 0
        rows = gaps.overdue(self._index, self._rulebook.policies, slots, np.maximum(waited, 0))
        return self.prepared(rows)

    def prepared(self, rows: Records) -> Records:
        """Admitted rows, made ready to score."""
        index = self._index
        self.windows.note(rows)
        if len(index.buckets):
            rows = self._regularised(rows)
        rows["muted"] = False
        if may_mute := self._rulebook.has_maintenance or self.windows.silences:
            maintained, silenced = self.windows.in_maintenance(rows), self.windows.silenced(rows)
            self._count_skipped(rows["series"][maintained], admission.MAINTENANCE)
            self.count(admission.SILENCED, int(np.count_nonzero(silenced & ~maintained)))
            rows["muted"] = maintained | silenced
        number(rows, index.channels.records)
        rows = rows[~rows["muted"]] if may_mute else rows
        if self._zone != "UTC":
            rows["local"] = local_times(rows["local"], self._zone)
        grouped = np.empty_like(rows)
        by_series(rows, np.zeros(index.timings.records.size + 1, np.int32), grouped)
        return grouped

    def _regularised(self, rows: Records) -> Records:
        index, pieces = self._index, [rows[:0]]
        tables = index.timings.records, index.channels.records, index.buckets.records
        while rows.size:
            out = np.empty(rows.size + 2 * buckets.MOST_ZEROS, ROW)
            late = np.zeros(rows.size, bool)
            taken, given = buckets.regularise(rows, *tables, self._rulebook.policies, late, out)
            self._count_skipped(rows["series"][late], admission.LATE)
            pieces.append(out[:given])
            rows = rows[taken:]
        rows = np.concatenate(pieces)
        rows = rows[np.lexsort((rows["time"], rows["origin"]))]
        rows["first"][:1] = True
        rows["first"][1:] = (np.diff(rows["origin"]) != 0) | (np.diff(rows["time"]) != 0)
        return rows

    def _count_skipped(self, series: Records, cause: int) -> None:
        if series.size:
            self.count(cause, series.size)
            np.add.at(self._index.skips["by_cause"][:, cause], series, 1)
