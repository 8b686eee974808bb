"""Decides which points of a batch are scored, and notices series that return or start afresh."""

import math
from typing import TypeAlias

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel, subroutine
from streamdetect.detector.rows import NEVER, point_end
from streamdetect.engine.preprocessing import (
    buckets,
    clocks,
    counters,
    extremes,
    kinds,
    late,
    pauses,
    ranges,
    resends,
    timing,
)
from streamdetect.types.times import HOUR

SKIP_CAUSES = (
    "not_a_number",
    "repeat",
    "late",
    "stray_time",
    "maintenance",
    "ignored",
    "series_limit",
    "evicted",
    "known",
    "silenced",
)
NOT_A_NUMBER, REPEAT, LATE, STRAY_TIME, MAINTENANCE, IGNORED, SERIES_LIMIT, EVICTED, KNOWN, SILENCED = range(
    len(SKIP_CAUSES)
)
SKIPS = np.dtype([("by_cause", "u4", (IGNORED,))])  # Of one series.

PROGRESS = np.dtype(
    [
        ("clock", "i8"),  # The data's own: the latest time that two points in a row have reached.
        ("previous", "i8"),
        (
            "anchored",
            "i8",
        ),  # Whether some series is past its probation. Then only such series move the clock.
        ("due", "i8"),  # No series falls silent or expires before this.
        ("expire_after", "i8"),
        ("skipped", "i8", (len(SKIP_CAUSES),)),
    ]
)

Readings: TypeAlias = tuple[Records, Records]  # The channel and the value of each row of a batch.

