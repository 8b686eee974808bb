"""Alerts as Alertmanager's API takes them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import UTC, datetime
from urllib.parse import quote

import msgspec

from streamdetect.config import Config
from streamdetect.config.monitoring import ALERT_LABELS
from streamdetect.engine.wording import subject_of
from streamdetect.outputs.alertmanager.scopes import Scopes
from streamdetect.outputs.base import Message
from streamdetect.outputs.commands import commands
from streamdetect.outputs.labels import clip, export_labels, scope_text
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident

WhyOf = Callable[[str | None], Sequence[str]]  # From the id of an event.

_INCIDENT = "StreamIncident"
_NAMES = {"anomaly": "StreamAnomaly", "no_data": "StreamNoData"}
_FACTS = ("direction", "score", "value", "expected", "lower", "upper")


class Posted(msgspec.Struct, frozen=True, omit_defaults=True):
    labels: dict[str, str]
    annotations: dict[str, str]
    starts: datetime = msgspec.field(name="startsAt")
    ends: datetime = msgspec.field(name="endsAt")
    link: str = msgspec.field(default="", name="generatorURL")


def labels_of(message: Message, scopes: Scopes, config: Config) -> dict[str, str]:
    """To Alertmanager, other labels are another alert. So they are chosen once, when it starts to fire."""
    if isinstance(message, Incident):
        ours = _common(config, _INCIDENT, message.severity) | {"incident": message.id}
        theirs = scopes.shared_labels(message)
        if message.series_count == len(message.top) and len({each.name for each in message.top}) == 1:
            ours["metric"] = clip(message.top[0].name)
    else:
        ours, theirs = _common(config, _NAMES[message.kind], message.severity), message.labels
        ours |= {"metric": clip(message.name), "series": clip(message.series)}
    labels = export_labels(theirs, ALERT_LABELS | ours.keys()) | ours
    return {name: value for name, value in labels.items() if value}  # As Alertmanager keeps them.


def identity(labels: Mapping[str, str]) -> Hashable:
    """Equal for two instances' alerts about the same thing, even if its scope has changed between them."""
    if labels.get("alertname") == _INCIDENT:
        return labels.get("incident"), labels.get("severity")
    return frozenset(labels.items())


def about(
    message: Message, labels: dict[str, str], starts: float, ends: float, config: Config, why_of: WhyOf
) -> Posted:
    if isinstance(message, Incident):
        own, query = _incident_annotations(message, why_of), f"incident={quote(message.id, safe='')}"
    else:
        own, query = _event_annotations(message), f"series={quote(message.series, safe='')}"
    answers = commands(message, config)
    annotations = {
        "summary": clip(message.summary),
        "start": message.start.isoformat(),
        "end": message.end.isoformat() if message.end else "",
        "reason": message.reason,
        "feedback_fine": answers.fine,
        "feedback_real": answers.real,
        "silence": answers.silence,
        "commands_note": answers.note,
    }
    given = {name: text for name, text in (annotations | own).items() if text}
    page = config.alertmanager.page_url
    return Posted(
        labels, given, _moment(min(starts, ends)), _moment(ends), f"{page}/?{query}" if page else ""
    )


def about_storm(count: int, starts: float, ends: float, config: Config) -> Posted:
    what = config.alertmanager.send
    topic = f"the topic {config.output.topic}" if what == "events" else "the incidents topic"
    summary = (
        f"Too many {what} to alert one by one: {count:,} were past alertmanager.max_alerts. "
        f"All are on {topic}"
    )
    labels, page = _common(config, "StreamAlertStorm", "critical"), config.alertmanager.page_url
    return Posted(labels, {"summary": summary}, _moment(starts), _moment(ends), f"{page}/" if page else "")


def _incident_annotations(incident: Incident, why_of: WhyOf) -> dict[str, str]:
    explained = ((each, why) for each in incident.top if (why := why_of(each.event)))
    return {
        "why": "\n".join(f"{subject_of(each)}: {'; '.join(why)}" for each, why in explained),
        "description": "\n".join(clip(member.summary) for member in incident.top),
        "scope": clip(scope_text(incident.scope)),
        "series_count": str(incident.series_count),
    }


def _event_annotations(event: Event) -> dict[str, str]:
    facts = {name: getattr(event, name) for name in _FACTS}
    channels = clip(", ".join(blame.name for blame in event.channels or ()))
    worded = {name: f"{fact:.9g}" if isinstance(fact, float) else fact for name, fact in facts.items()}
    return {"event": event.id, "channels": channels, "why": "; ".join(event.why)} | worded


def _common(config: Config, name: str, severity: str) -> dict[str, str]:
    ours = {"alertname": name, "severity": severity, "detector": config.kafka.group_id}
    return config.alertmanager.labels | ours


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
