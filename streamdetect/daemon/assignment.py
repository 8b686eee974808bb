"""Which instance reads which input partitions.

The group assigns the shards alone, since its assignor would not balance two topics of unlike cost. The
input is dealt by the list of members, which is the same for all of them in one generation.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from zlib import crc32

from streamdetect.config import Config
from streamdetect.kafka.port import Cluster, Partition, Topic, partitions_of
from streamdetect.types.errors import UsageError

_PREFIX = "streamdetect:"


def member_name(config: Config) -> str:
    """A member's client id, which tells the others what it reads."""
    return _PREFIX + ",".join(sorted(config.input.topics))


def _topics_of(name: str) -> list[str]:
    return name.removeprefix(_PREFIX).split(",") if name.startswith(_PREFIX) else []


@dataclass(frozen=True)
class Assignment:
    members: Mapping[str, str]  # Names by id.
    own: str

    @property
    def has_strangers(self) -> bool:
        """Whether a member deals the input otherwise, as release 0.1 does."""
        return not all(map(_topics_of, self.members.values()))

    @property
    def digest(self) -> int:
        return crc32(" ".join(sorted(self.members)).encode())

    @property
    def place(self) -> int:
        return sorted(self.members).index(self.own)

    def share(self, inputs: Mapping[str, Topic]) -> list[Partition]:
        """A partition's owner does not depend on how many there are, which members learn at unlike times."""
        reads = {member: _topics_of(name) for member, name in sorted(self.members.items())}
        names = sorted(set().union(*reads.values()))
        readers = {name: [member for member in reads if name in reads[member]] for name in names}
        return [
            Partition(topic, number)
            for topic, number in partitions_of(inputs)
            if readers[topic][(names.index(topic) + number) % len(readers[topic])] == self.own
        ]


def refuse_foreign_group(cluster: Cluster, config: Config) -> None:
    """Two daemons with no input in common were not meant to be one group."""
    # A member that was killed is listed until its session ends.
    deadline = time.monotonic() + config.kafka.session_timeout.total_seconds() + 2
    while (members := cluster.members()) is None or _foreign_topics(members.values(), config.input.topics):
        if time.monotonic() > deadline:
            return refuse_foreign(config, (members or {}).values())
        time.sleep(0.2)


def refuse_foreign(config: Config, names: Collection[str]) -> None:
    if foreign := _foreign_topics(names, config.input.topics):
        raise UsageError(
            f"the group {config.kafka.group_id} is in use by a daemon that reads {', '.join(foreign)}, "
            f"and this one would read {', '.join(config.input.topics)}; give it a kafka.group_id of "
            "its own, or list all the topics in the input.topic of both"
        )


def _foreign_topics(names: Collection[str], own: Collection[str]) -> list[str]:
    return next((topics for topics in map(_topics_of, names) if topics and not set(topics) & set(own)), [])
