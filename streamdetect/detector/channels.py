"""Makes one verdict of those on a point's channels, and says which channels are to blame.

A surprise is -log2 of the chance that all is well, so the channels' surprises add up. Above 1 they count by
their square root, up to 2, since one channel among many is often sure of itself. A point is given as its
first row and the row after its last.
"""

import math

import numpy as np

from streamdetect.detector.constants import CHANNELS_PER_VOTE, QUICK
from streamdetect.detector.jit import Record, Records, helper

MOST_BLAMED = 10
BLAME = np.dtype([("name_hashes", "i8", (MOST_BLAMED,)), ("shares", "f4", (MOST_BLAMED,))])  # Largest first.


@helper
def combine(
    rows: Records, verdicts: Records, channels: Records, point: tuple[int, int], policy: Record
) -> tuple[int, float, float]:
    """The most unusual channel's row, the point's surprise, and what of that may keep an event open.

    Many channels always add up to something, so there only an event's own channels do.

    Channels seldom fail on the very same point, so each one's surprise lingers for a few.
    """
    lead, most, total, alone, count = point[0], -1.0, 0.0, 0.0, 0
    most_votes = 2.0 if point[1] - point[0] > 1 else math.inf
    for i in range(point[0], point[1]):
        row, verdict, channel = rows[i], verdicts[i], channels[rows[i]["channel"]]
        _bound(channel, row, verdict)
        if math.isnan(verdict["surprise"]):
            continue
        surprise = verdict["surprise"] if _counts(row, verdict, policy) else 0.0
        surprise *= policy["strictness"] if verdict["time_left"] else 1.0  # A day at any sensitivity.
        lingering = channel["surprise"] * (1 - 1 / QUICK) if point[1] - point[0] > 1 else 0.0
        channel["surprise"] = max(surprise * verdict["adds"], lingering, 1e-30)
        total, alone = (
            total + min(channel["surprise"], math.sqrt(channel["surprise"]), most_votes),
            max(alone, surprise * (not verdict["adds"])),
        )
        count += 1
        if surprise > most:
            lead, most = i, surprise
    total /= 1 + (count - 1) / CHANNELS_PER_VOTE
    summed = max(total, total**2)
    return lead, max(summed, alone) if count else math.nan, summed if count == 1 else 0.0


@helper
def blame(
    blamed: Record, rows: Records, verdicts: Records, channels: Records, point: tuple[int, int], lead: int
) -> None:
    """Share the point's surprise out. A channel that a rule has muted gets no more than the lead."""
    hashes, shares, total = blamed["name_hashes"], blamed["shares"], 0.0
    hashes[0], shares[0] = rows[lead]["name_hash"], verdicts[lead]["surprise"] + 1e-9
    shares[1:] = 0.0
    for i in range(point[0], point[1]):
        now = verdicts[i]["surprise"] if verdicts[i]["surprise"] > 0 else 0.0
        share = min(max(now, channels[rows[i]["channel"]]["surprise"]), verdicts[lead]["surprise"]) + 1e-9
        total += share
        for place in range(MOST_BLAMED - 1, 0 if i != lead else MOST_BLAMED, -1):
            if share > shares[place]:
                if place < MOST_BLAMED - 1:
                    hashes[place + 1], shares[place + 1] = hashes[place], shares[place]
                hashes[place], shares[place] = rows[i]["name_hash"], share
    for place in range(MOST_BLAMED):
        shares[place] /= total


@helper
def acquit(rows: Records, channels: Records, point: tuple[int, int]) -> None:
    for i in range(point[0], point[1]):
        channels[rows[i]["channel"]]["blamed"] = False


@helper
def of_blamed(
    rows: Records, verdicts: Records, channels: Records, point: tuple[int, int], policy: Record, is_open: bool
) -> tuple[bool, bool, bool]:
    """Whether a channel that has led the event is away, is in an outage, and has just found a new normal."""
    away = outage = adopted = False
    for i in range(point[0], point[1]):
        if channels[rows[i]["channel"]]["blamed"]:
            # An event that is waiting out min_duration must stay on the side and at the size asked for.
            away |= verdicts[i]["away"] and (is_open or _counts(rows[i], verdicts[i], policy))
            outage, adopted = outage | verdicts[i]["outage"], adopted | verdicts[i]["adopted"]
    return away, outage, adopted


@helper
def _counts(row: Record, verdict: Record, policy: Record) -> bool:
    """Whether a rule lets this deviation count. A limit ahead is no distance from the expected value."""
    least = max(policy["min_deviation"], policy["min_relative_deviation"] * abs(verdict["expected"]))
    wanted_side = policy["direction"] == 0 or policy["direction"] == verdict["side"]
    return bool(
        wanted_side and (abs(row["value"] - verdict["expected"]) >= least or verdict["time_left"] > 0)
    )


@helper
def _bound(channel: Record, row: Record, verdict: Record) -> None:
    """No band reaches past 0, a percentage's 100 or a limit, while no value has."""
    value, fresh = row["value"], row["age"] == 0
    channel["lowest"] = value if fresh else min(channel["lowest"], value)
    channel["highest"] = value if fresh else max(channel["highest"], value)
    if math.isnan(verdict["expected"]):
        return
    for bound in (0.0, channel["ceiling"], channel["limit"]):
        if channel["lowest"] >= bound and (bound == 0 or channel["highest"] > bound):
            verdict["lower"], verdict["upper"] = max(verdict["lower"], bound), max(verdict["upper"], bound)
            verdict["expected"] = max(verdict["expected"], bound)
        elif channel["highest"] <= bound and bound != 0:
            verdict["lower"], verdict["upper"] = min(verdict["lower"], bound), min(verdict["upper"], bound)
            verdict["expected"] = min(verdict["expected"], bound)
