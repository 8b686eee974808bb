"""The points behind detector-0.1.0.state, which that release's `Detector.save` wrote after row `SAVED`."""

import numpy as np

STEP, DAY = 1800, 48
SAVED, END = 8 * DAY + 24, 11 * DAY  # At noon.
TIMES = 1_767_571_200 + STEP * np.arange(END)
JOB = 6  # The row of the day on which the nightly job runs.
OUTAGE = range(SAVED - 5, SAVED + 10)


def fleet():
    """Each series' values. NaN is where it sends nothing."""
    row = np.arange(END)
    noise = np.random.default_rng(0).normal(size=(6, END))
    return {
        "daily": 100 - 40 * np.cos(2 * np.pi * row / DAY) + 60 * (row % DAY == JOB) + noise[0],
        "cycle": 100 + 30 * np.sin(2 * np.pi * row / 17) + noise[1],
        "outage": np.where(np.isin(row, OUTAGE), 0, 50 + noise[2]),
        "silent": np.where((row < SAVED - 20) | (row >= SAVED), 50 + noise[3], np.nan),
        "young": np.where(row >= SAVED - 12, 50 + noise[4], np.nan),
        "requests_total": np.cumsum(np.round(STEP * (10 + 0.2 * noise[5]))),
    }


def feed(detector, values, start, end):
    return [
        event
        for row in range(start, end)
        for name, own in values.items()
        if not np.isnan(own[row])
        for event in detector.update(name, int(TIMES[row]), float(own[row]))
    ]
