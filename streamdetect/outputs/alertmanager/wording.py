"""Alerts as Alertmanager's API takes them."""

from datetime import UTC, datetime
from urllib.parse import quote

import msgspec

from streamdetect.config import Config
from streamdetect.config.monitoring import ALERT_LABELS
from streamdetect.outputs.labels import clip, export_labels
from streamdetect.types.events import Event

_NAMES = {"anomaly": "StreamAnomaly", "no_data": "StreamNoData"}
_FACTS = ("direction", "reason", "score", "value", "expected", "lower", "upper")


class Posted(msgspec.Struct, frozen=True, omit_defaults=True):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts: datetime = msgspec.field(name="startsAt")
    ends: datetime = msgspec.field(name="endsAt")
    link: str = msgspec.field(default="", name="generatorURL")


def labels_of(event: Event, config: Config) -> dict[str, str]:
    """An alert's identity. The event's id is no part of it, so a relapse is the same alert."""
    ours = _common(config, _NAMES[event.kind], event.severity)
    ours |= {"metric": clip(event.name), "series": clip(event.series)}
    labels = export_labels(event.labels, ALERT_LABELS | ours.keys()) | ours
    return {name: value for name, value in labels.items() if value}  # As Alertmanager keeps them.


def about_event(event: Event, labels: dict[str, str], starts: float, ends: float, config: Config) -> Posted:
    facts = {name: getattr(event, name) for name in _FACTS}
    annotations = {
        "summary": clip(event.summary),
        "event": event.id,
        "start": event.start.isoformat(),
        "end": event.end.isoformat() if event.end else "",
        "channels": clip(", ".join(blame.name for blame in event.channels or ())),
    } | {name: f"{fact:.9g}" if isinstance(fact, float) else fact for name, fact in facts.items()}
    page = config.alertmanager.page_url
    link = f"{page}/?series={quote(event.series, safe='')}" if page else ""
    given = {name: text for name, text in annotations.items() if text}
    return Posted(labels, given, _moment(min(starts, ends)), _moment(ends), link)


def about_storm(count: int, starts: float, ends: float, config: Config) -> Posted:
    summary = (
        f"Too many events to alert one by one: {count:,} were past alertmanager.max_alerts. "
        f"All are on the topic {config.output.topic}"
    )
    labels, page = _common(config, "StreamAlertStorm", "critical"), config.alertmanager.page_url
    return Posted(labels, {"summary": summary}, _moment(starts), _moment(ends), f"{page}/" if page else "")


def _common(config: Config, name: str, severity: str) -> dict[str, str]:
    ours = {"alertname": name, "severity": severity, "detector": config.kafka.group_id}
    return config.alertmanager.labels | ours


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
