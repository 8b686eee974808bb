"""The records of format 2, which stored no layouts. They are frozen: nothing here follows the live code."""

import numpy as np

TIMING = np.dtype(
    [
        ("points", "<i8"),
        ("newest", "<i8"),
        ("before", "<i8"),
        ("stray", "<i8"),
        ("step", "<i8"),
        ("heard", "<i8"),
        ("timeout", "<i8"),
        ("pauses", "<i8", (2,)),
        ("pause_ends", "<i8", (2,)),
        ("gaps", "<i8", (16,)),
        ("gap_count", "<i8"),
        ("life", "<i4"),
        ("rule", "<i4"),
        ("even", "?"),
        ("regular", "?"),
        ("silent", "?"),
    ],
    align=True,
)

CHANNEL = np.dtype(
    [
        ("time", "<i8"),
        ("reading", "<f8"),
        ("total", "<f8"),
        ("age", "<i8"),
        ("name_hash", "<i8"),
        ("falls", "<f4"),
        ("rises", "<i4"),
        ("series", "<i4"),
        ("life", "<i4"),
        ("series_life", "<i4"),
        ("numbered_life", "<i4"),
        ("bucket", "<i4"),
        ("declared", "i1"),
        ("kind", "i1"),
        ("blamed", "?"),
        ("signed", "?"),
    ],
    align=True,
)

RATES = (1, 3)  # The kinds of channel that are counters.

SKIPS = np.dtype([("by_cause", "<u4", (5,))])

BUCKET = np.dtype(
    [
        ("start", "<i8"),
        ("count", "<i8"),
        ("stride", "<i8"),
        ("sum", "<f8"),
        ("min", "<f8"),
        ("max", "<f8"),
        ("kept", "<f8", (256,)),
        ("life", "<i8"),
    ]
)

MARK = np.dtype(
    [
        ("time", "<i8"),
        ("value", "<f8"),
        ("expected", "<f8"),
        ("below", "<f4"),
        ("above", "<f4"),
        ("surprise", "<f4"),
        ("open", "?"),
    ]
)

_PEAK = np.dtype(
    [
        ("surprise", "<f8"),
        ("value", "<f8"),
        ("expected", "<f8"),
        ("lower", "<f8"),
        ("upper", "<f8"),
        ("side", "i1"),
        ("rate", "?"),
    ],
    align=True,
)
_CHORUS = np.dtype(
    [
        ("loudness", "<f4"),
        ("threshold", "<f4"),
        ("peak", "<f4"),
        ("filled", "<i4"),
        ("insisted", "<i8"),
        ("blocks", "<i8"),
        ("peaks", "<f4", (32,)),
    ],
    align=True,
)
TRACK = np.dtype(
    [
        ("start", "<i8"),
        ("end", "<i8"),
        ("peak", _PEAK),
        ("calm", "<i4"),
        ("phase", "i1"),
        ("critical", "?"),
        ("adopted", "?"),
        ("warm", "?"),
        ("chorus", _CHORUS),
    ],
    align=True,
)

