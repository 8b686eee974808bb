"""What flows from one kernel to the next: a row for each value, then a verdict for each row."""

import numpy as np

from streamdetect.detector.causes import NO_CAUSE, WHY
from streamdetect.detector.constants import FLOOR, LEAP, QUICK, SETTLING
from streamdetect.detector.jit import Record, Records, helper, kernel

ROW = np.dtype(
    [
        ("time", "i8"),  # On the series' steady clock, which never goes back.
        ("skew", "i8"),  # `time` less the timestamp. Where it changes, the gap before the row is estimated.
        ("decided", "i8"),  # The timestamp for a message; later than the row's own for a bucket.
        ("local", "i8"),  # The timestamp on the clock of detector.timezone.
        ("step", "i8"),  # The series' usual distance between points.
        ("value", "f8"),
        ("usual", "f8"),  # NaN, or the level at which a gauge stood while it was taken for a counter.
        ("leap", "f8"),  # If it `resumes`: the sum of the abrupt changes since the last scored row.
        ("limit", "f8"),  # The value that the channel must not reach; NaN for none.
        ("age", "i8"),  # Rows of this channel before this one, since its last restart.
        ("name_hash", "i8"),  # Of the channel's name.
        ("origin", "i4"),  # Place in the batch.
        ("series", "i4"),
        ("channel", "i4"),
        ("life", "i4"),  # The channel's.
        ("limit_side", "i1"),  # 1 if the limit is only reached from below, else 0.
        ("first", "?"),  # False for the further channels of a point.
        ("rate", "?"),
        ("restarting", "?"),  # A counter that resets every few points.
        ("hold", "?"),  # A lasting step must not become the new normal.
        ("muted", "?"),  # In a silence or in maintenance. No scorer gets it.
        ("resumes", "?"),  # The first after muted ones.
    ],
    align=True,
)

VERDICT = np.dtype(
    [
        ("surprise", "f8"),  # 1 at the series' own threshold, from 0 upwards; NaN for no opinion.
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("time_left", "f8"),  # Until the limit is reached; 0 unless that is soon.
        ("why", WHY),  # Empty where the surprise is too small for an event.
        ("side", "i1"),  # 1 up, -1 down, 0 for a usual value in an unusual shape.
        ("away", "?"),  # Still off the pattern that held before an incident.
        ("outage", "?"),  # So far off that it has all but stopped, or has multiplied.
        ("adds", "?"),  # The surprise comes from a probability, and adds to other channels'.
        ("adopted", "?"),  # With this row, the incident has become the new normal.
    ],
    align=True,
)
NO_OPINION = (np.nan, np.nan, np.nan, np.nan, 0.0, NO_CAUSE, 0, False, False, False, False)

POLICY = np.dtype(
    [
        ("strictness", "f8"),  # Factor on the threshold, from the sensitivity.
        ("min_deviation", "f8"),
        ("min_relative_deviation", "f8"),
        ("min_duration", "i8"),
        ("interval", "i8"),  # Of aggregation; 0 for none.
        ("no_data", "i8"),  # A timeout, or AUTO, or NEVER.
        ("method", "i1"),
        ("direction", "i1"),
        ("hold", "?"),
        ("gaps_as_zero", "?"),
    ],
    align=True,
)

# A channel's short average, the mean distance from it, and the abrupt changes in its muted rows.
LEAPS = np.dtype(
    [("level", "f8"), ("spread", "f8"), ("sum", "f8"), ("life", "i4"), ("muted", "?")], align=True
)

AUTO = 0
NEVER = 2**61
NEWCOMER_POINTS = 3  # A channel gets no model before this age, so that one-off label sets cost little.


@helper
def point_end(first: Records, start: int) -> int:
    """The row after the last channel of the point that begins at `start`."""
    end = start + 1
    while end < first.size and not first[end]:
        end += 1
    return end


@helper
def insert_sorted(values: Records, count: int, value: float) -> None:
    """Add `value` to the `count` ascending values at the front of `values`."""
    values[count] = value
    for i in range(count, 0, -1):  # All the way, as the branch to stop early could not be predicted.
        values[i] = max(values[i - 1], min(values[i], value))
    values[0] = min(values[0], value)


@kernel
def number(rows: Records, channels: Records) -> None:
    """Give each row its age, what its channel says of it, and the local time of UTC.

    A muted row takes up no age.
    """
    for i in range(rows.size):
        row = rows[i]
        channel = channels[row["channel"]]
        if channel["numbered_life"] != row["life"]:
            channel["numbered_life"], channel["age"] = row["life"], 0
        row["age"], row["name_hash"] = channel["age"], channel["name_hash"]
        row["limit"], row["limit_side"] = channel["limit"], channel["limit"] == channel["ceiling"]
        row["step"] = max(row["step"], 1)  # It is 0 while all points share one timestamp.
        row["local"] = row["time"] - row["skew"]
        _note_leap(row, channel["leaps"])
        channel["age"] += not row["muted"]


@helper
def _note_leap(row: Record, state: Record) -> None:
    """Without this, a model could not tell what broke in a silence from what has drifted, as days do."""
    if state["life"] != row["life"]:
        state["life"], state["level"], state["spread"], state["sum"] = row["life"], row["value"], 0.0, 0.0
    miss, most = row["value"] - state["level"], LEAP * state["spread"]
    abrupt = abs(miss) > most
    state["level"] += miss if abrupt else miss / QUICK + 1e-200
    # Where the values mostly stand still, the rare steps are the noise.
    own = min(abs(miss), most) if most > FLOOR**2 * abs(miss) or row["muted"] else abs(miss)
    state["spread"] += (own + 1e-200 - state["spread"]) / SETTLING
    row["leap"], row["resumes"] = state["sum"] + abrupt * miss, state["muted"]
    state["sum"], state["muted"] = row["leap"] * row["muted"], row["muted"]


@kernel
def by_series(rows: Records, places: Records, out: Records) -> None:
    """A stable counting sort, so that each series' model is fetched into the cache once a batch.

    `places` has a zero for each series, and one more.
    """
    for i in range(rows.size):
        places[rows[i]["series"] + 1] += 1
    for slot in range(1, places.size):
        places[slot] += places[slot - 1]
    for i in range(rows.size):
        out[places[rows[i]["series"]]] = rows[i]
        places[rows[i]["series"]] += 1
