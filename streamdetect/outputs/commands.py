"""The commands that answer an event or an incident, ready to be pasted into a shell."""

import re
import shlex
from collections.abc import Mapping
from operator import attrgetter

from msgspec import Struct

from streamdetect.config import Config
from streamdetect.outputs.base import Message
from streamdetect.outputs.terminal import printable
from streamdetect.types.answers import Answer, Silence
from streamdetect.types.events import Event

_GROUP = ("kafka.bootstrap_servers", "kafka.group_id")  # Never anything of a login.
_NEEDED_SETTINGS = {"silence": _GROUP, "feedback": (*_GROUP, "output.topic", "output.incidents_topic")}
_DEFAULTS = Config()
_LONGEST_SELECTOR = 2_000  # A cut one would match other series, so a longer one is not offered.
_PLAIN_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")


class Commands(Struct):
    fine: str
    real: str
    silence: str  # Empty if no selector tells its series from the rest of the fleet.
    note: str


def commands(message: Message, config: Config) -> Commands:
    selector = _selector_of(message)
    is_secured = config.kafka.sasl.mechanism or config.kafka.tls.model_fields_set
    return Commands(
        _line(config, "feedback", message.id, "fine"),
        _line(config, "feedback", message.id, "real"),
        _line(config, "silence", selector, "--for", "2h") if 0 < len(selector) <= _LONGEST_SELECTOR else "",
        "Add --config FILE with your own kafka.tls and kafka.sasl settings." if is_secured else "",
    )


def taking_back(answer: Answer, config: Config) -> str:
    if isinstance(answer, Silence):
        return _line(config, "silence", "--end", printable(answer.id))
    return _line(config, "feedback", printable(answer.id), "undo")


def _line(config: Config, command: str, *arguments: str) -> str:
    words = ["streamdetect", command, *arguments]
    for key in _NEEDED_SETTINGS[command]:
        if (value := attrgetter(key)(config)) != attrgetter(key)(_DEFAULTS):
            words += "--set", f"{key}={value}"
    return shlex.join(words)


def _selector_of(message: Message) -> str:
    if isinstance(message, Event):
        return _selector(message.name, message.labels)
    # An empty value matches every series that lacks the label.
    if any(message.scope.values()):
        return _selector("", message.scope)
    return _selector(message.top[0].name, message.top[0].labels) if message.series_count == 1 else ""


def _selector(name: str, labels: Mapping[str, str]) -> str:
    """As PromQL has it, where a name that is not plain stands in quotes."""
    matchers = [
        f"{key if _PLAIN_NAME.fullmatch(key) else _quoted(key)}={_quoted(value)}"
        for key, value in sorted(labels.items())
    ]
    if name and not _PLAIN_NAME.fullmatch(name.replace(":", "_")):
        name, matchers = "", [f"__name__={_quoted(name)}", *matchers]
    return f"{name}{{{','.join(matchers)}}}" if matchers else name


def _quoted(text: str) -> str:
    """A terminal would obey a control character, even within a shell's quotes."""
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'
