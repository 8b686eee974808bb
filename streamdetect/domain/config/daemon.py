"""Settings of the daemon."""

from pydantic import Field

from streamdetect.domain.config.base import Section


class KafkaConfig(Section):
    bootstrap_servers: str = Field("localhost:9092", description="Brokers as host:port, comma-separated.")
    group_id: str = Field("streamdetect", description="Consumer group; also names the daemon's own topics.")


class OutputConfig(Section):
    topic: str = Field("anomalies", description="Where events are published.")


class StateConfig(Section):
    pass


class HttpConfig(Section):
    host: str = Field("127.0.0.1", description="Address of the status page, metrics and probes.")
    port: int = Field(9464, ge=0, le=65535, description="Their port; 0 picks a free one.")
