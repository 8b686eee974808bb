"""A format 2 model's hour, day and week: their bins, their levels, and what they tell of the noise."""

import numpy as np

from streamdetect.detector.constants import FLOOR, QUICK
from streamdetect.detector.forecast.seasons import DAILY, FIRST_BIN, HOURLY, PERIODS, VISITS, WEEKLY
from streamdetect.detector.jit import Record, Records
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.types.times import DAY, HOUR

OLD_PLACE = {HOURLY: old.HOURLY, DAILY: old.DAILY, WEEKLY: old.WEEKLY}


def season_of(saved: Record, which: int) -> Record:
    return saved["schedule"]["seasons"][OLD_PLACE[which]]


def stored(saved: Record, which: int) -> tuple[Records, Records]:
    """Each bin's visits, by part and newest first, and how many of them count."""
    first = old.FIRST_BIN[OLD_PLACE[which]]
    bins = slice(first, first + season_of(saved, which)["bins"])
    return saved["store"]["visits"][bins], saved["store"]["counts"][bins]


def in_order(saved: Record, which: int) -> Records:
    """Each part of the last three periods in order of time, up to the open bin. NaN is a missing visit."""
    (visits, counts), now = stored(saved, which), season_of(saved, which)["bin"]
    visits = np.where(np.arange(VISITS) < counts[:, None, None], visits, np.nan)
    return np.concatenate([visits[now:], visits[:now]])[:, :, ::-1].transpose(1, 2, 0).reshape(4, -1)


def median_of(a: Records, b: Records, c: Records) -> Records:
    middle: Records = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return middle


def visits_within(saved: Record, which: int, span: int) -> Records:
    """How often each bin was closed in the last `span` of time."""
    season = season_of(saved, which)
    bins_ago = (season["bin"] - 1 - np.arange(season["bins"])) % season["bins"]
    visits: Records = np.maximum(-((bins_ago * season["width"] - span) // PERIODS[which]), 0)
    return visits


def daily_pattern(saved: Record, ago: Records) -> Records:
    season, (visits, counts) = season_of(saved, DAILY), stored(saved, DAILY)
    means, known = visits[:, old.MEAN], np.flatnonzero(counts)
    usual = np.where(counts == VISITS, median_of(*means.T), means[:, 0])
    phase = saved["time"] + saved["zone_offset"] + season["shift"] - ago
    if not known.size:
        return np.zeros(ago.size)
    pattern: Records = np.interp(phase % DAY, (known + 0.5) * season["width"], usual[known], period=DAY)
    return pattern


def lay_levels(forecaster: Record, saved: Record, before: int = 0) -> None:
    """Give the forecaster the old bins and levels: as they are, or as they were a time `before`."""
    for which in OLD_PLACE:
        season, was = forecaster["seasons"][which], season_of(saved, which)
        season["offset"], season["usual"] = was["shift"], was["usual"][:, old.MEAN]
        for name in ("width", "begins", "sum", "points", "bins", "bin", "visits"):
            season[name] = was[name]
        if before:
            season["points"] = season["visits"] = 0
        if which == HOURLY or not was["bins"]:
            continue
        visits, counts = stored(saved, which)
        means = visits[:, old.MEAN]
        if before:  # No value may be foretold by itself.
            newer = visits_within(saved, which, before)
            newer[newer > VISITS] = 0
            means = means[np.arange(counts.size)[:, None], (np.arange(VISITS) + newer[:, None]) % VISITS]
            counts = np.maximum(counts - newer, 0)
        elif which == DAILY and (left := saved["clock_from"] - saved["time"] - saved["zone_offset"]) > 0:
            # The visits from before a new normal are on another level.
            counts = np.minimum(counts, visits_within(saved, which, old.DAYS_VOID * DAY - left))
            season["visits"] = 0
        bins = slice(FIRST_BIN[which], FIRST_BIN[which] + counts.size)
        forecaster["levels"][bins] = np.where(np.arange(VISITS) < counts[:, None], means, np.nan)


def week_lead(saved: Record) -> float:
    """By how much the week has beaten the day over a whole week; its lines remembered far less."""
    day, week = saved["lines"][old.DAY], saved["lines"][old.WEEK]
    if week["judged"] < old.READY:
        return 0.0
    lead, bins = float(day["error"] - week["error"]), int(season_of(saved, WEEKLY)["bins"])
    if not season_of(saved, DAILY)["bins"]:
        return float(week["error"])
    means, per_day = in_order(saved, WEEKLY)[old.MEAN], round(bins / 7)
    by_day = median_of(*(means[-bins - days * per_day : -days * per_day] for days in (1, 2, 3)))
    gains = np.abs(means[-bins:] - by_day) - np.abs(means[-bins:] - means[-2 * bins : -bins])
    # Steady growth puts the week further off, which its line makes up for.
    return max(lead, min(lead, 0.0) + float(np.nansum(gains)) / bins)


def hourly_noise(saved: Record) -> Records | None:
    """Each hour's variance over the usual, if a whole day shows that they differ."""
    (visits, counts), per_hour = stored(saved, DAILY), HOUR // max(season_of(saved, DAILY)["width"], 1)
    if per_hour < QUICK or counts.size != 24 * per_hour or not counts.all():
        return None
    swings = visits[:, old.SWING]
    swings = np.where(np.arange(VISITS) < counts[:, None], swings, swings[:, :1]).reshape(24, -1)
    # A low one, as a job and its wake can fill half of an hour.
    variances = np.sort(swings)[:, swings.shape[1] // 4].astype(np.float64) ** 2
    if not variances.max() > QUICK**2 * variances.min() > 0:
        return None
    hours: Records = np.maximum(variances / variances.mean(), FLOOR**2)
    return hours


def lay_ties(noise: Record, saved: Record, step: int) -> None:
    """A series that stands still every night or weekend is not stuck when it next does."""
    for which in (DAILY, WEEKLY):
        per_bin = season_of(saved, which)["width"] / step
        visits, counts = stored(saved, which)
        if per_bin < 2 or not ((visits[:, old.LOW] == visits[:, old.HIGH]) & (counts[:, None] > 0)).any():
            continue
        parts = in_order(saved, which)
        still = parts[old.LOW] == parts[old.HIGH]
        edges = np.flatnonzero(np.diff(still, prepend=False, append=False))
        runs = np.sort(edges[1::2] - edges[::2])[::-1][:2]
        longest = noise["longest_ties"][: runs.size]
        longest[:] = np.maximum(longest, np.minimum(runs * per_bin, 2**29))
        if runs.size > 1:  # Once may have been an outage.
            noise["tie_share"] = max(noise["tie_share"], still.sum() / counts.sum())
