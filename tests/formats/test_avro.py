"""Avro, through a schema registry on loopback."""

import json
import ssl
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pytest
import trustme

from streamdetect.config.input import InputConfig
from streamdetect.config.sources import load_config
from streamdetect.inputs.formats import Decoder, Message, RegistryUnavailableError
from streamdetect.types.errors import UsageError
from tests.formats import producers
from tests.formats.producers import MAPPING, MockRegistry, framed
from tests.formats.reading import SECOND, T0, decode, read, refusal, values

POINT = producers.avro({"host": "a", "site": "b"}, SECOND, 1.5)
VALUES = {'cpu_load{host="a",site="b"}': 1.5}


@pytest.fixture
def registry():
    with MockRegistry() as server:
        yield server


def using(registry, mapping=MAPPING, **more):
    return {"mapping": mapping, "registry": {"url": registry.url, **more}}


def record(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind} for key, kind in fields.items()],
    }


@pytest.mark.parametrize("format", ["auto", "avro"])
def test_a_schema_is_fetched_once(registry, format):
    assert values(POINT, POINT, format=format, **using(registry)) == VALUES
    assert registry.requests == ["/schemas/ids/1"]


def test_logical_types_unions_and_references(registry):
    money = record("Money", amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2})
    moment = {"type": "long", "logicalType": "timestamp-micros"}
    registry.schemas["/subjects/shop%2Fmoney/versions/3"] = {"schema": json.dumps(money)}
    registry.schemas["/schemas/ids/2"] = {
        "schema": json.dumps(record("Sale", at=moment, price=["null", "Money"])),
        "references": [{"name": "Money", "subject": "shop/money", "version": 3}],
    }
    sale = {"at": datetime(2026, 1, 1, 0, 0, 0, 7, UTC), "price": {"amount": Decimal("-12.50")}}
    payload = framed(2, record("Sale", at=moment, price=["null", money]), sale)
    [(_, time, value)] = read(payload, **using(registry, {"timestamp": "at", "value": "price.amount"}))
    assert (time, value) == (T0 + 7, -12.5)


def test_a_guid_in_a_header(registry):
    guid = UUID(int=7)
    registry.schemas[f"/schemas/guids/{guid}"] = registry.schemas["/schemas/ids/1"]
    message = Message(POINT[5:], headers=[("trace", None), ("__value_schema_id", b"\1" + guid.bytes)])
    assert values(message, **using(registry)) == VALUES
    registry.schemas.clear()  # As an older registry, it now answers with a plain 404.
    assert refusal(message, **using(registry)).reason == "unknown_schema"


def test_json_schema_is_read_and_protobuf_refused(registry):
    registry.schemas["/schemas/ids/2"] = {"schema": "{}", "schemaType": "JSON"}
    registry.schemas["/schemas/ids/3"] = {"schema": "", "schemaType": "PROTOBUF"}
    body = producers.mapped({"host": "a", "site": "b"}, SECOND, 1.5)
    assert values(b"\0\0\0\0\2" + body, **using(registry)) == VALUES
    assert refusal(b"\0\0\0\0\3\0", **using(registry)).reason == "bad_schema"


def test_avro_says_what_it_needs(registry):
    assert "input.registry.url" in refusal(POINT).detail
    assert '"value": "reading"' in refusal(POINT, **using(registry, {})).detail


def test_bad_messages(registry):
    unknown = b"\0\0\0\0\x09" + POINT[5:]
    decoded = decode(POINT[:-1], POINT + b"x", POINT[:3], unknown, unknown, POINT, **using(registry))
    assert [reject.reason for reject in decoded.rejects] == ["bad_avro"] * 3 + ["unknown_schema"] * 2
    assert decoded.message.tolist() == [5]
    assert registry.requests.count("/schemas/ids/9") == 2  # With the subject, and without.


@pytest.mark.parametrize(
    "schema",
    [
        record("Chain", next=["null", "Chain"]),
        record("Nulls", items={"type": "array", "items": "null"}),
        record("Empties", items={"type": "array", "items": record("Empty")}),
        record("Broken", item="Undefined"),
    ],
)
def test_a_schema_that_could_stall_the_reader_is_refused(registry, schema):
    registry.schemas["/schemas/ids/2"] = {"schema": json.dumps(schema)}
    assert refusal(b"\0\0\0\0\2" + b"\xfe" * 7 + b"\1", **using(registry)).reason == "bad_schema"


def test_a_schema_that_doubles_at_each_level_is_refused(registry):
    schema = record("Level0")
    for level in range(1, 50):
        schema = record(f"Level{level}", left=schema, right=schema["name"])
    registry.schemas["/schemas/ids/2"] = {"schema": json.dumps(schema)}
    assert refusal(b"\0\0\0\0\2", **using(registry)).reason == "too_large"


@pytest.mark.parametrize("status", [200, 404, 429, 500])
def test_an_outage_is_not_the_messages_fault(registry, status):
    decoder, messages = Decoder(InputConfig(**using(registry))), [Message(b"a b=1 1"), Message(POINT)]
    registry.status = status
    with pytest.raises(RegistryUnavailableError, match=registry.url):
        decoder.decode(messages)
    registry.status = None
    assert decoder.decode(messages).message.tolist() == [0, 1]


def test_a_flood_of_unknown_ids_is_worked_off_in_short_calls(registry):
    decoder = Decoder(InputConfig(**using(registry)))
    messages = [Message(number.to_bytes(5)) for number in range(2, 302)] + [Message(POINT)]
    with pytest.raises(RegistryUnavailableError):
        decoder.decode(messages)
    assert len(registry.requests) == 200
    decoded = decoder.decode(messages)
    assert (len(decoded.rejects), len(decoded.batch), len(registry.requests)) == (300, 1, 301)


def test_a_wrong_address_makes_no_dead_letters(registry):
    with pytest.raises(RegistryUnavailableError, match="HTTP 404"):
        decode(POINT, registry={"url": f"{registry.url}/typo"})


def test_a_registry_that_is_down():
    with MockRegistry() as registry:
        pass
    with pytest.raises(RegistryUnavailableError, match="cannot be reached"):
        decode(POINT, **using(registry))


def test_https_is_verified_and_the_password_stays_secret(tmp_path):
    authority, server = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trusting = {"tls": {"ca_file": tmp_path / "ca.pem"}, "username": "me"}
    with MockRegistry(server) as registry:
        registry.login = b"me:right-secret"
        assert values(POINT, **using(registry, password="right-secret", **trusting)) == VALUES
        with pytest.raises(RegistryUnavailableError, match="certificate verify failed"):
            decode(POINT, **using(registry))
        with pytest.raises(RegistryUnavailableError, match="refuses the login") as refused:
            decode(POINT, **using(registry, password="wrong-secret", **trusting))
    with pytest.raises(UsageError, match="set username and password") as in_address:
        load_config(None, {}, ["input.registry.url=https://me:wrong-secret@127.0.0.1"])
    assert "wrong-secret" not in f"{refused.value} {in_address.value}"


def test_the_topics_subject_chooses_among_contexts_and_a_date_is_a_day(registry):
    schema = record("Daily", day={"type": "int", "logicalType": "date"}, n="int")
    registry.schemas["/schemas/ids/1?subject=metrics-value"] = {"schema": json.dumps(schema)}
    payload = framed(1, schema, {"day": SECOND // 86_400, "n": 3})
    assert read(payload, **using(registry, {"timestamp": "day", "value": "n"}))[0][1:] == (T0, 3)
