"""Decides which points of a batch are scored, and notices series that return or start afresh."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import NEVER, point_end
from streamdetect.engine.preprocessing import buckets, counters, timing

SKIP_CAUSES = ("not_a_number", "repeat", "late", "stray_time", "maintenance", "ignored", "series_limit")
NOT_A_NUMBER, REPEAT, LATE, STRAY_TIME, MAINTENANCE, IGNORED, SERIES_LIMIT = range(len(SKIP_CAUSES))
SKIPS = np.dtype([("by_cause", "u4", (IGNORED,))])  # Of one series.
LARGEST = 1e33  # Beyond it, the models' float32 sums are infinite.

PROGRESS = np.dtype(
    [
        ("clock", "i8"),  # The data's own: the latest time that two points in a row have reached.
        ("previous", "i8"),
        ("due", "i8"),  # No series falls silent or expires before this.
        ("expire_after", "i8"),
        ("skipped", "i8", (len(SKIP_CAUSES),)),
    ]
)

FELL_SILENT, RETURNED, EXPIRED = range(3)
NOTICE = np.dtype(
    [
        ("origin", "i8"),
        ("series", "i8"),
        ("what", "i8"),
        ("time", "i8"),
        ("newest", "i8"),
        ("heard", "i8"),
        ("timeout", "i8"),
    ]
)


@kernel
def admit(
    channel_of: Records,
    times: Records,
    values: Records,
    first: Records,
    now: int,
    shared: Records,
    timings: Records,
    channels: Records,
    policies: Records,
    skips: Records,
    rows: Records,
    notices: Records,
) -> tuple[int, int]:
    """Fill `rows` and `notices`, and return how many of each.

    A negative channel is the cause for skipping that row, negated. `now` is NEVER on the data's own clock.
    """
    progress = shared[0]
    row_count = notice_count = end = 0
    while end < times.size:
        start, end = end, point_end(first, end)
        series, time, usable, repeats = -1, times[start], 0, 0
        for i in range(start, end):
            if channel_of[i] < 0:
                progress["skipped"][-channel_of[i]] += 1
            elif not abs(values[i]) < LARGEST:
                progress["skipped"][NOT_A_NUMBER] += 1
                skips[channels[channel_of[i]]["series"]]["by_cause"][NOT_A_NUMBER] += 1
            else:
                channel = channels[channel_of[i]]
                series, usable = channel["series"], usable + 1
                repeats += channel["life"] > 0 and channel["time"] == time and channel["reading"] == values[i]
        if usable == 0:
            continue
        track = timings[series]
        policy = policies[track["rule"]]
        adds_up = policy["interval"] > 0 and policy["method"] in (buckets.SUM, buckets.COUNT)
        repeats *= not adds_up  # Two equal orders in one second are two orders.
        fit = timing.place(track, time, progress["expire_after"])
        if repeats == usable or fit == timing.LATE or fit == timing.STRAY:
            cause = REPEAT if repeats == usable else LATE if fit == timing.LATE else STRAY_TIME
            progress["skipped"][cause] += usable
            skips[series]["by_cause"][cause] += usable
            continue

        progress["clock"] = max(progress["clock"], min(time, progress["previous"]))
        progress["previous"] = time
        arrival = max(progress["clock"], time) if now == NEVER else now
        missed = now == NEVER and not track["silent"] and arrival - track["heard"] > track["timeout"]
        if missed and track["points"] > 1:
            notice_count = _note(notices, notice_count, start, series, FELL_SILENT, arrival, track)
        if fit == timing.AFRESH:
            notice_count = _note(notices, notice_count, start, series, EXPIRED, arrival, track)
            timing.start_afresh(track)
        elif missed or track["silent"]:
            notice_count = _note(notices, notice_count, start, series, RETURNED, arrival, track)
        track["silent"] = False
        timing.accept(track, time, arrival, policy["no_data"])
        progress["due"] = min(progress["due"], arrival + min(track["timeout"], progress["expire_after"]))

        # After a pause it may be the timestamp that is off, and the rate with it.
        opening, longest = row_count, timing.SILENT_STEPS * track["step"] if track["regular"] else NEVER
        for i in range(start, end):
            if channel_of[i] < 0 or not abs(values[i]) < LARGEST:
                continue
            channel = channels[channel_of[i]]
            if channel["series_life"] != track["life"]:
                counters.begin(channel, track["life"])
            elif counters.reconsider(channel, values[i]):
                channel["life"] += 1
            value = counters.convert(channel, time, values[i], longest)
            if math.fabs(value) < LARGEST:
                row = rows[row_count]
                row["time"] = row["decided"] = time
                row["value"], row["step"], row["origin"] = value, track["step"], start
                row["series"], row["channel"], row["life"] = series, channel_of[i], channel["life"]
                row["first"] = row_count == opening
                row["rate"], row["hold"] = counters.is_rate(channel) and not adds_up, policy["hold"]
                row_count += 1
    return row_count, notice_count


@helper
def _note(notices: Records, count: int, origin: int, series: int, what: int, time: int, track: Record) -> int:
    notice = notices[count]
    notice["origin"], notice["series"], notice["what"], notice["time"] = origin, series, what, time
    notice["newest"], notice["heard"], notice["timeout"] = track["newest"], track["heard"], track["timeout"]
    return count + 1
