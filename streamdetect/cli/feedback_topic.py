"""The feedback topic as the commands use it, and the daemon's receipts for what they write there."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from streamdetect.config import Config
from streamdetect.daemon.answering import RECEIPT
from streamdetect.daemon.records import Receipt, unpack
from streamdetect.daemon.relay import key_of, read_answer
from streamdetect.daemon.topics import Topics, scan
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.inspect import diagnose
from streamdetect.kafka.port import BrokerError, Cluster, Outgoing, Partition, Reader, Record, partitions_of
from streamdetect.types.answers import Answer, Feedback, Silence
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident
from streamdetect.types.times import to_micros

_log = logging.getLogger(__name__)

_RECEIPTS = msgspec.msgpack.Decoder(Receipt)
_WAIT_SECONDS = 10.0
_Message = TypeVar("_Message", Event, Incident)


@contextmanager
def connect(config: Config) -> Iterator["FeedbackTopic"]:
    try:
        with closing(KafkaCluster(config.kafka)) as cluster, closing(cluster.reader(0.05)) as reader:
            yield FeedbackTopic(config, cluster, reader)
    except BrokerError as error:
        raise StreamdetectError(diagnose(config.kafka) or f"{error}; try again") from None


class FeedbackTopic:
    def __init__(self, config: Config, cluster: Cluster, reader: Reader) -> None:
        self._cluster, self._reader, self.topics = cluster, reader, Topics.named_by(config)
        if not cluster.topics([self.topics.feedback]):
            raise StreamdetectError(
                f"the topic {self.topics.feedback} does not exist; give the daemon's --config, so that "
                "kafka.group_id is the same. `streamdetect run` creates the topic"
            )

    def answers(self) -> list[Answer]:
        """All feedback in order, and each silence once, with its earliest end."""
        found: dict[str, Answer] = {}
        records = self._records(self.topics.feedback)
        for answer in filter(None, (read_answer(each, logging.DEBUG) for each in records)):
            key = answer.id if isinstance(answer, Silence) else key_of(answer)
            old = found.get(key)
            if not (isinstance(old, Silence) and isinstance(answer, Silence)):
                found[key] = answer
            elif to_micros(answer.end) < to_micros(old.end):
                found[key] = replace(old, end=answer.end)
        return list(found.values())

    def with_receipts(self, answers: list[Answer]) -> Iterator[Answer]:
        """Each with the very points from which it held, as far as the daemon has told."""
        receipts = defaultdict[str, dict[object, Receipt]](dict)
        try:
            for record, receipt in self._receipts(self._records(self.topics.changelog)):
                receipts[receipt.key][record.partition, record.key] = receipt
        except BrokerError:
            raise
        except StreamdetectError as error:
            _log.warning("The list lacks the points at which the daemon took each: %s", error)
        for answer in answers:
            if isinstance(answer, Feedback):
                own = [each for receipt in receipts[key_of(answer)].values() for each in receipt.deviations]
                yield replace(answer, deviations=own or answer.deviations)
            else:
                spans = (item for receipt in receipts[answer.id].values() for item in receipt.spans.items())
                yield replace(answer, spans=dict(spans))

    def send(self, answer: Answer) -> Receipt | str:
        """The sum of all shards' receipts, or a sentence on why there is none."""
        key, total, heard = key_of(answer), Receipt(key_of(answer)), set[int]()
        try:
            offsets = self._cluster.stable_ends(partitions_of(self._cluster.topics([self.topics.changelog])))
        except StreamdetectError:
            offsets = {}
        self._cluster.publish([Outgoing(self.topics.feedback, key.encode(), msgspec.json.encode(answer), 0)])
        deadline = time.monotonic() + _WAIT_SECONDS
        try:
            while len(heard) < len(offsets) and time.monotonic() < deadline:
                time.sleep(0.1)
                ends = self._cluster.stable_ends(offsets)
                for record, receipt in self._receipts(self._between(offsets, ends)):
                    if receipt.key == key:
                        heard.add(record.partition)
                        total.series, total.closed = (
                            total.series + receipt.series,
                            total.closed + receipt.closed,
                        )
                offsets = ends
        except StreamdetectError:
            offsets = {}
        if not offsets:
            return (
                f"It is stored. To see the daemon confirm it takes Read on the topic {self.topics.changelog}."
            )
        if len(heard) < len(offsets):
            return (
                "It is stored, but the daemon is down or behind. It takes effect as soon as that gets to it."
            )
        return total

    def find(self, id: str) -> Mapping[str, Event | Incident]:
        """The last message of each event or incident whose id begins so."""
        incidents = self._newest(self.topics.incidents, Incident, id)
        return incidents or self._newest(self.topics.events, Event, id) or self._still_open(id)

    def _newest(self, topic: str, kind: type[_Message], id: str) -> dict[str, _Message]:
        """It looks near the end first, as the topic may be long."""
        partitions, span = partitions_of(self._cluster.topics([topic])), 2_000
        starts, ends = self._cluster.starts(partitions), self._cluster.stable_ends(partitions)
        while any(starts[each] < ends[each] for each in partitions):
            firsts = {each: max(starts[each], ends[each] - span) for each in partitions}
            if found := {m.id: m for r in self._between(firsts, ends) for m in _named(r, kind, id)}:
                return found
            ends, span = firsts, min(4 * span, 100_000)
        return {}

    def _still_open(self, id: str) -> dict[str, Event | Incident]:
        """What has been open for longer than the output's retention is in the changelog alone."""
        try:
            records = [
                each for each in self._records(self.topics.changelog) if id.encode() in (each.key or b"")
            ]
        except StreamdetectError:
            return {}
        events = {event.id: event for each in records for event in _named(each, Event, id)}
        return {**events, **{one.id: one for each in records for one in _named(each, Incident, id)}}

    def _receipts(self, records: Iterator[Record]) -> Iterator[tuple[Record, Receipt]]:
        own = (record for record in records if (record.key or b"").startswith(RECEIPT))
        return ((record, unpack(record.value, _RECEIPTS)) for record in own)

    def _records(self, topic: str) -> Iterator[Record]:
        partitions = partitions_of(self._cluster.topics([topic]))
        return self._between(self._cluster.starts(partitions), self._cluster.stable_ends(partitions))

    def _between(self, starts: Mapping[Partition, int], ends: Mapping[Partition, int]) -> Iterator[Record]:
        for partition, start in starts.items():
            for records in scan(self._reader, partition, start, ends[partition]):
                yield from records


def _named(record: Record, kind: type[_Message], id: str) -> list[_Message]:
    if not record.value or f'"id":"{id}'.encode() not in record.value:
        return []
    try:
        message = msgspec.json.decode(record.value, type=kind)
    except (ValueError, RecursionError):
        return []
    return [message] if message.id.startswith(id) else []
