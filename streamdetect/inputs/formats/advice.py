"""Proposes a mapping for JSON of an unknown shape. It only ever words an error: nothing is read by it."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from streamdetect.inputs.formats.messages import UnreadableError, quote

_TIME = re.compile(r"(?i:(^|[\W_])(time(stamp)?|ts|date(time)?|epoch|at$)($|[\W_]))|[a-z](Time|At$)|^t$")
_LABEL = re.compile(
    r"(tags|dimensions|attributes|host|hostname|instance|node|pod|server|service|device|sensor|region)"
    r"(_?(id|name))?",
    re.IGNORECASE,
)
_NAME = re.compile(r"(series|metric|measurement)(_?name)?|name|__name__", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_ID = re.compile(r"(?i:(^|[\W_])(id|port|partition)$)|[a-z]Id$")
# Numbers that describe the message or its sender.
_NO_MEASURE = re.compile(
    r"(?i)(.*[\W_])?(interval|period|step|resolution|precision|ttl|version|schema|seq(uence)?|offset|p?pid)"
    r"(_?(m?s|sec(ond)?s|n[or]|num(ber)?))?|event\.duration"
)
_MOST_FIELDS = 40


def is_time_field(key: str) -> bool:
    return bool(_TIME.search(key))


def is_label_field(key: str) -> bool:
    return bool(_LABEL.fullmatch(key))


def needs_mapping(document: dict[str, Any]) -> UnreadableError:
    fields = dict(islice(_leaves(document, ""), _MOST_FIELDS))
    times = [path for path, value in fields.items() if is_time_field(path) and _may_be_time(value)]
    rest = [path for path in fields if path not in times and not _NO_MEASURE.fullmatch(path)]
    numbers = [path for path in rest if _is_number(fields[path]) and not _ID.search(path)]
    texts = [path for path in rest if path not in numbers and isinstance(fields[path], str | int)]
    if not numbers:
        return UnreadableError(
            "needs_mapping",
            f"the message is in no known format, with no number among {quote(list(document))}; "
            "if it holds one, name that field in input.mapping.value",
        )
    numbers = [path for path in numbers if path.rpartition(".")[2].lower() == "value"] or numbers
    deepest = max(numbers, key=lambda path: path.count(".*")).rpartition(".*")[0]
    numbers = [path for path in numbers if path.rpartition(".*")[0] == deepest]
    texts = [path for path in texts if deepest.startswith(path.rpartition(".*")[0])]
    times.sort(key=lambda path: -path.count(".*") if deepest else path.count(".*"))
    names = [path for path in texts if _NAME.fullmatch(path.rpartition(".")[2])][:1]
    mapping = {
        "series": names and names[0],
        # Without a fixed name the key would name the series, and it may be a random id.
        "name": not names and (numbers[0].replace(".*", "") if len(numbers) == 1 else "metrics"),
        "labels": [path for path in texts if path not in names],
        "timestamp": times and times[0],
        "value": len(numbers) == 1 and numbers[0],
        "values": len(numbers) > 1 and numbers,
    }
    is_nearly_ours = "value" in document or "values" in document
    alternative = ", or set input.format=json to ignore the unknown fields" if is_nearly_ours else ""
    # JSON is YAML, and the escape keeps a quote in a field's name from ending the shell's quotes.
    text = json.dumps({key: value for key, value in mapping.items() if value}).replace("'", "\\u0027")
    return UnreadableError(
        "needs_mapping",
        f"the message is in no known format; say which field is which, probably --set 'input.mapping={text}' "
        f"(leave out any label that changes with each message){alternative}",
    )


def _leaves(document: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in islice(document.items(), _MOST_FIELDS):
        if len(prefix) + len(key) > 100:
            continue
        while isinstance(value, list) and value and not isinstance(value[0], str):
            key, value = f"{key}.*", value[0]
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _is_number(value: object) -> bool:
    return type(value) in (int, float) or (isinstance(value, str) and bool(_NUMBER.fullmatch(value)))


def _may_be_time(value: Any) -> bool:
    """A small number in a field such as `response_time` is a measurement."""
    return value >= 10**8 if type(value) in (int, float) else value is not None
