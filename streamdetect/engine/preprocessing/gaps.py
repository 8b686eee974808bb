"""Under `gaps_as_zero`, finds the channels whose next zero is due although no point has come to say so."""

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEVER, ROW
from streamdetect.engine.preprocessing import buckets
from streamdetect.engine.series_index import SeriesIndex


def overdue(index: SeriesIndex, policies: Records, slots: NDArray[np.int64], waited: Records) -> Records:
    """A row without a value for each such channel of `slots`, at the time that its series has reached.

    `waited` is how long each of all series has been quiet. The rows keep the order of `slots`, which a
    snapshot keeps too, so that a replay gives its events in the same order.
    """
    timings, channels = index.timings.records, index.channels.records
    rows, due = np.zeros(channels.size, ROW), np.zeros(channels.size, bool)
    if not buckets.find_overdue(timings, channels, index.buckets.records, policies, waited, rows, due):
        return rows[:0]
    slots = slots[np.isin(slots, channels["series"][due])]
    order = np.array([each for slot in slots.tolist() for each in index.channels_of[slot]], np.int64)
    rows = rows[order[due[order]]]
    rows["origin"][1:] = np.cumsum(np.diff(rows["series"]) != 0)
    rows["decided"], rows["value"], rows["usual"] = NEVER, np.nan, np.nan
    return rows
