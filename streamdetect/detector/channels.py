"""Makes one verdict of those on a point's channels, and says which channels are to blame.

Each channel votes with a root of its surprise, so that several doubtful ones outweigh one that is sure. The
sum must reach a quorum: one vote in a quiet series, and more in one where some channel is often surprised.
A point is given as its first row and the row after its last.
"""

import math

import numpy as np

from streamdetect.detector.constants import (
    BLOCK_POINTS,
    BLOCKS,
    FLOOR,
    OUTAGE_LASTS,
    QUORUM,
    QUORUM_GROWTH,
    RECENT,
    SETTLING,
)
from streamdetect.detector.jit import Record, Records, helper, subroutine

MOST_BLAMED = 10
BLAME = np.dtype([("name_hashes", "i8", (MOST_BLAMED,)), ("shares", "f4", (MOST_BLAMED,))])  # Largest first.
# A blamed channel that was away when it last reported. Until then, its silence is no recovery.
LAST_AWAY = np.dtype([("name_hash", "i8"), ("until", "i8")])
RESTLESSNESS = np.dtype(
    [
        ("peak", "f4"),  # The highest recent sum of votes, fading.
        ("usual", "f4"),  # Its mean
        ("points", "i4"),  # over so many points.
        ("reached", "?"),  # The last point had a quorum.
    ],
    align=True,
)


@helper
def combine(
    restlessness: Record,
    rows: Records,
    verdicts: Records,
    channels: Records,
    point: tuple[int, int],
    policy: Record,
) -> tuple[int, float, float]:
    """The most unusual channel's row, the point's surprise, and the part of that which is from the votes."""
    lead, most, most_added, alone, count = point[0], -1.0, 0.0, 0.0, 0
    for i in range(point[0], point[1]):
        row, verdict, channel = rows[i], verdicts[i], channels[rows[i]["channel"]]
        _bound(channel, row, verdict)
        if math.isnan(verdict["surprise"]):
            channel["surprise"] = 0.0
            continue
        surprise = verdict["surprise"] if _counts(row, verdict, policy) else 0.0
        surprise *= policy["strictness"] if verdict["time_left"] else 1.0  # A day at any sensitivity.
        added = surprise if verdict["adds"] else 0.0
        # Channels seldom fail on the very same point, so each one's surprise lingers.
        channel["surprise"] = max(added, channel["surprise"] * (1 - 2 / RECENT), 1e-30)
        most_added, alone, count = max(most_added, added), max(alone, surprise - added), count + 1
        if surprise > most:
            lead, most = i, surprise
    summed = most_added
    if count > 1:
        votes = 0.0
        for i in range(
            point[0], point[1]
        ):  # What lingers may back a present surprise, but not stand in for one.
            votes += _vote(min(channels[rows[i]["channel"]]["surprise"], most_added))
        share = votes / _quorum(restlessness, votes, count)
        summed = max(share**2, share**4)  # The inverse of a vote.
    return lead, max(summed, alone) if count else math.nan, summed


@helper
def _vote(surprise: float) -> float:
    """1 at a surprise of 1, and none for a point that did not reach the classifier."""
    root = math.sqrt(max(surprise - FLOOR**2, 0.0))
    return min(root, math.sqrt(root))


@helper
def _quorum(restlessness: Record, votes: float, count: int) -> float:
    """The votes needed, from the points before this one, which it then learns. An incident counts once."""
    if not restlessness["points"]:  # Until they prove quiet, many channels are taken to be restless.
        restlessness["points"], restlessness["usual"] = RECENT, (count - 1) / RECENT
    quorum = max(1.0, QUORUM * float(restlessness["usual"]) ** QUORUM_GROWTH)
    counted = 0.0 if restlessness["reached"] and votes > quorum else min(votes, quorum)
    restlessness["peak"] = max(restlessness["peak"] * (1 - 1 / SETTLING), counted, 1e-30)
    restlessness["reached"] = votes > quorum
    restlessness["points"] = min(restlessness["points"] + 1, BLOCKS * BLOCK_POINTS)
    restlessness["usual"] += (restlessness["peak"] - restlessness["usual"]) / restlessness["points"]
    return float(quorum)


@subroutine
def blame(
    blamed: Record, rows: Records, verdicts: Records, channels: Records, point: tuple[int, int], lead: int
) -> int:
    """Share the point's surprise out, and count the channels with a real share.

    A channel that a rule has muted gets no more than the lead.
    """
    hashes, shares, total, count = blamed["name_hashes"], blamed["shares"], 0.0, 0
    hashes[0], shares[0] = rows[lead]["name_hash"], verdicts[lead]["surprise"] + 1e-9
    shares[1:] = 0.0
    for i in range(point[0], point[1]):
        now = verdicts[i]["surprise"] if verdicts[i]["surprise"] > 0 else 0.0
        share = min(max(now, channels[rows[i]["channel"]]["surprise"]), verdicts[lead]["surprise"]) + 1e-9
        total, count = (
            total + share,
            count + (share > FLOOR * min(verdicts[lead]["surprise"], 1.0) + FLOOR**2),
        )
        for place in range(MOST_BLAMED - 1, 0 if i != lead else MOST_BLAMED, -1):
            if share > shares[place]:
                if place < MOST_BLAMED - 1:
                    hashes[place + 1], shares[place + 1] = hashes[place], shares[place]
                hashes[place], shares[place] = rows[i]["name_hash"], share
    for place in range(MOST_BLAMED):
        shares[place] /= total
    return count


@helper
def acquit(rows: Records, channels: Records, point: tuple[int, int]) -> None:
    for i in range(point[0], point[1]):
        channels[rows[i]["channel"]]["blamed"] = False


@subroutine
def of_blamed(
    last: Record,
    rows: Records,
    verdicts: Records,
    channels: Records,
    point: tuple[int, int],
    policy: Record,
    is_open: bool,
) -> tuple[bool, bool, bool]:
    """Whether a channel that has led the event is away, is in an outage, and has just found a new normal."""
    away = outage = adopted = False
    time = rows[point[0]]["time"]
    for i in range(point[0], point[1]):
        if not is_open or rows[i]["name_hash"] == last["name_hash"]:
            last["until"] = 0
        if channels[rows[i]["channel"]]["blamed"]:
            # An event that is waiting out min_duration must stay on the side and at the size asked for.
            away |= verdicts[i]["away"] and (is_open or _counts(rows[i], verdicts[i], policy))
            outage, adopted = outage | verdicts[i]["outage"], adopted | verdicts[i]["adopted"]
            if verdicts[i]["away"] and not last["until"]:
                last["name_hash"], last["until"] = rows[i]["name_hash"], time + OUTAGE_LASTS
    if last["until"] and time > last["until"]:
        last["until"] = 0
    return away or (is_open and last["until"] != 0), outage, adopted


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
