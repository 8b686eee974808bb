"""Copies the feedback topic to the logs of the shards and the incident stage, ahead of any later points.

Every instance does, from the topic's start, so none has to wait for another. A task heeds the first copy.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.records import Answers, pack
from streamdetect.daemon.topics import Topics, plan_feedback_topic, scan
from streamdetect.engine.selector import Selector
from streamdetect.kafka.port import BrokerError, Cluster, Outgoing, Partition, Reader, Record
from streamdetect.outputs.terminal import printable
from streamdetect.types.answers import Answer, Feedback, Silence, checked_id
from streamdetect.types.errors import StreamdetectError, UsageError
from streamdetect.types.times import in_utc, to_datetime, to_micros

_log = logging.getLogger(__name__)

_ANSWERS: msgspec.json.Decoder[Answer] = msgspec.json.Decoder(Answer)
_LARGEST = 256 << 10
_RETRY_SECONDS = 60.0
_Item = TypeVar("_Item")


def key_of(answer: Answer) -> str:
    """Tells one command from all others."""
    moment = answer.end if isinstance(answer, Silence) else answer.time
    return f"{answer.id} {to_micros(moment) if moment else 0}"


def in_parts(items: Sequence[_Item]) -> Iterator[list[_Item]]:
    """At least one part, and each small enough for a record."""
    part, size = list[_Item](), 0
    for item in items:
        own = len(msgspec.msgpack.encode(item))
        if part and size + own > _LARGEST:
            yield part
            part, size = [], 0
        part.append(item)
        size += own
    yield part


def read_answer(record: Record, level: int = logging.WARNING) -> Answer | None:
    try:
        if len(record.value or b"") > _LARGEST:
            raise ValueError(f"it has over {_LARGEST:,} bytes")
        answer = _ANSWERS.decode(record.value or b"")
        if isinstance(answer, Silence):
            Selector(answer.matcher)
            return replace(answer, start=in_utc(answer.start), end=in_utc(answer.end), spans={})
        given = answer.time or to_datetime(record.timestamp * 1000)
        return replace(answer, id=checked_id(answer.id), time=in_utc(given))
    except (ValueError, OverflowError, RecursionError, UsageError) as error:
        _log.log(
            level, "Passing over offset %d of %s: %s", record.offset, record.topic, printable(str(error))
        )
        return None


class Relay:
    """The daemon goes on without the topic where it has no rights on it."""

    def __init__(self, config: Config, cluster: Cluster, topics: Topics, reader: Reader) -> None:
        self._config, self._cluster, self._topics, self._reader = config, cluster, topics, reader
        self._log = Partition(topics.feedback, 0)
        self._offset: int | None = None  # None until the topic is known to exist.
        self._retry_at = 0.0
        self.problem: str | None = None
        self.waiting: list[Answer] = []  # Empty it once its records are committed.

    def read(self) -> None:
        if time.monotonic() < self._retry_at:
            return
        try:
            self._read()
            self.problem = None
        except StreamdetectError as error:
            self._offset = None
            if isinstance(error, BrokerError):
                raise
            if not self.problem:
                _log.warning("Going on without feedback and silences: %s", error)
            self.problem, self._retry_at = str(error).partition("\n")[0], time.monotonic() + _RETRY_SECONDS

    def records(self) -> Iterator[Outgoing]:
        """Only the incident stage knows an incident's series, so feedback on one goes by way of that."""
        topics = self._topics
        for part in in_parts(self.waiting) if self.waiting else ():
            on_incidents = {key_of(a): a for a in part if isinstance(a, Feedback) and a.of == "incident"}
            if on_incidents:
                yield Outgoing(topics.evidence, None, pack(Answers(wall_clock(), dict(on_incidents))), 0)
            if others := {key_of(each): each for each in part if key_of(each) not in on_incidents}:
                yield from topics.to_all_shards(pack(Answers(wall_clock(), others)))

    def _read(self) -> None:
        cluster, log = self._cluster, self._log
        if self._offset is None:
            if specs := plan_feedback_topic(cluster, self._config).specs:
                cluster.create(specs)
            self._offset, self.waiting = cluster.starts([log])[log], []
        if (end := cluster.ends([log])[log]) < self._offset:  # It was created anew.
            self._offset = None
        elif (end := end if end == self._offset else cluster.stable_ends([log])[log]) > self._offset:
            for records in scan(self._reader, log, self._offset, end):
                self.waiting += filter(None, map(read_answer, records))
            self._offset = end
