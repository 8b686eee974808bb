"""What a verdict can name as its causes. `engine/why.py` puts them into words."""

import numpy as np

from streamdetect.detector.jit import Record, helper, subroutine

# Beside each is its size, whose sign is the side.
(
    NONE,
    LEVEL,  # 2 beyond all remembered values, else 1.
    JUMP,  # Over the largest that is remembered.
    RESIDUAL,  # In standard deviations.
    RUN,  # Points in a row that are far from the forecast, or 1 if they are only on one side of it.
    DRIFT,
    SEASON,  # Its days.
    ROUGHNESS,
    SMOOTHNESS,  # Equal values in a row.
    ISOLATION,
    FIRST_CHANGE,  # The equal values before it.
    APART,
    STOP,
    MISSING_JOB,
    LIMIT,
    CRASH_LOOP,
    CHANNELS,  # How many.
    TADGAN,
    RIVER,
    CALLED_REAL,
    BEYOND_FINE,
) = range(21)
MOST = 3

WHY = np.dtype(
    [
        ("sizes", "f4", (MOST,)),
        ("memory", "f4"),  # The time that the remembered values span,
        ("jobs", "?"),  # and whether scheduled ones were left out.
        ("causes", "u1", (MOST,)),  # The weightiest first.
    ],
    align=True,
)
NO_CAUSE = ((0.0,) * MOST, 0.0, False, (NONE,) * MOST)


@subroutine
def put_first(why: Record, cause: int, size: float) -> None:
    causes, sizes = why["causes"], why["sizes"]
    if causes[0] != cause:
        if causes[1] != cause:
            causes[2], sizes[2] = causes[1], sizes[1]
        causes[1], sizes[1] = causes[0], sizes[0]
    causes[0], sizes[0] = cause, size


@helper
def put_alone(why: Record, cause: int, size: float) -> None:
    why["causes"][0], why["causes"][1], why["causes"][2], why["sizes"][0] = cause, NONE, NONE, size
