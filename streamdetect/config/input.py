"""Where points come from, and how they are written."""

import re
from collections.abc import Callable
from fnmatch import translate
from functools import cache
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from streamdetect.config.base import Section
from streamdetect.config.security import Certificates, Login, TokenLogin, check_address
from streamdetect.types.points import Labels


def _split(written: object) -> object:
    return [part.strip() for part in written.split(",")] if isinstance(written, str) else written


Text = Annotated[str, StringConstraints(min_length=1)]
Fields = Annotated[tuple[Text, ...], BeforeValidator(_split)]


class Mapping(Section):
    """A point's parts in other JSON or Avro. `a.b` is the field b inside a; `a.*.b`, inside each of a."""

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


class PrometheusConfig(TokenLogin):
    """How `--prometheus` logs in."""

    tenant: str | None = Field(None, pattern="^[!-~]+$", description="The tenant in Mimir, Cortex or Thanos.")
    tenant_header: str = Field(
        "X-Scope-OrgID", pattern="^[A-Za-z0-9_-]+$", description="The header that carries it."
    )
    tls: Certificates = Certificates()


# What names one run of a process. Each dot may also be an underscore, as Prometheus writes it.
_OF_A_RUN = (
    "process.pid",
    "process.parent_pid",
    "process.vpid",
    "process.command_line",
    "process.command_args",
    "process.creation.time",
    "process.runtime.version",
    "process.runtime.description",
    "telemetry.*.version",
    "container.id",
    "k8s.pod.uid",
    "k8s.pod.start_time",
    "k8s.container.restart_count",
    "service.instance.id=????????-????-4???-????-????????????",  # Only a random UUID; others are lasting.
)


def remaining_labels(labels: Labels, drop_labels: tuple[str, ...]) -> Labels:
    """The labels that are part of a series' identity."""
    is_dropped = _label_matcher(drop_labels)
    return tuple(pair for pair in labels if not is_dropped(f"{pair[0].replace('.', '_')}\0{pair[1]}"))


@cache
def _label_matcher(patterns: tuple[str, ...]) -> Callable[[str], object]:
    parts = (pattern.partition("=") for pattern in patterns)
    globs = [f"{key.replace('.', '_')}\0{value if equals else '*'}" for key, equals, value in parts]
    return re.compile("|".join(map(translate, globs)) or "(?!)").match


class InputConfig(Section):
    topic: str | tuple[str, ...] = Field("metrics", description="The topic of points, or a list of them.")
    format: str = Field("auto", description="How messages are written; `auto` looks at each one.")
    drop_labels: Fields = Field(
        _OF_A_RUN,
        description="Labels that are no part of a series' identity: `key` or `key=value`, with `*`.",
    )
    mapping: Mapping = Mapping()
    registry: RegistryConfig = RegistryConfig()
    prometheus: PrometheusConfig = PrometheusConfig()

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
