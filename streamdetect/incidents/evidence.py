"""What a shard sends to the correlator: reports on the few series that have something to tell."""

from hashlib import blake2b

import msgspec
import numpy as np

from streamdetect.types.events import Reason
from streamdetect.types.points import Source

# The kinds of report, in the order in which those of one series and one moment apply.
SILENT, RETURNED, LEVEL, SIGNAL, ENDED = range(5)
REASONS: tuple[Reason, ...] = ("recovered", "new_normal", "expired", "replaced", "feedback", "silenced")
ANSWERED = REASONS.index("feedback")  # From here on, a person has ended it.
KEYS = 1 << 62


class Report(msgspec.Struct, omit_defaults=True, gc=False):
    kind: int = 0
    time: int = 0
    key: int = 0
    source: int = 0  # Its place in the evidence's `sources`.
    step: int = 0
    age: int = 0  # In points.
    lasted: int = 0  # Since the deviation or the pause began.
    event: int = 0  # The id of its open event.
    reason: int = 0  # Why that closed; a place in REASONS.
    hold: int = 0  # Points for which the weight counts.
    weight: float = 0.0
    lasting: float = 0.0  # A fading sum of weights.
    size: float = 0.0  # In standard deviations.
    score: float = 0.0
    value: float = 0.0  # For a level: the mean since the last report.
    expected: float = 0.0
    lower: float = 0.0
    upper: float = 0.0
    limit: float = 0.0
    time_left: float = 0.0
    level: float = 0.0
    spread: float = 0.0  # The mean distance from the level.
    rate: bool = False
    open: bool = False
    over: bool = False  # The weight is an earlier point's, and this one is about usual.
    novel: bool = False  # Its level is far outside the range of its past.
    critical: bool = False
    real: bool = False  # It is like something that feedback has called real.

    @property
    def side(self) -> int:
        return -1 if self.value < self.expected else 1


_TYPES = {int: "i8", float: "f8", bool: "?"}
REPORT = np.dtype(
    [
        (each.name, "u8" if each.name == "event" else _TYPES[each.type])
        for each in msgspec.structs.fields(Report)
    ],
    align=True,
)


class Evidence(msgspec.Struct, frozen=True, omit_defaults=True):
    """Encode and decode it with msgspec.msgpack. Only this package reads its fields."""

    reports: bytes = b""  # Packed, with their layout.
    sources: list[Source] = []
    clock: int | None = None  # The data time that most of the shard's series have reached.
    timed: int | None = None  # What its slowest series have reached, or else the clock that times no_data.
    series: int = 0  # How many the shard has,
    reporting: int = 0  # and how many of them the clock stands for.
    step: int = 0  # Their usual one.
    now: int | None = None  # The wall time through which the shard has scored all input,
    waited: int = 0  # and how long before that the clock got there.

    @property
    def complete(self) -> int | None:
        """With input in time order, no later report is older than this."""
        return self.clock if self.clock is None or self.timed is None else min(self.clock, self.timed)


def series_key(series: str) -> int:
    """From 1 to KEYS, evenly: the lowest keys are a fair sample of any set of series."""
    return int.from_bytes(blake2b(series.encode(errors="replace"), digest_size=8).digest()) % (KEYS - 1) + 1
