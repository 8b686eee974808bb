"""One channel's forecasts, the choice among them, and what they learn from a point."""

import math

import numpy as np

from streamdetect.detector.constants import BAND, BETTER, CLIP, LONG, RECENT, RESOLUTION, SEED_POINTS, SHIFT
from streamdetect.detector.forecast import cycle, jobs, limit, lines, noise, partner, seasons
from streamdetect.detector.forecast.seasons import DAILY, HOURLY, WEEKLY
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.detector.rows import NEVER, insert_sorted

# What every point touches comes first, so that it shares cache lines.
FORECASTER = np.dtype(
    [
        ("anchor", "f8"),  # Values are kept as distances from it, so that float32 holds their detail.
        ("time", "i8"),
        ("zone_offset", "i8"),
        ("week_lead", "f8"),  # By how much the week's pattern has beaten the day's.
        ("expected", "f8"),  # These five are for the coming point.
        ("deviation", "f8"),  # Standard.
        ("scale", "f8"),
        ("chosen", "i4"),
        ("season", "i4"),  # The line of the day or of the week.
        ("lines", lines.LINE, (lines.COUNT,)),
        ("pairing", partner.PAIRING),
        ("seasons", seasons.SEASON, (3,)),
        ("jobs", jobs.JOBS),
        ("noise", noise.NOISE),
        ("approach", limit.APPROACH),
        ("ring", cycle.RING_BUFFER),
        ("levels", seasons.LEVELS),
        ("visited", jobs.VISITED),
    ],
    align=True,
)


@helper
def resolution(forecaster: Record, value: float) -> float:
    """Differences below this are rounding: of the producer's doubles, or of the model's float32."""
    return float(RESOLUTION * (RESOLUTION * abs(forecaster["anchor"] + value) + abs(value)) + 1e-36)