PAUSED, FELL_SILENT, RETURNED, EXPIRED = range(
    4
)  # PAUSED: by its own timestamps, for longer than its patience.
NOTICE = np.dtype(
    [
        ("origin", "i8"),
        ("series", "i8"),
        ("what", "i8"),
        ("time", "i8"),
        ("newest", "i8"),
        ("heard", "i8"),
        ("timeout", "i8"),
        ("step", "i8"),  # 0 unless it is regular.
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
    progress, batch, bits = shared[0], (channel_of, values), values.view(np.int64)
    row_count = notice_count = end = 0
    while end < times.size:
        start, end = end, point_end(first, end)
        series, time, usable, repeats, digest = -1, times[start], 0, 0, 0
        for i in range(start, end):
            if channel_of[i] < 0:
                progress["skipped"][-channel_of[i]] += 1
            elif not math.isfinite(values[i]):
                progress["skipped"][NOT_A_NUMBER] += 1
                skips[channels[channel_of[i]]["series"]]["by_cause"][NOT_A_NUMBER] += 1
            else:
                channel = channels[channel_of[i]]
                series, usable = channel["series"], usable + 1
                digest = resends.digest(digest, bits[i])
                same_time = channel["time"] == time + timings[series]["skew"]
                repeats += channel["life"] > 0 and same_time and channel["reading"] == values[i]
        if usable == 0:
            continue
        track = timings[series]
        policy = policies[track["rule"]]
        # Two equal orders in one second are two orders.
        if repeats == usable and not buckets.adds_up(policy):
            _skip(progress, skips[series], REPEAT, usable)
            continue
        present = progress["clock"] if now == NEVER else now
        fit = clocks.place(track, time, present, progress["expire_after"])
        if fit in (clocks.LATE, clocks.SET_BACK):
            fit = clocks.LATE if resends.is_resent(track["sent"], time, digest, track["agreeing"]) else fit
        if fit in (clocks.LATE, clocks.STRAY):
            if not track["silent"] and track["set_aside"] <= 2 * clocks.AGREEING:
                track["heard"] = max(track["heard"], present)  # A brief bad clock is no silence.
            before = row_count
            if 0 < track["newest"] - time <= clocks.LATENESS and not buckets.adds_up(policy):
                row_count = _give_late(rows, row_count, batch, (start, end), time, channels, track, policy)
            if row_count == before:
                _skip(progress, skips[series], LATE if fit == clocks.LATE else STRAY_TIME, usable)
            continue
        if fit == clocks.RAN_AHEAD and not _carries_on(batch, start, end, channels):
            fit = clocks.AFRESH

        arrival = max(progress["clock"], time) if now == NEVER else now
        was_set = fit in (clocks.RESUMED, clocks.SET_BACK, clocks.RAN_AHEAD)
        gap, about = time - track["newest"], (start, series)
        # On the live clock, points that only came late are no silence.
        waited = arrival - track["heard"] if now == NEVER else min(arrival - track["heard"], gap)
        timeout = track["timeout"] if now == NEVER else timing.live_timeout(track, policy)
        missed = waited > timeout and fit not in (clocks.RESUMED, clocks.SET_BACK) and not track["silent"]
        if gap > min(track["timeout"], pauses.SILENT_STEPS * track["step"]) and not was_set:
            patience = timing.patience(track, policy)
            if gap > patience:
                notice_count = _note(notices, notice_count, about, PAUSED, time, track, patience)
        if missed and track["points"] > 1:
            notice_count = _note(notices, notice_count, about, FELL_SILENT, arrival, track, timeout)
        if fit == clocks.AFRESH:
            notice_count = _note(notices, notice_count, about, EXPIRED, arrival, track, timeout)
            timing.start_afresh(track)
        elif missed or track["silent"]:
            notice_count = _note(notices, notice_count, about, RETURNED, arrival, track, timeout)
        track["silent"] = False

        if was_set:
            clocks.reset(track, time, policy)
        elif fit != clocks.IN_ORDER:
            clocks.leave(track, time)
        clocks.advance(progress, track, time)
        resends.note(track["sent"], time, digest, track["points"] == 0)
        timing.accept(track, time, arrival, policy["no_data"])
        soonest = min(max(pauses.SILENT_STEPS * track["step"], timing.SHORTEST_SILENCE), HOUR)
        progress["due"] = min(
            progress["due"], arrival + min(soonest, track["timeout"], progress["expire_after"])
        )

        # After a pause it may be the timestamp that is off, and the rate with it.
        longest = 0 if was_set else pauses.SILENT_STEPS * track["step"] if track["regular"] else NEVER
        row_count = _give(rows, row_count, batch, start, end, channels, track, policy, longest)
    return row_count, notice_count


@helper
def _skip(progress: Record, skips: Record, cause: int, count: int) -> None:
    progress["skipped"][cause] += count
    skips["by_cause"][cause] += count


@helper
def _is_usable(channel: int, value: float) -> bool:
    return channel >= 0 and math.isfinite(value)


@helper
def _give(
    rows: Records,
    count: int,
    batch: Readings,
    start: int,
    end: int,
    channels: Records,
    track: Record,
    policy: Record,
    longest: int,
) -> int:
    (slots, readings), opening, time = batch, count, track["newest"] + track["skew"]
    for i in range(start, end):
        if not _is_usable(slots[i], readings[i]):
            continue
        channel, change = channels[slots[i]], kinds.SAME
        if channel["series_life"] != track["life"]:
            counters.begin(channel, track["life"], readings[i])
        else:
            change = kinds.reconsider(channel, readings[i])
        stood = change == kinds.STOOD and not buckets.adds_up(policy)
        channel["life"] += change in (kinds.CHANGED, kinds.STOOD) and not stood
        ranges.note(channel["range"], time, readings[i])
        late.note_gap(channel, time, readings[i], track["step"])
        value = counters.convert(channel, time, readings[i], longest)
        if change == kinds.LOOPS:
            value = 0.0  # A reset has no rate, but the event needs a row to open on.
        if not math.isnan(value):
            if counters.is_rate(channel):
                late.note_rate(channel, time, value)
            _fill(rows[count], start, slots[i], channel, track, policy)
            rows[count]["value"] = extremes.compress(value)
            rows[count]["usual"] = extremes.compress(channel["level"]) if stood else np.nan
            rows[count]["first"] = count == opening
            count += 1
    return count


@subroutine
def _give_late(
    rows: Records,
    count: int,
    batch: Readings,
    point: tuple[int, int],
    time: int,
    channels: Records,
    track: Record,
    policy: Record,
) -> int:
    (slots, readings), (start, end), opening = batch, point, count
    for i in range(start, end):
        if not _is_usable(slots[i], readings[i]) or channels[slots[i]]["series_life"] != track["life"]:
            continue
        channel = channels[slots[i]]
        value = late.value(channel, time + track["skew"], readings[i], track["step"])
        if not math.isnan(value):
            _fill(rows[count], start, slots[i], channel, track, policy)
            rows[count]["value"], rows[count]["usual"] = value, np.nan
            rows[count]["first"] = count == opening
            count += 1
    return count


@helper
def _fill(row: Record, origin: int, slot: int, channel: Record, track: Record, policy: Record) -> None:
    row["time"], row["skew"] = track["newest"] + track["skew"], track["skew"]
    row["decided"], row["step"], row["origin"] = clocks.decided(track), track["step"], origin
    row["series"], row["channel"], row["life"] = channel["series"], slot, channel["life"]
    row["rate"] = counters.is_rate(channel) and not buckets.adds_up(policy)
    row["restarting"], row["hold"] = channel["looping"] > 0, policy["hold"]


@subroutine
def _carries_on(batch: Readings, start: int, end: int, channels: Records) -> bool:
    """Whether the readings go on where they were, so that it was the clock that leapt, and not the time."""
    slots, readings = batch
    for i in range(start, end):
        if _is_usable(slots[i], readings[i]):
            seen = channels[slots[i]]["range"]
            if seen["points"] and ranges.is_beyond(seen, readings[i], 1.0):
                return False
    return True


@subroutine
def _note(
    notices: Records, count: int, about: tuple[int, int], what: int, time: int, track: Record, timeout: int
) -> int:
    notice, (origin, series) = notices[count], about
    notice["origin"], notice["series"], notice["what"], notice["time"] = origin, series, what, time
    notice["newest"], notice["heard"], notice["timeout"] = track["newest"], track["heard"], timeout
    notice["step"] = track["step"] * track["regular"]
    return count + 1
