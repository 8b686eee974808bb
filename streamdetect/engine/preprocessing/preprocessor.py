"""From a batch as it arrived to the rows that are scored."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from streamdetect.config import Config
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEVER, ROW, by_series, number
from streamdetect.engine.calendar import local_times, maintenance_left
from streamdetect.engine.preprocessing import admission, buckets
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import Roster
from streamdetect.types.points import Batch
from streamdetect.types.times import span_micros


class Intake:
    def __init__(self, config: Config, rulebook: Rulebook, roster: Roster) -> None:
        self._zone, self._rulebook, self._roster = config.detector.timezone, rulebook, roster
        self._state = np.zeros(1, admission.INTAKE)
        self._state["expire_after"] = span_micros(config.series.expire_after)
        self._clock, self._due = self._state["clock"], self._state["due"]
        self.rewind()

    @property
    def clock(self) -> int:
        """The time that the data has reached."""
        return int(self._clock[0])

    @property
    def skipped(self) -> Counter[str]:
        return +Counter(dict(zip(admission.SKIP_CAUSES, self._state["skipped"][0].tolist(), strict=True)))

    @property
    def anything_due(self) -> bool:
        """Whether the data's clock may have passed some series' timeout."""
        return bool(self._clock[0] > self._due[0])

    def nothing_due_before(self, time: int) -> None:
        self._due[0] = time

    def rewind(self) -> None:
        self._state["clock"] = self._state["previous"] = self._state["due"] = -NEVER

    def admit(self, batch: Batch, lanes: NDArray[np.int64], now: int | None) -> tuple[Records, Records]:
        """The rows to score, grouped by series, and notices of series that returned or expired."""
        roster = self._roster
        rows, notices = np.empty(len(batch), ROW), np.empty(2 * len(batch), admission.NOTICE)
        row_count, notice_count = admission.admit(
            lanes,
            # Copies have one layout, so numba never compiles again.
            batch.time.astype(np.int64),
            batch.value.astype(np.float64),
            batch.first.astype(np.bool_),
            NEVER if now is None else now,
            self._state,
            roster.timings.records,
            roster.lanes.records,
            self._rulebook.policies,
            roster.skips,
            rows,
            notices,
        )
        rows = rows[:row_count]
        if len(roster.buckets):
            rows = self._regularised(rows)
        if self._rulebook.with_maintenance:
            rows = self._outside_maintenance(rows)
        rows = by_series(rows, roster.timings.records.size)
        rows["local"] = local_times(rows["time"], self._zone)
        number(rows, roster.lanes.records)
        return rows, notices[:notice_count]

    def _regularised(self, rows: Records) -> Records:
        roster, pieces = self._roster, [rows[:0]]
        tables = roster.timings.records, roster.lanes.records, roster.buckets.records
        while rows.size:
            out = np.empty(rows.size + 2 * buckets.MOST_ZEROS, ROW)
            taken, given = buckets.regularise(rows, *tables, self._rulebook.policies, out)
            pieces.append(out[:given])
            rows = rows[taken:]
        rows = np.concatenate(pieces)
        rows = rows[np.lexsort((rows["time"], rows["origin"]))]
        rows["first"][:1] = True
        rows["first"][1:] = (np.diff(rows["origin"]) != 0) | (np.diff(rows["time"]) != 0)
        return rows

    def _outside_maintenance(self, rows: Records) -> Records:
        numbers = self._roster.timings.records["rule"][rows["series"]]
        muted = np.zeros(rows.size, bool)
        for rule in np.intersect1d(numbers, self._rulebook.with_maintenance).tolist():
            own = numbers == rule
            muted[own] = (
                maintenance_left(self._rulebook.rules[rule].maintenance, rows["time"][own], self._zone) > 0
            )
        self._state["skipped"][0, admission.MAINTENANCE] += muted.sum()
        np.add.at(self._roster.skips["by_cause"][:, admission.MAINTENANCE], rows["series"][muted], 1)
        return rows[~muted]
