"""Settings of the daemon."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from streamdetect.config.base import Duration, Section
from streamdetect.config.security import SaslConfig, TlsConfig

_ADDRESS = re.compile(r"(\[[\w:.%]+\]|[\w.-]+)(?::(\d{1,5}))?")


def _check_topic_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,240}", name) or name in (".", ".."):
        raise ValueError(f"{name!r} cannot name a topic; use up to 240 letters, digits, '.', '_' and '-'")
    return name


TopicName = Annotated[str, AfterValidator(_check_topic_name)]


class KafkaConfig(Section):
    bootstrap_servers: str = Field("localhost:9092", description="Brokers as host:port, comma-separated.")
    group_id: TopicName = Field(
        "streamdetect", description="Consumer group; also names the daemon's own topics."
    )
    client: Literal["kafka-python", "confluent"] = Field(
        "kafka-python", description="The client library; `confluent` writes faster, and needs its extra."
    )
    guarantee: Literal["exactly_once", "at_least_once"] = Field(
        "exactly_once", description="`at_least_once` is for brokers without transactions."
    )
    session_timeout: Duration = Field(
        timedelta(seconds=10),
        ge=timedelta(seconds=1),
        le=timedelta(minutes=15),
        description="Silence after which an instance loses its partitions and its open transaction.",
    )
    reorder_wait: Duration = Field(
        timedelta(seconds=3),
        le=timedelta(minutes=10),
        description="How long points wait for earlier ones, where a series is spread over partitions.",
    )
    tls: TlsConfig = TlsConfig()
    sasl: SaslConfig = SaslConfig()

    @field_validator("bootstrap_servers", mode="before")
    @classmethod
    def _check_addresses(cls, written: object) -> str:
        entries = written if isinstance(written, list) else str(written).split(",")
        addresses = [str(entry).strip() for entry in entries if str(entry).strip()]
        matches = [_ADDRESS.fullmatch(address) for address in addresses]
        if not matches or not all(match and int(match[2] or 0) < 65536 for match in matches):
            raise ValueError("write each broker as host:port, with no scheme or login, and commas between")
        return ",".join(addresses)


class OutputConfig(Section):
    topic: TopicName = Field("anomalies", description="Where events are published.")
    incidents_topic: TopicName | None = Field(
        None, description="Where incidents are published; by default `topic` with `-incidents` added."
    )
    past_events: bool = Field(
        True, description="Also publish events and incidents from before the group's first start."
    )


class StateConfig(Section):
    partitions: int = Field(
        8, ge=1, le=1024, description="Partitions of the daemon's own topics; read at the first start only."
    )
    snapshot_every: Duration = Field(
        timedelta(hours=1),
        ge=timedelta(seconds=1),
        le=timedelta(days=1),
        description="Longest time between snapshots of a partition.",
    )


class HttpConfig(Section):
    host: str = Field("127.0.0.1", description="Address of the status page, metrics and probes.")
    port: int = Field(9464, ge=0, le=65535, description="Their port; 0 picks a free one.")