_INCIDENT = np.dtype(
    [
        ("points", "<i4"),
        ("calm", "<i4"),
        ("peak", "<f8"),
        ("off", "<i4"),
        ("back", "<i4"),
        ("shift", "<f8"),
        ("shift_points", "<i4"),
        ("shifted", "?"),
    ],
    align=True,
)
_PAIRING = np.dtype([("channel", "<i8"), ("gain", "<f8"), ("value", "<f8")], align=True)
_LINE = np.dtype(
    [
        ("pattern", "<f8"),
        ("level", "<f8"),
        ("slope", "<f8"),
        ("spread", "<f8"),
        ("error", "<f8"),
        ("points", "<i4"),
        ("judged", "<i4"),
    ],
    align=True,
)
_WINDOW = np.dtype(
    [
        ("points", "<f8"),
        ("previous", "<f8"),
        ("quick", "<f8"),
        ("mid", "<f8"),
        ("slow", "<f8"),
        ("slowest", "<f8"),
        ("drift", "<f8"),
        ("roughness", "<f8"),
        ("stillness", "<f8"),
        ("runs", "<f8", (2,)),
    ],
    align=True,
)
_SEASON = np.dtype(
    [
        ("width", "<i8"),
        ("shift", "<i8"),
        ("begins", "<i8"),
        ("sum", "<f8"),
        ("usual", "<f4", (3, 5)),
        ("usual_range", "<f4"),
        ("usual_swing", "<f4"),
        ("swings", "<f4", (3,)),
        ("low", "<f4"),
        ("high", "<f4"),
        ("points", "<i4"),
        ("bins", "<i4"),
        ("bin", "<i4"),
        ("visits", "<i4"),
    ],
    align=True,
)
_SCHEDULE = np.dtype(
    [
        ("recent", "<f8"),
        ("usual_jump", "<f8"),
        ("unforeseen", "<f8"),
        ("steady", "<i8"),
        ("excused_until", "<i8"),
        ("swing", "<f8"),
        ("missing", "<f8"),
        ("missing_low", "<f8"),
        ("missing_high", "<f8"),
        ("seasons", _SEASON, (3,)),
    ],
    align=True,
)
_THRESHOLD = np.dtype(
    [
        ("habit", "<f8"),
        ("fatigue", "<f8"),
        ("echo", "<f8"),
        ("miss", "<f8"),
        ("product", "<f8"),
        ("square", "<f8"),
        ("peak", "<f8"),
        ("filled", "<i4"),
        ("blocks", "<i4"),
        ("peaks", "<f4", (64,)),
    ],
    align=True,
)
_MEMORY = np.dtype(
    [
        ("reach", "<f8", (20,)),
        ("scale", "<f8", (20,)),
        ("mean", "<f8"),
        ("mean_points", "<f8"),
        ("centre", "<f8"),
        ("stillness", "<f8"),
        ("hush", "<f8"),
        ("grain", "<f8"),
        ("since_tie", "<i8"),
        ("points", "<i8"),
        ("count", "<i4"),
        ("block_points", "<i4"),
        ("filled", "<i4"),
        ("record", "<f4", (2,)),
        ("open", "<f4", (20,)),
        ("peaks", "<f4", (48, 20)),
    ],
    align=True,
)
_RING = np.dtype([("newest", "<i4"), ("count", "<i4"), ("lag", "<i4"), ("values", "<f4", (640,))], align=True)
_STORE = np.dtype([("visits", "<f4", (342, 4, 3)), ("counts", "u1", (342,))], align=True)
MODEL = np.dtype(
    [
        ("anchor", "<f8"),
        ("born", "<i8"),
        ("previous", "<f8"),
        ("time", "<i8"),
        ("zone_offset", "<i8"),
        ("clock_from", "<i8"),
        ("next_refit", "<i8"),
        ("stagger", "<i8"),
        ("channel", "<i8"),
        ("random", "<u8", (1,)),
        ("incident", _INCIDENT),
        ("pairing", _PAIRING),
        ("lines", _LINE, (5,)),
        ("window", _WINDOW),
        ("schedule", _SCHEDULE),
        ("threshold", _THRESHOLD),
        ("memory", _MEMORY),
        ("ring", _RING),
        ("store", _STORE),
    ],
    align=True,
)

# Places in a model's lines, seasons, stored visits and peaks. The first seven peaks are pairs: up, then down.
TREND, CYCLE, DAY, WEEK, PARTNER = range(5)
HOURLY, DAILY, WEEKLY = range(3)
FIRST_BIN = (0, 30, 174)
LOW, MEAN, HIGH, SWING = range(4)
LEVEL, JUMP, BURST, DRIFT, RESIDUAL, MEAN_RESIDUAL, CLOCK, ROUGHNESS = range(0, 16, 2)
CYCLE_RESIDUAL, PARTNER_RESIDUAL = 16, 18

READY = 24  # Points before a line was trusted.
ABRUPT = 8.0  # In usual jumps: the least that was taken for a job.
TIES_WITHIN = 100  # Points since a tie, below which a series was taken for counts.
PATIENCE = 256  # Points of an incident, after which it began to settle as the new normal,
DAYS_VOID = 3  # and the daily pattern was ignored for so long.
FOREST_SHAPE = {"n_trees": 24, "max_depth": 3, "sample_frac": 0.38}  # The defaults.
