"""The daemon's own topics: their names, their settings, and the checks at every start."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from streamdetect.config import Config
from streamdetect.kafka.creation import Plan, plan_creation, verify
from streamdetect.kafka.port import (
    BrokerError,
    Cluster,
    Outgoing,
    Partition,
    Reader,
    Record,
    Topic,
    TopicDeniedError,
    TopicSpec,
)
from streamdetect.types.errors import StreamdetectError, UsageError

_log = logging.getLogger(__name__)

_HOUR_MS = 3_600_000
_WEEK = {"cleanup.policy": "delete", "retention.ms": str(7 * 24 * _HOUR_MS), "segment.ms": str(24 * _HOUR_MS)}
_SMALL_RECORDS = {
    "cleanup.policy": "compact",
    "segment.ms": str(_HOUR_MS // 6),
    "min.compaction.lag.ms": str(_HOUR_MS // 6),
}
# The broker frees whole segments only, and by default compacts once half of a log is out of date.
_SMALL_SEGMENTS = {"segment.bytes": str(32 << 20), "segment.ms": str(_HOUR_MS)}
_LARGE_RECORDS = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.05"} | _SMALL_SEGMENTS


@dataclass(frozen=True)
class Storage:
    """What one task reads, and where it writes."""

    log: Partition
    log_id: str
    output: str
    changelog: Partition
    state: Partition
    prefix: bytes = b""  # Of its keys: the incident stage shares its partitions with shard 0.

    def in_changelog(self, key: bytes, value: bytes | None) -> Outgoing:
        return Outgoing(self.changelog.topic, self.prefix + key, value, self.changelog.partition)

    def own_key(self, key: bytes | None) -> bytes | None:
        """A changelog's key without the prefix, or None if it is another task's."""
        prefix, slash, own = (key or b"").rpartition(b"/")
        return own if prefix + slash == self.prefix else None


@dataclass(frozen=True)
class Topics:
    events: str
    incidents: str
    points: str  # Decoded points, partitioned by series.
    changelog: str  # Open events, and how far each partition of `points` has been published.
    state: str  # Snapshots.
    checkpoints: str  # How far the input has been copied to `points`.
    evidence: str  # From the shards to the incident stage.
    dead_letters: str
    feedback: str  # And silences. It is not among `specs`, as the daemon can do without it.
    partitions: int
    points_id: str = ""
    evidence_id: str = ""

    @classmethod
    def named_by(cls, config: Config) -> "Topics":
        group = config.kafka.group_id
        own = [
            f"{group}-{suffix}"
            for suffix in ("points", "ledger", "state", "intake", "evidence", "dlq", "feedback")
        ]
        written = [
            config.output.topic,
            config.output.incidents_topic or f"{config.output.topic}-incidents",
            *own,
        ]
        names = [*config.input.topics, *written]
        if clashes := [name for name in written if names.count(name) > 1]:
            raise UsageError(
                f"{clashes[0]} would have two uses; change input.topic, output.topic or kafka.group_id"
            )
        events, incidents, points, changelog, state, checkpoints, evidence, dead_letters, feedback = written
        own_topics = points, changelog, state, checkpoints, evidence, dead_letters, feedback
        return cls(events, incidents, *own_topics, config.state.partitions)

    def to_all_shards(self, record: bytes) -> list[Outgoing]:
        return [Outgoing(self.points, None, record, number) for number in range(self.partitions)]

    def storage(self, log: Partition) -> Storage:
        changelog, state = Partition(self.changelog, log.partition), Partition(self.state, log.partition)
        if log.topic == self.points:
            return Storage(log, self.points_id, self.events, changelog, state)
        return Storage(log, self.evidence_id, self.incidents, changelog, state, b"incidents/")

    @property
    def sharded(self) -> tuple[str, ...]:
        """The topics whose partitions belong together by number."""
        return self.points, self.changelog, self.state

    def specs(self, partitions: int | None = None) -> list[TopicSpec]:
        partitions = partitions or self.partitions
        return [
            TopicSpec(self.points, partitions, _WEEK | _SMALL_SEGMENTS),
            TopicSpec(self.changelog, partitions, _SMALL_RECORDS),
            TopicSpec(self.state, partitions, _LARGE_RECORDS),
            TopicSpec(self.checkpoints, 1, _SMALL_RECORDS),
            TopicSpec(self.evidence, 1, _WEEK | _SMALL_SEGMENTS),
            TopicSpec(self.dead_letters, 1, _WEEK),
            TopicSpec(self.events, 1),
            TopicSpec(self.incidents, 1),
        ]


def prepare_topics(cluster: Cluster, config: Config) -> Topics:
    """Create what is missing, and refuse topics on which state would be lost."""
    topics, plan = Topics.named_by(config), plan_topics(cluster, config)
    if plan.specs:
        cluster.create(plan.specs)
        _log.info("Created the topics %s", ", ".join(spec.name for spec in plan.specs))
    for note in plan.notes:
        _log.warning("About the topics: %s", note)
    found = cluster.topics([spec.name for spec in topics.specs()])
    if len(found) < len(topics.specs()):
        raise BrokerError("the new topics are not ready yet")
    partitions = _shard_count(topics, found)
    if partitions != topics.partitions and "partitions" in config.state.model_fields_set:
        _log.warning("state.partitions is ignored: the group was first started with %d", partitions)
    points_id, evidence_id = found[topics.points].id, found[topics.evidence].id
    return replace(topics, partitions=partitions, points_id=points_id, evidence_id=evidence_id)


def plan_topics(cluster: Cluster, config: Config) -> Plan:
    """What prepare_topics would create. It raises where that would, and changes nothing."""
    topics = Topics.named_by(config)
    found: dict[str, Topic] = {}
    for spec in topics.specs():
        with suppress(TopicDeniedError):  # Asking to create a hidden topic gives the better advice.
            found |= cluster.topics([spec.name])
    specs = topics.specs(_shard_count(topics, found))
    notes = [note for spec in specs if spec.name in found for note in verify(cluster, spec, config.kafka)]
    plan = plan_creation(cluster, [spec for spec in specs if spec.name not in found], config.kafka)
    return Plan(plan.specs, notes + plan.notes)


def plan_feedback_topic(cluster: Cluster, config: Config) -> Plan:
    """Each message has a key of its own, so compaction keeps them all."""
    spec = TopicSpec(Topics.named_by(config).feedback, 1, {"cleanup.policy": "compact"})
    with suppress(TopicDeniedError):
        if cluster.topics([spec.name]):
            return Plan([], [])
    return plan_creation(cluster, [spec], config.kafka)


def _shard_count(topics: Topics, found: Mapping[str, Topic]) -> int:
    counts = {name: found[name].partitions for name in topics.sharded if name in found}
    if len(set(counts.values())) > 1:
        each = ", ".join(f"{name} has {count}" for name, count in counts.items())
        raise StreamdetectError(
            f"the daemon's topics must have as many partitions each, but {each}; "
            "to start afresh, set a new kafka.group_id"
        )
    return next(iter(counts.values()), topics.partitions)


def scan(reader: Reader, partition: Partition, start: int, end: int) -> Iterator[Sequence[Record]]:
    """Yield the committed records before `end`, in slices that are quick to read and may be empty."""
    reader.seek(partition, start)
    # By position: markers, aborted records and compaction leave no record at end - 1.
    while reader.position(partition) < end:
        records = reader.poll([partition], 0.02).get(partition, ())
        yield [record for record in records if record.offset < end]
