"""Points as `replay` writes them."""

from collections.abc import Iterator
from itertools import pairwise
from math import isfinite

import msgspec
import numpy as np

from streamdetect.types.points import Batch
from streamdetect.types.times import to_datetime

_encode = msgspec.json.Encoder().encode


def encode_points(batch: Batch) -> Iterator[tuple[bytes, bytes]]:
    """Each point as its series id and our own JSON."""
    index, times = batch.index.tolist(), batch.time.tolist()
    values = [value if isfinite(value) else str(value) for value in batch.value.tolist()]
    heads: dict[int, tuple[bytes, dict[str, object]]] = {}
    for start, end in pairwise([*np.flatnonzero(batch.first).tolist(), len(batch)]):
        source = batch.sources[index[start]]
        if index[start] not in heads:
            head: dict[str, object] = {"series": source.name}
            if source.labels:
                head["labels"] = dict(source.labels)
            if source.kind:
                head["type"] = source.kind.name.lower()
            heads[index[start]] = source.series.encode(), head
        key, head = heads[index[start]]
        point = {**head, "timestamp": to_datetime(times[start])}
        if end - start == 1 and not source.channel:
            point["value"] = values[start]
        else:
            point["values"] = {batch.sources[index[row]].channel: values[row] for row in range(start, end)}
        yield key, _encode(point)
