"""The envelope that Kafka Connect's JsonConverter puts around a record."""

from base64 import b64decode
from typing import Any

import msgspec

from streamdetect.inputs.formats.messages import UnreadableError
from streamdetect.inputs.formats.times import epoch_micros
from streamdetect.inputs.formats.values import read_decimal
from streamdetect.types.times import DAY, to_datetime

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MICROS_IN = {  # Each counts from 1970.
    "org.apache.kafka.connect.data.Date": DAY,
    "org.apache.kafka.connect.data.Timestamp": 1000,
    "io.debezium.time.Date": DAY,
    "io.debezium.time.Timestamp": 1000,
    "io.debezium.time.MicroTimestamp": 1,
}
_SHORT = 16_384  # A longer message can hold many envelopes, and each would search all of it.


def is_envelope(document: dict[str, Any]) -> bool:
    return len(document) == 2 and "payload" in document and "schema" in document


def unwrap(envelope: dict[str, Any], message: bytes) -> Any:
    if (
        len(message) < _SHORT
        and b"Decimal" not in message
        and b"Date" not in message
        and b"Timestamp" not in message
    ):
        return envelope["payload"]
    try:
        return _with_types(envelope["payload"], envelope["schema"])
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise UnreadableError("bad_field", "the Connect payload does not fit its schema") from None


def unwrap_key(key: str) -> str:
    if not key.startswith('{"schema":'):
        return key
    try:
        payload = msgspec.json.decode(key).get("payload")
    except (ValueError, RecursionError):
        return key
    return payload if isinstance(payload, str) else key


def _with_types(value: Any, schema: Any) -> Any:
    """A Decimal is in base64, which can look like any other string, or even like a number. A Date is days."""
    if schema is None:
        return value
    if type(value) is str and schema.get("name") == _DECIMAL:
        return read_decimal(b64decode(value, validate=True), int(schema["parameters"]["scale"][:12]))
    if type(value) is int and (unit := _MICROS_IN.get(schema.get("name"))):
        # A time that its size already tells stays a number, as a mapping may take it for a label.
        return value if unit != DAY and epoch_micros(value) == value * unit else to_datetime(value * unit)
    if type(value) is dict:
        if type(schema.get("fields")) is list:  # Indexed once: many structs can share this schema.
            schema["fields"] = {field["field"]: field for field in schema["fields"]}
        fields = schema.get("fields", {})
        return {key: _with_types(each, fields.get(key, schema.get("values"))) for key, each in value.items()}
    if type(value) is list:
        return [_with_types(each, schema.get("items")) for each in value]
    return value
