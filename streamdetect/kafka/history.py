"""All that some topics hold now, read outside any group."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from streamdetect.kafka.port import Cluster, Record, partitions_of
from streamdetect.types.errors import StreamdetectError, UsageError

_PATIENCE_SECONDS = 90  # Longer than a producer's usual transaction timeout.


def read_history(
    cluster: Cluster, names: Sequence[str], on_progress: Callable[[str, int, int], None]
) -> Iterator[Sequence[Record]]:
    topics = cluster.topics(names)
    if missing := [name for name in names if name not in topics]:
        raise UsageError(f"the topic {missing[0]} does not exist; check input.topic")
    partitions = partitions_of(topics)
    starts, ends = cluster.starts(partitions), cluster.ends(partitions)
    done, total = 0, sum(ends.values()) - sum(starts.values())
    with closing(cluster.reader(patience=0.1)) as reader:
        for partition in partitions:
            reader.seek(partition, starts[partition])
        heard = time.monotonic()
        while unread := [each for each in partitions if reader.position(each) < ends[each]]:
            for records in reader.poll(unread, 0.5).values():
                yield records
                done, heard = done + len(records), time.monotonic()
                on_progress("Reading the topic", min(done, total), total)
            if time.monotonic() - heard > _PATIENCE_SECONDS:
                raise StreamdetectError(f"{unread[0]} gives no more messages; check the broker and try again")
