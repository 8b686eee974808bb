"""What incidents and events have in common, so that both take one way to Alertmanager."""

from collections.abc import Sequence

from streamdetect.outputs.base import Message
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident, Member

Key = tuple[str, str]  # With a severity, it names an alert.

INCIDENT = "incident"


def key_of(message: Message) -> Key:
    """An event's id is no part of it, so a relapse is the same alert."""
    return (message.id, INCIDENT) if isinstance(message, Incident) else (message.series, message.kind)


def members_of(message: Message) -> Sequence[Event | Member]:
    return message.top if isinstance(message, Incident) else [message]


def is_silence(message: Message) -> bool:
    return all(member.kind == "no_data" for member in members_of(message))
