"""What other threads may ask of the daemon. Each question holds one partition's lock for a moment."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta

from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.rows import hash_of
from streamdetect.daemon.shard import Shard
from streamdetect.engine.facts import SeriesFacts
from streamdetect.outputs.status import Status
from streamdetect.types.points import Scores, Source


class ShardReader:
    def __init__(self, config: Config) -> None:
        # The loop replaces these three whole, and never changes them.
        self.config = config
        self.status = Status("starting")
        self.shards: Mapping[int, Shard] = {}
        self._series: tuple[object, dict[str, Source]] = None, {}

    def series(self) -> dict[str, Source]:
        shards = list(self.shards.values())
        version = [shard.engine.inspector.version for shard in shards]
        if version != self._series[0]:
            found: dict[str, Source] = {}
            for shard in shards:
                with shard.lock:
                    found |= shard.engine.inspector.series()
            self._series = version, found
        return self._series[1]

    def facts(self, series: str) -> SeriesFacts | None:
        if not (shard := self._shard_of(series)):
            return None
        with shard.lock:
            return shard.engine.inspector.facts(series, wall_clock())

    def was_dead(self, series: str, pause: timedelta) -> bool:
        if not (shard := self._shard_of(series)):
            return False
        with shard.lock:
            return shard.no_data.was_dead(series, pause)

    def recent_points(self, series: str, channel: str = "") -> Scores:
        if not (shard := self._shard_of(series)):
            return Scores.join([])
        with shard.lock:
            return shard.engine.inspector.recent_points(series, channel)

    def latest(self, ids: Iterable[str]) -> Scores:
        wanted: defaultdict[Shard, list[str]] = defaultdict(list)
        for series in ids:
            if shard := self._shard_of(series):
                wanted[shard].append(series)
        pieces = []
        for shard, own in wanted.items():
            with shard.lock:
                pieces.append(shard.engine.inspector.latest(own))
        return Scores.join(pieces)

    def partition_of(self, series: str) -> int | None:
        count = self.status.of_partitions
        # Few series are at home under another key than their id.
        known = (number for number, shard in self.shards.items() if shard.engine.newest(series) is not None)
        return next(known, hash_of(series) % count) if count else None

    def _shard_of(self, series: str) -> Shard | None:
        number = self.partition_of(series)
        return None if number is None else self.shards.get(number)
