"""The layout of one lane's model, and of the scratch space that all models share."""

import numpy as np

from streamdetect.detector.model import (
    cycle,
    lines,
    memory,
    partner,
    schedule,
    seasons,
    threshold,
    views,
)

INCIDENT = np.dtype(
    [
        ("points", "i4"),  # 0 outside an incident.
        ("calm", "i4"),
        ("peak", "f8"),
        ("off", "i4"),  # Points in a row that fit no good guess,
        ("back", "i4"),  # and that fit one.
        ("shift", "f8"),  # From the old normal to the last new one.
        ("shift_points", "i4"),  # Left until that is forgotten.
        ("shifted", "?"),
    ],
    align=True,
)

# What every point touches comes first, so that it shares cache lines.
MODEL = np.dtype(
    [
        ("anchor", "f8"),  # Values are kept as distances from the first, so that float32 holds their detail.
        ("born", "i8"),  # The age of the row that gave the anchor.
        ("previous", "f8"),
        ("time", "i8"),
        ("zone_offset", "i8"),
        ("clock_from", "i8"),  # After a new normal, the daily guess waits for new visits.
        ("next_refit", "i8"),
        ("stagger", "i8"),
        ("channel", "i8"),  # A hash of its name.
        ("random", "u8", (1,)),
        ("incident", INCIDENT),
        ("pairing", partner.PAIRING),
        ("lines", lines.LINE, (lines.COUNT,)),
        ("window", views.WINDOW),
        ("schedule", schedule.SCHEDULE),
        ("threshold", threshold.THRESHOLD),
        ("memory", memory.MEMORY),
        ("ring", cycle.RING),
        ("store", seasons.BINS),
    ],
    align=True,
)

SCRATCH = np.dtype(
    [
        ("window_size", "i8"),
        ("refit_every", "i8"),
        ("sample_frac", "f8"),
        ("refits", "i8"),
        ("seen", "f8", (views.COUNT,)),
        ("point", "f4", (views.COUNT,)),
        ("ordered", "f8", (max(memory.BLOCKS, threshold.HABIT_BLOCKS),)),
        ("samples", "f4", (memory.BLOCKS, views.COUNT)),
        ("order", "i8", (memory.BLOCKS,)),
        ("spans", "i8", (2**11, 2)),
        ("values", "f4", (cycle.LENGTH,)),
        ("distances", "f4", (cycle.LONGEST,)),
    ],
    align=True,
)
