"""One point through all kernels in a single call. For a lone point, the calls cost far more than the work."""

import numpy as np

from streamdetect.detector import scoring, tracker
from streamdetect.detector.constants import SEED_POINTS
from streamdetect.detector.jit import Records, kernel
from streamdetect.detector.rows import NEVER, ROW, VERDICT, number
from streamdetect.engine import rings
from streamdetect.engine.preprocessing import admission, timing

ROWS = 256  # The most that are held, and so the most channels that a point may have.
QUIET, SCORED, ADMITTED = range(3)

BUFFER = np.dtype(
    [
        ("row_count", "i8"),  # Held, as are the outcomes.
        ("point_count", "i8"),
        ("admitted", "i8"),  # These three count what the last point gave.
        ("noticed", "i8"),
        ("changed", "i8"),
        ("channels", "i8", (ROWS,)),  # These three are the point.
        ("values", "f8", (ROWS,)),
        ("first", "u1", (ROWS,)),
        ("times", "i8", (ROWS,)),
        ("slots", "i8", (ROWS,)),
        ("notices", admission.NOTICE, (3,)),
        ("changes", tracker.CHANGE, (1,)),
        ("rows", ROW, (2 * ROWS,)),
        ("verdicts", VERDICT, (2 * ROWS,)),
        ("outcomes", tracker.OUTCOME, (ROWS,)),
    ],
    align=True,
)


@kernel
def step(
    time: int,
    zone_offset: int,
    count: int,
    buffers: Records,
    progress: Records,
    timings: Records,
    channels: Records,
    policies: Records,
    skips: Records,
    tracks: Records,
    places: Records,
    models: Records,
    forests: Records,
    shared: Records,
    evidence: Records,
    short_rings: Records,
    long_rings: Records,
) -> int:
    """QUIET if nothing is left to do, and SCORED if the point has news or the buffer is full.

    ADMITTED if its rows need more than the kernels. They then lie behind those that are held.
    """
    buffer = buffers[0]
    held, points, slots = buffer["row_count"], buffer["point_count"], buffer["slots"]
    for i in range(count):
        buffer["times"][i] = time
    point = buffer["channels"][:count], buffer["times"][:count], buffer["values"][:count]
    tables, rows = (timings, channels, policies, skips), buffer["rows"][held:]
    count, noticed = admission.admit(
        *point, buffer["first"][:count].view(np.bool_), NEVER, progress, *tables, rows, buffer["notices"][:]
    )
    buffer["admitted"], buffer["noticed"], plain = count, noticed, count > 0 and not noticed
    for i in range(count):
        row, channel = rows[i], channels[rows[i]["channel"]]
        row["muted"] = False
        slots[i] = places[row["channel"]] - 1 if row["channel"] < places.size else -1
        plain &= slots[i] >= 0 and channel["age"] > SEED_POINTS and channel["numbered_life"] == row["life"]
        plain &= channel["bucket"] < 0 and not row["restarting"] and row["time"] - row["skew"] == time
    if not plain:
        return ADMITTED

    rows, verdicts, outcomes = (
        rows[:count],
        buffer["verdicts"][held:],
        buffer["outcomes"][points : points + 1],
    )
    number(rows, channels)
    for i in range(count):
        rows[i]["local"] += zone_offset
    scoring.score(rows, slots[:], models, forests, shared, verdicts, evidence)
    changes = buffer["changes"][:]
    _, buffer["changed"] = tracker.track(
        rows, verdicts, timings, channels, tracks, policies, outcomes, changes
    )
    rings.record(rows, verdicts, outcomes, short_rings, long_rings)
    outcomes[0]["lead"] += held
    changes[0]["row"] = outcomes[0]["lead"]
    buffer["row_count"], buffer["point_count"] = held + count, points + 1

    clock = progress[0]
    if clock["clock"] > clock["due"]:
        clock["due"] = timing.soonest_due(timings, clock["expire_after"])
    return SCORED if buffer["changed"] or held + count >= ROWS or clock["clock"] > clock["due"] else QUIET
