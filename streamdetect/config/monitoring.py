"""What the daemon tells Prometheus and Alertmanager."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from streamdetect.config.base import Duration, Section
from streamdetect.config.input import Fields
from streamdetect.config.rules import Match
from streamdetect.config.security import Certificates, TokenLogin, check_address

ALERT_LABELS = frozenset({"alertname", "detector", "metric", "series", "severity"})  # The daemon's own.


class MetricsConfig(Section):
    watch: tuple[Match, ...] = Field((), description="Series whose value and band are always exported.")
    max_series: int = Field(
        500, ge=0, le=10_000, description="Most series exported one by one; each channel counts as one."
    )
    max_events: int = Field(200, ge=0, le=10_000, description="Most events, and most incidents, exported.")
    recent: Duration = Field(
        timedelta(hours=1), description="How long a series stays exported after its event has closed."
    )


class AlertmanagerConfig(TokenLogin):
    urls: Fields = Field((), description="Every Alertmanager of the cluster: `http://alertmanager:9093`.")
    send: Literal["incidents", "events"] = Field(
        "incidents", description="An alert for each of the `incidents`, or for each series' `events`."
    )
    tls: Certificates = Certificates()
    labels: dict[str, str] = Field({}, description="Added to every alert, such as `{team: payments}`.")
    page_url: Annotated[str, AfterValidator(check_address)] | None = Field(
        None, description="Where people reach the daemon's page; alerts link to it."
    )
    hold: Duration = Field(
        timedelta(minutes=6),
        le=timedelta(minutes=45),
        description="Shortest time that an alert fires; keep it above `group_wait` and `group_interval`.",
    )
    max_alerts: int = Field(
        1000, ge=1, le=100_000, description="Most alerts of each severity; one more stands for the rest."
    )

    @field_validator("urls")
    @classmethod
    def _are_addresses(cls, urls: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(check_address(url).removesuffix("/api/v2/alerts") for url in urls))

    @field_validator("labels")
    @classmethod
    def _are_free_names(cls, labels: dict[str, str]) -> dict[str, str]:
        for name in labels:
            if not re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", name):
                raise ValueError(f"{name!r} cannot name a label; use letters, digits and `_`, a letter first")
            if name in ALERT_LABELS:
                raise ValueError(f"the daemon sets the label {name} itself; choose another name")
        return labels

    @model_validator(mode="after")
    def _leaves_the_incident_label(self) -> Self:
        if self.send == "incidents" and "incident" in self.labels:
            raise ValueError("the daemon sets the label incident itself; choose another name in labels")
        return self
