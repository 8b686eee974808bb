"""Which series give way to new ones at `series.max_per_partition`."""

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.rows import NEVER, NEWCOMER_POINTS
from streamdetect.engine.preprocessing import timing
from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.engine.state import State
from streamdetect.types.times import HOUR


def candidates(state: State, busy: NDArray[np.int64], time: int, now: int | None) -> list[int]:
    """In order: brief series that have ended, those that have barely begun, and those that are silent.

    `busy` are channels that are reporting, and `time` is the new series' timestamp.
    """
    index = state.index
    slots = index.slots()
    slots = slots[~np.isin(slots, index.channels.records["series"][busy[busy >= 0]])]
    points, step, newest, heard, timeout, silent = (
        index.timings.records[name][slots]
        for name in ("points", "step", "newest", "heard", "timeout", "silent")
    )
    waited = (state.preprocessor.clock if now is None else now) - heard
    is_overdue = np.maximum(waited, time - newest) > np.maximum(SILENT_STEPS * step, timing.SHORTEST_SILENCE)
    has_ended = is_overdue & (points < timing.BRIEF) & (step > 0) & ~silent
    has_begun = (points <= NEWCOMER_POINTS) & ~has_ended & ~silent
    patience = timing.silence_limits(index.timings.records, slots, state.rulebook.policies, 0)[1]
    is_silent = silent | (
        (timeout == NEVER) & (waited > np.maximum(patience, HOUR)) & ~has_ended & ~has_begun
    )
    longest_silent = slots[is_silent][np.argsort(heard[is_silent], kind="stable")]
    return [*slots[has_ended].tolist(), *slots[has_begun].tolist(), *longest_silent.tolist()]
