"""The last stage: the evidence of all shards in, incidents out. The owner of shard 0 runs it."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from streamdetect.daemon.records import Answers, Replaced, Report, pack, unpack
from streamdetect.daemon.relay import in_parts
from streamdetect.daemon.task import Applied, Processor
from streamdetect.daemon.topics import Topics
from streamdetect.incidents.correlator import Correlator
from streamdetect.kafka.port import Outgoing, Record
from streamdetect.types.answers import Feedback
from streamdetect.types.incidents import Incident
from streamdetect.types.times import SECOND, to_micros

_Places = dict[int, tuple[int, int, int]]

_ENTRIES: msgspec.msgpack.Decoder[Report | Answers] = msgspec.msgpack.Decoder(Report | Answers)
_SAVED = msgspec.msgpack.Decoder(tuple[_Places, set[str], bytes])
_RECORDS_PER_SNAPSHOT = 20_000
_HISTORY_SETTLES = 60 * SECOND


class IncidentStage(Processor[Incident]):
    def __init__(self, topics: Topics, parts: Sequence[bytes] = ()) -> None:
        super().__init__()
        self._topics, shards = topics, topics.partitions
        self._places, self._heeded, saved = unpack(parts[0], _SAVED) if parts else ({}, set[str](), b"")
        self._correlator = Correlator.restore(shards, saved) if parts else Correlator(shards)

    def apply(self, record: Record) -> Applied[Incident]:
        report = unpack(record.value, _ENTRIES)
        if isinstance(report, Answers):
            return Applied([], list(self._pass_on(report)))
        if report.place <= self._places.get(report.shard, ()):  # Sent again, without transactions or offsets.
            return Applied()
        self._places[report.shard] = report.place
        incidents, replaced = self._correlator.take(report.shard, report.evidence)
        applied = Applied(incidents, list(self._retirements(replaced)))
        if (publish_from := report.publish_from) is not None:
            applied.is_past = _is_before(publish_from)
            if report.read_through > publish_from + _HISTORY_SETTLES:
                applied.goes_on = lambda _: True
        return applied

    def start_snapshot(self) -> Iterator[bytes]:
        return iter([pack((self._places, self._heeded, self._correlator.save()))])

    def reconcile(self, published: dict[str, Incident], now: int) -> tuple[list[Incident], bool]:
        differs = {each.id: each for each in self._correlator.open_incidents()} != published
        return self._correlator.reconcile(published.values(), now) if differs else [], differs

    def is_slow_to_replay(self, records: int) -> bool:
        return records > _RECORDS_PER_SNAPSHOT

    def _retirements(self, replaced: dict[str, int]) -> Iterator[Outgoing]:
        """To all shards, as an id does not always tell where a series is at home."""
        for part in in_parts(list(replaced.items())) if replaced else ():
            yield from self._topics.to_all_shards(pack(Replaced(dict(part))))

    def _pass_on(self, entry: Answers) -> Iterator[Outgoing]:
        """Feedback on an incident is that on its members. It closes once their shards say that they have."""
        for key, answer in entry.answers.items():
            if isinstance(answer, Feedback) and key not in self._heeded:
                self._heeded.add(key)
                members = (
                    []
                    if answer.verdict == "undo"
                    else self._correlator.deviations(answer.id).get(answer.id, [])
                )
                for number, part in enumerate(in_parts(members)):
                    own = msgspec.structs.replace(answer, deviations=part)
                    yield from self._topics.to_all_shards(pack(Answers(entry.now, {f"{key} {number}": own})))


def _is_before(time: int) -> Callable[[Incident], bool]:
    return lambda incident: to_micros(incident.time) < time
