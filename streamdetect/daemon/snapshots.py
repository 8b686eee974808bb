"""A task's snapshot, cut into messages for the state topic.

Two slots take turns. With one set of keys, compaction would let a half-written snapshot destroy the
last whole one.
"""

import secrets
from collections.abc import Generator, Iterator
from itertools import islice, repeat

from streamdetect.daemon.records import FORMAT, Manifest
from streamdetect.daemon.topics import Storage, scan
from streamdetect.kafka.port import Cluster, Outgoing, Reader
from streamdetect.types.errors import DamagedStateError

_PIECE_BYTES = 512 << 10


def _key(storage: Storage, slot: int, number: int) -> bytes:
    return storage.prefix + f"{slot}/{number}".encode()


class Upload:
    """A snapshot on its way out, a few pieces in each transaction. Its manifest is committed last."""

    def __init__(
        self, parts: Iterator[bytes], offset: int, to: Storage, start: int, old: list[Manifest]
    ) -> None:
        slot = 1 - old[0].slot if old else 0
        self.manifest = Manifest(secrets.token_bytes(8), slot, offset, start, [], FORMAT)
        self.done = False
        replaced = sum(sum(manifest.parts) for manifest in old if manifest.slot == self.manifest.slot)
        self._to, self._values = to, enumerate(self._cut(parts, replaced))

    def take(self, size: int) -> Iterator[Outgoing]:
        for number, value in self._values:
            topic, partition = self._to.state
            yield Outgoing(topic, _key(self._to, self.manifest.slot, number), value, partition)
            if (size := size - len(value or b"")) <= 0:
                return
        self.done = True

    def _cut(self, parts: Iterator[bytes], replaced: int) -> Iterator[bytes | None]:
        """The pieces, then tombstones for what is left of the slot's last snapshot."""
        for part in parts:
            starts = range(0, max(len(part), 1), _PIECE_BYTES)
            self.manifest.parts.append(len(starts))
            yield from (self.manifest.id + part[at : at + _PIECE_BYTES] for at in starts)
        yield from repeat(None, replaced - sum(self.manifest.parts))


def download(
    cluster: Cluster, reader: Reader, storage: Storage, manifest: Manifest
) -> Generator[None, None, list[bytes]]:
    """The snapshot's parts. The last value of each key counts, as it would after compaction."""
    partition = storage.state
    start, end = cluster.starts([partition])[partition], cluster.ends([partition])[partition]
    found: dict[bytes | None, bytes] = {
        _key(storage, manifest.slot, n): b"" for n in range(sum(manifest.parts))
    }
    for records in scan(reader, partition, max(start, manifest.start), end):
        found.update((record.key, record.value or b"") for record in records if record.key in found)
        yield
    if missing := sum(not value.startswith(manifest.id) for value in found.values()):
        raise DamagedStateError(f"{missing} of its {len(found)} pieces are missing")
    pieces = (found.pop(key)[len(manifest.id) :] for key in list(found))
    return [b"".join(islice(pieces, count)) for count in manifest.parts]
