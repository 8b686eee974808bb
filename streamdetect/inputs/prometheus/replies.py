"""What Prometheus' API answers, from a server or saved in a file."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from streamdetect.types.points import Batch, Source
from streamdetect.types.recorded import Floats, Integers


class _Histogram(msgspec.Struct, gc=False):
    count: str
    sum: str


class Series(msgspec.Struct, gc=False):
    """One series of a range query's result, or of an instant query's."""

    metric: dict[str, str]
    values: list[tuple[float, str | float]] = []
    value: tuple[float, str | float] | None = None
    histograms: list[tuple[float, _Histogram]] = []
    histogram: tuple[float, _Histogram] | None = None

    def samples(self) -> Iterator[tuple[str, Integers, Floats]]:
        """A suffix for the name, the times and the values. A native histogram gives its count and its sum."""
        histograms = [self.histogram] if self.histogram else self.histograms
        for suffix, pairs in (
            ("", [self.value] if self.value else self.values),
            ("_count", [(time, each.count) for time, each in histograms]),
            ("_sum", [(time, each.sum) for time, each in histograms]),
        ):
            if pairs:
                seconds, values = (np.fromiter(map(float, part), float) for part in zip(*pairs, strict=True))
                yield (
                    suffix,
                    np.rint(np.nan_to_num(seconds).clip(0, 2e11) * 1000).astype(np.int64) * 1000,
                    values,
                )


class _Data(msgspec.Struct):
    result: list[msgspec.Raw]  # Each is a Series. Parsed all at once, they would take ten times the room.


class Reply(msgspec.Struct, rename="camel"):
    data: _Data
    warnings: list[str] | None = None
    is_partial: bool = False  # From a VictoriaMetrics cluster.


def batch_of(found: Sequence[tuple[Source, Integers, Floats]]) -> Batch:
    """Series after series."""
    times = np.concatenate([np.empty(0, np.int64), *(each[1] for each in found)])
    values = np.concatenate([np.empty(0), *(each[2] for each in found)])
    index = np.repeat(np.arange(len(found)), [len(each[1]) for each in found])
    return Batch([each[0] for each in found], index, times, values, np.ones(len(index), bool))
