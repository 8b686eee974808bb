"""Records framed with the id of a registered schema. Imported only if a registry is set."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import quote as quote_url
from uuid import UUID

from fastavro import parse_schema, schemaless_reader
from fastavro.read import LOGICAL_READERS

from streamdetect.config.input import RegistryConfig
from streamdetect.inputs.formats.documents import parse_json
from streamdetect.inputs.formats.limits import MAX_AVRO_OBJECTS, check_depth
from streamdetect.inputs.formats.messages import (
    OversizeError,
    RegistryUnavailableError,
    RejectReason,
    UnreadableError,
)
from streamdetect.inputs.formats.schema_registry import Reference, Registered, Registry
from streamdetect.inputs.formats.values import read_decimal

# Each costs a request, so a flood of stray bytes is worked off over several tries, not in one long call.
_REFUSALS_AT_A_TIME = 200


def _decimal(data: bytes, schema: Any, *_: object) -> float:
    return read_decimal(data, schema.get("scale", 0))


# The library's own takes quadratic time on a long one.
LOGICAL_READERS["bytes-decimal"] = LOGICAL_READERS["fixed-decimal"] = _decimal


class AvroReader:
    def __init__(self, config: RegistryConfig) -> None:
        self._registry = Registry(config)
        self._parser = lru_cache(maxsize=1024)(self._load)
        self._refused: dict[tuple[bytes, str], tuple[RejectReason, str]] = {}

    def forget_refusals(self) -> None:
        """A schema that is missing now may be registered later."""
        self._refused.clear()

    def parse(self, schema_id: bytes, body: bytes, topic: str) -> Any:
        if (schema_id, topic) in self._refused:
            raise UnreadableError(*self._refused[schema_id, topic])
        try:
            parser = self._parser(schema_id, topic)
        except UnreadableError as error:
            self._refused[schema_id, topic] = error.reason, error.detail
            if len(self._refused) % _REFUSALS_AT_A_TIME == 0:
                raise RegistryUnavailableError(
                    f"{len(self._refused):,} schema ids in the input cannot be used; check that it is Avro"
                ) from None
            raise
        return parser(body)

    def _load(self, schema_id: bytes, topic: str) -> Callable[[bytes], Any]:
        is_guid = len(schema_id) == 16
        path = (
            f"/schemas/guids/{UUID(bytes=schema_id)}"
            if is_guid
            else f"/schemas/ids/{int.from_bytes(schema_id)}"
        )
        # An id is unique only within a context, and the subject leads the registry to the right one.
        subject = "" if is_guid or not topic else f"?subject={quote_url(topic, safe='')}-value"
        try:
            registered = self._registry.fetch(path + subject)
        except UnreadableError:
            if not subject:
                raise
            registered = self._registry.fetch(path)  # Its subjects are not named after topics.
        if registered.schema_type == "JSON":
            return parse_json
        if registered.schema_type != "AVRO":
            raise UnreadableError("bad_schema", f"{path} is not Avro or JSON Schema, which alone can be read")
        named: dict[str, Any] = {}
        try:
            schema = self._resolve(registered, named, set())
            return partial(_parse_datum, schema, _Growth(named).most_per_byte(schema))
        except (UnreadableError, RegistryUnavailableError):
            raise
        except Exception as error:  # The library raises many kinds.
            raise UnreadableError(
                "bad_schema", f"{path} is not a valid Avro schema: {error!r:.200}"
            ) from None

    def _resolve(self, registered: Registered, named: dict[str, Any], seen: set[Reference]) -> Any:
        for reference in registered.references or ():
            if reference not in seen:
                seen.add(reference)
                path = f"/subjects/{quote_url(reference.subject, safe='')}/versions/{reference.version}"
                self._resolve(self._registry.fetch(f"{path}?deleted=true"), named, seen)
        return parse_schema(json.loads(registered.schema), named)


def _parse_datum(schema: Any, objects_per_byte: int, body: bytes) -> Any:
    if len(body) * objects_per_byte > MAX_AVRO_OBJECTS or objects_per_byte > MAX_AVRO_OBJECTS:
        raise OversizeError(
            "too_large", f"the Avro message could hold over {MAX_AVRO_OBJECTS:,} values; split it"
        )
    stream = BytesIO(body)
    try:
        datum = schemaless_reader(stream, schema)
    except Exception:  # The library raises many kinds, none with words that would help.
        raise UnreadableError("bad_avro", "the message does not fit its Avro schema") from None
    if stream.tell() != len(body):
        raise UnreadableError("bad_avro", "the message is longer than its Avro schema allows")
    return datum


class _Size(NamedTuple):
    free: int  # Values that take no byte of their own: nulls and records.
    takes_bytes: bool
    depth: int


class _Growth:
    """Bounds what a schema lets a message grow to. The library would follow a few bytes without end."""

    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._sizes: dict[str, _Size | None] = {}
        self._most = 0

    def most_per_byte(self, schema: Any) -> int:
        check_depth(self._size(schema).depth)
        return self._most + 1

    def _size(self, schema: Any) -> _Size:
        if isinstance(schema, str) and schema in self._named:
            if schema not in self._sizes:
                self._sizes[schema] = None
                self._sizes[schema] = self._size(self._named[schema])
            if (size := self._sizes[schema]) is None:
                raise UnreadableError("bad_schema", f"the Avro type {schema} contains itself; flatten it")
            return size
        kind = "union" if isinstance(schema, list) else schema if isinstance(schema, str) else schema["type"]
        if kind == "null" or (kind == "fixed" and schema["size"] < 1):
            return _Size(1, False, 0)
        if kind in ("record", "error"):
            inner = [self._size(field["type"]) for field in schema["fields"]]
            free = 1 + sum(each.free for each in inner)
            self._most = max(self._most, free)
            return _Size(free, any(each.takes_bytes for each in inner), 1 + _deepest(inner))
        if kind == "union":
            return _Size(0, True, _deepest([self._size(branch) for branch in schema]))
        if kind in ("array", "map"):
            item = self._size(schema["items" if kind == "array" else "values"])
            if kind == "array" and not item.takes_bytes:
                raise UnreadableError("bad_schema", "the Avro schema has an array of nothing; remove it")
            return _Size(0, True, 1 + item.depth)
        return _Size(0, True, 0)


def _deepest(sizes: list[_Size]) -> int:
    return max((size.depth for size in sizes), default=0)
