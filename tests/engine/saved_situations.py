"""The points behind situations-0.1.0.state, which that release's `Detector.save` wrote before row `SAVED`."""

import numpy as np

SAVED, END = 900, 2400
TIMES = 1_767_571_200 + 60 * np.arange(END)
BACK = SAVED + 1000  # The end of the outages, within a day of their start.


def situations():
    """Each series' values: a column for each channel. NaN is where it sends nothing."""
    row, random = np.arange(END), np.random.default_rng(0)
    noise = 50 + random.normal(size=(10, END))
    load = 20 * np.sin(row / 9)
    values = {
        "constant": np.full(END, 7.3),
        "ramp": 1000.0 * row + noise[0],
        "sparse": random.poisson(0.05, END).astype(float),
        "gap": np.where((row >= SAVED - 6) & (row < SAVED - 3), np.nan, noise[1]),
        "hourly": noise[2] + 40 * np.isin(row % 60, (2, 3)),
        "outage": np.where((row >= SAVED - 100) & (row < BACK), 0, noise[3]),
        "settling outage": np.where((row >= SAVED - 280) & (row < BACK), 0, noise[4]),
        "settling step": noise[5] + 20 * (row >= SAVED - 290),
        "adopted step": noise[6] + 20 * ((row >= SAVED - 400) & (row < SAVED + 100)),
        "young": np.where(row >= SAVED - 10, noise[7], np.nan),
        "pump": np.column_stack(
            [noise[8] + load, noise[9] - load + 300 * ((row >= SAVED - 5) & (row < SAVED + 5))]
        ),
    }
    return {name: own.reshape(END, -1) for name, own in values.items()}


def feed(detector, name, values, start, end):
    events = []
    for time, point in zip(TIMES[start:end].tolist(), values[start:end].tolist(), strict=True):
        if not np.isnan(point[0]):
            value = point[0] if len(point) == 1 else dict(zip(("flow", "pressure"), point, strict=True))
            events += detector.update(name, time, value)
    return events
