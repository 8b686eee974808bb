"""Where points come from, and how they are written."""

import re
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from streamdetect.config.base import Section
from streamdetect.config.security import Certificates, Login, check_address

Format = Literal[
    "auto",
    "json",
    "influx",
    "telegraf_json",
    "prometheus",
    "vector",
    "otlp_proto",
    "otlp_json",
    "graphite",
    "connect",
    "avro",
]


def _split(written: object) -> object:
    return [part.strip() for part in written.split(",")] if isinstance(written, str) else written


Text = Annotated[str, StringConstraints(min_length=1)]
Fields = Annotated[tuple[Text, ...], BeforeValidator(_split)]


class Mapping(Section):
    """Where the parts of a point stand in other JSON or Avro. `a.b` is the field b inside a."""

    series: Text | None = Field(None, description="The field that names the series.")
    name: Text | None = Field(None, description="Or one fixed name; with neither, the key, else the topic.")
    labels: Fields = Field((), description="Fields that tell series apart; an object gives all of its own.")
    timestamp: Text | None = Field(None, description="The field with the time; unset, the record's time.")
    value: Text | None = Field(None, description="The field with the number.")
    values: Fields = Field((), description="Or several, as the channels of one series.")

    @property
    def is_set(self) -> bool:
        return bool(self.value or self.values)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.series and self.name:
            raise ValueError("series and name are both set; keep one")
        if self.value and self.values:
            raise ValueError("value and values are both set; keep one")
        if not self.is_set and (self.series or self.name or self.labels or self.timestamp):
            raise ValueError("the mapping names no number; set value, or values for several")
        return self


class RegistryConfig(Login):
    url: str | None = Field(None, description="The schema registry, for Avro: `https://registry:8081`.")
    tls: Certificates = Certificates()

    @field_validator("url")
    @classmethod
    def _is_plain_http(cls, url: str | None) -> str | None:
        return None if url is None else check_address(url)


class InputConfig(Section):
    topic: str | tuple[str, ...] = Field("metrics", description="The topic of points, or a list of them.")
    format: Format = Field("auto", description="How messages are written; `auto` looks at each one.")
    mapping: Mapping = Mapping()
    registry: RegistryConfig = RegistryConfig()

    @property
    def topics(self) -> tuple[str, ...]:
        names = self.topic.split(",") if isinstance(self.topic, str) else self.topic
        return tuple(dict.fromkeys(name.strip() for name in names))

    @model_validator(mode="after")
    def _can_be_read(self) -> Self:
        if not self.topics:
            raise ValueError("topic is an empty list; name at least one")
        for name in self.topics:
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
                raise ValueError(
                    f"{name!r} is not a topic name; use up to 249 letters, digits, `.`, `_`, `-`"
                )
        if self.format == "avro" and not self.registry.url:
            raise ValueError("format avro needs the schemas; set input.registry.url")
        if self.mapping.is_set and self.format not in ("auto", "json", "connect", "avro"):
            raise ValueError(f"format {self.format} takes no mapping; leave one of them out")
        return self
