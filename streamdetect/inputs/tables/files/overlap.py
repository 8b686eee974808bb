"""Tells whether a later part of a file continues its series, or holds others under the same names."""

from collections import defaultdict

from streamdetect.types.points import Batch, Source

_SAMPLED = 20
_MOST_KEPT = 200


class Overlap:
    """Keeps a few points of each series. Where two parts of one series overlap, both have those."""

    def __init__(self) -> None:
        self._points = defaultdict[Source, list[tuple[int, float]]](list)

    def add(self, batch: Batch) -> None:
        some = batch[:: len(batch) // _SAMPLED + 1]
        for index, time, value in zip(
            some.index.tolist(), some.time.tolist(), some.value.tolist(), strict=True
        ):
            points = self._points[batch.sources[index]]
            points += [(time, value)] if value == value else []
            if len(points) > _MOST_KEPT:
                del points[1::2]

    def contradicts(self, batch: Batch) -> bool:
        """Each of its sources must have a row. A few points may differ, as revised ones do."""
        found: list[bool] = []
        shared = [index for index, source in enumerate(batch.sources) if source in self._points]
        for index in shared[:_SAMPLED]:
            own = batch[batch.index == index]
            start, end = int(own.time.min()), int(own.time.max())
            inside = [point for point in self._points[batch.sources[index]] if start < point[0] < end]
            found += [value in own.value[own.time == time] for time, value in inside]
        return found.count(False) > max(1, len(found) / 4)


def labelled(source: Source, key: str, text: str) -> Source:
    labels = tuple(sorted((*source.labels, (key, text)))) if text else source.labels
    return Source(source.name, labels, source.channel, source.kind)
