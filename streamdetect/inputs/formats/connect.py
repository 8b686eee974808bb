"""The envelope that Kafka Connect's JsonConverter puts around a record."""

from base64 import b64decode
from typing import Any

import msgspec

from streamdetect.inputs.formats.messages import UnreadableError
from streamdetect.inputs.formats.values import read_decimal

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_SHORT = 16_384  # A longer message can hold many envelopes, and each would search all of it.


def is_envelope(document: dict[str, Any]) -> bool:
    return len(document) == 2 and "payload" in document and "schema" in document


def unwrap(envelope: dict[str, Any], message: bytes) -> Any:
    if len(message) < _SHORT and b"Decimal" not in message:
        return envelope["payload"]
    try:
        return _with_decimals(envelope["payload"], envelope["schema"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableError("bad_field", "the Connect payload does not fit its schema") from None


def unwrap_key(key: str) -> str:
    if not key.startswith('{"schema":'):
        return key
    try:
        payload = msgspec.json.decode(key).get("payload")
    except (ValueError, RecursionError):
        return key
    return payload if isinstance(payload, str) else key


def _with_decimals(value: Any, schema: Any) -> Any:
    """A Decimal is in base64, which can look like any other string, or even like a number."""
    if schema is None:
        return value
    if type(value) is str and schema.get("name") == _DECIMAL:
        return read_decimal(b64decode(value, validate=True), int(schema["parameters"]["scale"][:12]))
    if type(value) is dict:
        if type(schema.get("fields")) is list:  # Indexed once: many structs can share this schema.
            schema["fields"] = {field["field"]: field for field in schema["fields"]}
        fields = schema.get("fields", {})
        return {
            key: _with_decimals(each, fields.get(key, schema.get("values"))) for key, each in value.items()
        }
    if type(value) is list:
        return [_with_decimals(each, schema.get("items")) for each in value]
    return value
