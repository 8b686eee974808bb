"""A format 2 model's jobs. It kept each bin's own largest jump, unsigned, in all three periods alike."""

from typing import NamedTuple

import numpy as np

from streamdetect.detector.constants import BETTER, JOB_CONTRAST, JOB_LEEWAY, RECENT
from streamdetect.detector.forecast import jobs
from streamdetect.detector.forecast.seasons import DAILY, FIRST_BIN, HOURLY, PERIODS, VISITS, WEEKLY
from streamdetect.detector.jit import Record, Records, kernel
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.migrations.seasons_2 import in_order, median_of, season_of

_open_bin = kernel(jobs.open_bin)


class Timetable(NamedTuple):
    visited: Records  # Each bin's jumps, newest first.
    latest: Records  # Those of the open bin and the few before, not yet smeared.
    typical: float
    counted: int
    due: Records  # Each bin's job; 0 for none.


def timetables(saved: Record, large: float) -> dict[int, Timetable]:
    """Only a jump above `large` is a job."""
    tables: dict[int, Timetable] = {}
    ordinary = np.inf  # Stands in for a jump that is left out.
    for which in (HOURLY, DAILY, WEEKLY):
        season = season_of(saved, which)
        if not season["bins"]:
            continue
        jumps, known = _signed_jumps(saved, which)
        ordinary = min(ordinary, np.sort(np.abs(jumps[known]))[known.sum() // 2])
        if HOURLY in tables and tables[HOURLY].due.any():
            jumps = _without(jumps, _due_each_hour(saved, which, tables[HOURLY].due), ordinary)
        if which == WEEKLY and DAILY in tables:
            jumps = _without_daily(jumps, known, max(large, JOB_CONTRAST * tables[DAILY].typical), ordinary)
        tables[which] = _timetable(season, which, jumps, known, large)
    return tables


def were_overlooked(saved: Record, tables: dict[int, Timetable]) -> bool:
    """An hourly job could raise the usual jump so far that the release took it for noise."""
    size = tables[HOURLY].due.max() if HOURLY in tables else 0.0
    return bool(0 < size < old.ABRUPT * saved["schedule"]["usual_jump"])


def packed(values: Records) -> Records:
    """`numerics.to_bfloat` for an array."""
    return (values.astype(np.float32).view(np.int32) + 0x8000) >> 16


def lay_visits(forecaster: Record, tables: dict[int, Timetable]) -> None:
    for which, table in tables.items():
        forecaster["visited"][FIRST_BIN[which] : FIRST_BIN[which] + len(table.visited)] = packed(
            table.visited
        )
        own = forecaster["jobs"]["timetables"][which]
        own["typical"], own["counted"] = table.typical, table.counted


def lay_present(forecaster: Record, saved: Record, tables: dict[int, Timetable]) -> None:
    """Carry on in the middle of the open bins, so that even a job that is due right now is known."""
    plan, was = forecaster["jobs"], saved["schedule"]
    plan["average"], plan["missing"] = was["recent"], 0.0
    plan["size"] = max((table.due.max() for table in tables.values()), default=0.0)
    plan["steady"], plan["excused_until"] = was["steady"], was["excused_until"]
    if not were_overlooked(saved, tables):
        plan["unforeseen"] = was["unforeseen"]
    for which, table in tables.items():
        own = plan["timetables"][which]
        _open_bin(plan, forecaster["visited"], forecaster["seasons"][which], which, False)
        own["jumps"][: table.latest.size] = table.latest
        if table.due.any():  # The release kept no count, and would have reported the next run that fails.
            own["kept"] = max(own["kept"], 2 * RECENT)
        # After a gap, the latest jumps are those of an earlier period.
        since_gap = np.isfinite(season_of(saved, which)["swings"]).cumprod().sum() - 1
        own["passed"] = table.latest.size if since_gap == 2 else since_gap


def _signed_jumps(saved: Record, which: int) -> tuple[Records, Records]:
    """In order of time, the open bin last, and which are known. A jump goes the way that its bin reached."""
    season, parts = season_of(saved, which), in_order(saved, which)
    now = [[season["low"]], [0.0], [season["high"]], [season["swings"][0]]]
    low, mean, high, swing = np.concatenate([parts, now if season["points"] else np.zeros((4, 1))], axis=1)
    before, known = np.concatenate([mean[:1], mean[:-1]]), ~np.isnan(swing)
    before = np.where(np.isnan(before), mean, before)
    return np.where(known, np.where(high - before < before - low, -swing, swing), 0.0), known


def _without(jumps: Records, due: Records, ordinary: float) -> Records:
    return np.where(np.abs(jumps) <= JOB_LEEWAY * due, jumps.clip(-ordinary, ordinary), jumps)


def _due_each_hour(saved: Record, which: int, due: Records) -> Records:
    """The largest hourly job in each bin of a longer period, in the order of `_signed_jumps`."""
    season, hour = season_of(saved, which), season_of(saved, HOURLY)
    if season["width"] >= PERIODS[HOURLY]:
        return np.full(1, due.max())
    begins = season["begins"] + np.arange(-VISITS * season["bins"], 1) * season["width"]
    moments = begins[:, None] + np.arange(hour["width"] // 2, season["width"], hour["width"] // 2)
    places = (moments + hour["shift"]) % PERIODS[HOURLY] // hour["width"]
    largest: Records = due.take(places, mode="clip").max(axis=1, initial=0.0)
    return largest


def _without_daily(jumps: Records, known: Records, large: float, ordinary: float) -> Records:
    """Take from the week what the three days before foresaw, and give it what then failed to come."""
    bins = (jumps.size - 1) // VISITS
    near, places = _smeared(jumps, 1), np.arange(jumps.size)
    # Where the days before are too long ago, the same days of the next week stand in.
    days = [places - days * round(bins / 7) for days in (1, 2, 3)]
    earlier = [near[np.where(day < 0, day + bins, day)] for day in days]
    sizes = np.abs(earlier)
    due, sure = median_of(*sizes), sizes.min(axis=0)
    missing = known & (sure > large) & (JOB_CONTRAST * np.abs(near) < sure)
    missing[-1] = False
    jumps = np.where(missing, median_of(*earlier), _without(jumps, due * (due > large), ordinary))
    # The release knew a day off after one week.
    once = np.flatnonzero(missing[bins:] & ~known[:-bins])
    jumps[once] = jumps[once + bins]
    return jumps


def _smeared(jumps: Records, radius: int) -> Records:
    """The largest within `radius` bins of each. Of two about equal the first wins, as a job's start."""
    padded = np.concatenate([np.zeros(radius), jumps, np.zeros(radius)])
    largest, beats = padded[: jumps.size], BETTER * np.abs(padded)
    for later in range(1, 2 * radius + 1):
        window = slice(later, later + jumps.size)
        largest = np.where(beats[window] > np.abs(largest), padded[window], largest)
    return largest


def _timetable(season: Record, which: int, jumps: Records, known: Records, large: float) -> Timetable:
    bins, radius = int(season["bins"]), jobs.radius(season, which)
    smeared = _smeared(jumps, radius)[:-1]
    twice = known[: -1 - bins] & known[bins:-1]
    lesser = np.minimum(np.abs(smeared[:-bins]), np.abs(smeared[bins:]))[twice]
    typical = float(lesser.mean()) if lesser.size else 0.0
    # The last `radius` bins still wait for this visit. The oldest that is known stands in for the one before.
    periods = np.concatenate([smeared[bins - radius : bins], smeared[: smeared.size - radius]])
    visited = np.roll(periods.reshape(VISITS, bins)[::-1].T, season["bin"] - radius, axis=0)
    due = median_of(*np.abs(visited.T))
    due *= due > max(large, JOB_CONTRAST * typical)
    counted = min(bins + lesser.size if lesser.size else int(known[:-1].sum()), RECENT * bins)
    return Timetable(visited, jumps[::-1][: 2 * radius + 1], typical, counted, due)