@helper
def begin(forecaster: Record, seed: Records, row: Record, ordered: Records) -> None:
    """Start the trend from the medians of the first values."""
    half, trend = SEED_POINTS // 2, forecaster["lines"][lines.TREND]
    for i in range(half):
        insert_sorted(ordered, i, (seed[i + half] - seed[i]) / half)
    slope = (ordered[half // 2 - 1] + ordered[half // 2]) / 2
    for i in range(SEED_POINTS):
        insert_sorted(ordered, i, seed[i] + slope * (SEED_POINTS - 1 - i))
    anchor = forecaster["anchor"] = ordered[half]
    spread = ordered[SEED_POINTS - 3] - ordered[2]  # About two standard deviations.
    trend["slope"], trend["variance"], trend["error"] = slope, (spread / 2) ** 2, spread / 2
    trend["points"] = trend["judged"] = SEED_POINTS
    noise.begin(forecaster["noise"], anchor)
    forecaster["time"], forecaster["zone_offset"] = row["time"], row["local"] - row["time"]
    forecaster["jobs"]["excused_until"], forecaster["jobs"]["lows"][:] = -NEVER, math.inf
    fit_seasons(forecaster, row)


@subroutine
def fit_seasons(forecaster: Record, row: Record) -> None:
    for which in range(3):
        if seasons.fit_to_step(forecaster["seasons"][which], which, row["local"], row["step"]):
            forget_season(forecaster, which)


@subroutine
def forget_season(forecaster: Record, which: int) -> None:
    first, season = seasons.FIRST_BIN[which], forecaster["seasons"][which]
    for place in range(first, first + seasons.MOST_BINS[which]):
        forecaster["visited"][place][:] = 0
        if which != HOURLY:
            forecaster["levels"][place][:] = math.nan
    table = forecaster["jobs"]["timetables"][which]
    season["points"] = season["visits"] = table["due"] = table["once"] = table["counted"] = 0
    if which != HOURLY:
        lines.forget(forecaster["lines"][lines.DAY + which])


@helper
def look_ahead(forecaster: Record, row: Record, shifted_for: float) -> float:
    """Move on to the time of `row`, and give the steps since the last one.

    A season that a shift has gone all the way round stops learning.
    """
    forecasts, ring, local = forecaster["lines"], forecaster["ring"], row["local"]
    gap, zone_offset = (row["time"] - forecaster["time"]) / row["step"], local - row["time"]
    if zone_offset != forecaster["zone_offset"]:
        cycle.clear(ring)
    elif gap > 1.75 or gap < 0:
        cycle.skip(ring, gap)
    if row["time"] // seasons.PERIODS[DAILY] != forecaster["time"] // seasons.PERIODS[DAILY]:
        week = seasons.PERIODS[WEEKLY]
        jobs.end_day(forecaster["jobs"], row["time"] // week != forecaster["time"] // week)
        factor = noise.end_day(forecaster["noise"])
        for which in range(lines.COUNT):
            forecasts[which]["variance"] *= factor
    forecaster["time"], forecaster["zone_offset"] = row["time"], zone_offset
    forecaster["jobs"]["missing"] = 0.0
    for which in range(3):
        if seasons.is_due(forecaster["seasons"][which], local):
            _next_bin(forecaster, which, local, shifted_for < seasons.PERIODS[which])
    forecasts[lines.CYCLE]["pattern"] = cycle.pattern(ring) if ring["lag"] else math.nan
    forecasts[lines.DAY]["pattern"] = seasons.pattern(forecaster["seasons"][DAILY], local)
    forecasts[lines.WEEK]["pattern"] = seasons.pattern(forecaster["seasons"][WEEKLY], local)
    return float(gap)


@helper
def choose(forecaster: Record, row: Record, holding: bool) -> None:
    """Set the expected value and its standard deviation. `holding` says that the trend has gone stale."""
    forecasts = forecaster["lines"]
    weekly = forecaster["week_lead"] > 0 and lines.is_ready(forecasts[lines.WEEK])
    forecaster["season"] = lines.WEEK if weekly else lines.DAY
    season = forecasts[forecaster["season"]]
    # Within its first few bins, a season has not yet had the chance to be wrong.
    tried = season["judged"] == LONG or 2 * season["judged"] * row["step"] >= seasons.PERIODS[DAILY]
    forecaster["chosen"] = lines.best(forecasts, forecaster["season"] if tried else lines.TREND)
    # A season that is nearly as good now will know better where the other is about to go wrong.
    chosen, weekends = forecaster["chosen"], weekly and 2 * forecaster["week_lead"] > season["error"]
    if chosen == lines.TREND:
        leeway = rivals_trend(forecaster["season"], row["step"]) if holding else weekends / BETTER
    else:
        daily = (
            chosen == lines.CYCLE and 2 * forecaster["ring"]["lag"] * row["step"] < seasons.PERIODS[WEEKLY]
        )
        leeway = (daily and weekends) / BETTER**2
    if tried and lines.is_ready(season) and season["error"] < leeway * forecasts[chosen]["error"]:
        forecaster["chosen"] = forecaster["season"]
    _expect(forecaster, row)


@helper
def rivals_trend(season: int, step: int) -> float:
    """Up to how many times the trend's error a season is worth heeding. A quick trend hides any season."""
    return SHIFT if LONG * step < seasons.PERIODS[season - lines.DAY] / 2 else 1.0


@helper
def reconsider(forecaster: Record, row: Record, value: float) -> None:
    """Where a pattern strays far from a forecast that is about as good, the value may side with that."""
    forecasts, far = forecaster["lines"], CLIP * forecaster["deviation"]
    if forecaster["chosen"] in (lines.TREND, lines.PARTNER) or abs(value - forecaster["expected"]) <= far:
        return
    for which in range(lines.COUNT):
        rival, error = forecasts[which], forecasts[forecaster["chosen"]]["error"]
        good = which != lines.PARTNER and lines.is_ready(rival) and rival["error"] ** 2 < SHIFT * error**2
        apart = abs(lines.forecast(rival) - forecaster["expected"]) > far
        if good and apart and abs(value - lines.forecast(rival)) < BAND * forecaster["deviation"]:
            forecaster["chosen"] = which
            _expect(forecaster, row)
            return


@helper
def _expect(forecaster: Record, row: Record) -> None:
    line = forecaster["lines"][forecaster["chosen"]]
    expected = forecaster["expected"] = lines.forecast(line)
    forecaster["scale"] = noise.scale(forecaster["noise"], forecaster["anchor"] + expected, row["local"])
    forecaster["deviation"] = forecaster["scale"] * math.sqrt(line["variance"])


@helper
def observe(forecaster: Record, value: float, step: int) -> None:
    """What every point teaches, since a median of three visits can bear an incident."""
    for which in range(3):
        forecaster["seasons"][which]["points"] += 1
        forecaster["seasons"][which]["sum"] += value
    day, week = forecaster["lines"][lines.DAY], forecaster["lines"][lines.WEEK]
    lead = abs(value - lines.forecast(day)) - abs(value - lines.forecast(week))
    if not math.isnan(lead):
        forecaster["week_lead"] += (lead - forecaster["week_lead"]) * min(step / seasons.PERIODS[WEEKLY], 1)


@helper
def learn(
    forecaster: Record, value: float, row: Record, floor: float, widest: float, scheduled: bool
) -> None:
    """In a scheduled change, a line that loses the value jumps to it, unless it follows the clock anyway."""
    cycle.push(forecaster["ring"], value)
    step, scale, stood = row["step"], forecaster["scale"], forecaster["noise"]["stood"] > 1
    weight = noise.weight(forecaster["noise"], scale, row["local"])
    for which in range(lines.COUNT):
        line, seasonal = forecaster["lines"][which], which >= lines.DAY
        if math.isnan(line["pattern"]):
            continue
        residual = value - lines.forecast(line)
        if (
            scheduled
            and residual**2 > (CLIP * max(scale, 1.0)) ** 2 * line["variance"]
            and line["judged"] > RECENT
        ):
            if not seasonal and forecaster["jobs"]["steady"]:  # Not to a single spike.
                lines.pin(line, value)
            lines.coast(line, 1.0)
        else:
            span = max(LONG, seasons.PERIODS[which - lines.DAY] // step) if seasonal else LONG
            # Where the values mostly stand still, the rare steps are the noise, and must not be clipped away.
            lines.follow(line, value, span, (scale, weight), floor + stood * line["error"], widest)


@subroutine
def hold(forecaster: Record, value: float, plausible: bool, straight: bool) -> None:
    """Let a point pass as if it had been as expected. Only a `straight` trend, long or steep, goes on.

    Until three cycles agree, the forecast may be at fault, so the ring takes a `plausible` value as it is.
    """
    trend, repeated, ring = (
        forecaster["lines"][lines.TREND],
        forecaster["lines"][lines.CYCLE],
        forecaster["ring"],
    )
    trend["slope"] *= straight and (
        2 * trend["points"] >= LONG or abs(trend["slope"]) > forecaster["deviation"]
    )
    repeated["slope"] = 0.0  # Growth is in its level, which adds up in the ring, so noise is left out of it.
    held = forecaster["expected"]
    if lines.is_ready(repeated):
        held = repeated["pattern"] + repeated["level"] * (repeated["level"] ** 2 > repeated["variance"])
    cycle.push(ring, value if plausible and not 0 < 3 * ring["lag"] <= ring["count"] else held)
    for which in range(lines.COUNT):
        lines.coast(forecaster["lines"][which], 1.0)


@helper
def start_over(forecaster: Record, value: float) -> None:
    """Take `value` as the new level. A season that is still being learned may have been the one at fault."""
    forecasts = forecaster["lines"]
    cycle.clear(forecaster["ring"])
    forecasts[lines.CYCLE]["pattern"] = math.nan
    lines.pin(forecasts[lines.TREND], value)
    lines.pin(forecasts[lines.PARTNER], value)
    lines.forget(forecaster["approach"]["line"])
    forecaster["noise"]["level"] = forecaster["anchor"] + value
    for which in (DAILY, WEEKLY):
        season, line = forecaster["seasons"][which], forecasts[lines.DAY + which]
        if season["visits"] > 1:
            by = value - lines.forecast(line)
            seasons.move(season, forecaster["levels"], which, by)
            line["pattern"] += by


@helper
def _next_bin(forecaster: Record, which: int, local: int, keep: bool) -> None:
    season, before = forecaster["seasons"][which], forecaster["seasons"][which]["bin"]
    follows = season["points"] > 0 and 0 <= local - season["begins"] < 2 * season["width"]
    if season["points"]:
        jobs.close_bin(forecaster["jobs"], forecaster["visited"], season, which, local, keep)
        if keep and which != HOURLY:
            seasons.remember(season, forecaster["levels"], which)
    seasons.enter(season, which, local)
    follows &= season["bin"] == (before + 1) % season["bins"]
    jobs.open_bin(forecaster["jobs"], forecaster["visited"], season, which, follows)
    if which != HOURLY:
        visits, line = season["visits"], forecaster["lines"][lines.DAY + which]
        seasons.recall(season, forecaster["levels"], which, follows)
        if season["visits"] > visits > 0 and abs(line["level"]) > CLIP * math.sqrt(line["variance"]):
            lines.loosen(line)  # The pattern is now of older visits, and lags further behind this growth.
