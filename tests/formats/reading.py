"""A decoder's result in a form that is easy to compare."""

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message
from tests.formats.producers import dump

SECOND = 1_767_225_600
T0 = SECOND * 1_000_000


def as_message(payload):
    if isinstance(payload, Message):
        return payload
    if not isinstance(payload, bytes):
        payload = payload.encode() if isinstance(payload, str) else dump(payload)
    return Message(payload, timestamp=SECOND * 1000, topic="metrics")


def decode(*payloads, **config):
    return Decoder(InputConfig(**config)).decode([as_message(payload) for payload in payloads])


def rows(batch):
    """(source, time, value) for each row, with NaN as None so that rows can be equal."""
    columns = zip(batch.index, batch.time.tolist(), batch.value.tolist(), strict=True)
    return [(batch.sources[index], time, value if value == value else None) for index, time, value in columns]


def read(*payloads, **config):
    decoded = decode(*payloads, **config)
    assert decoded.rejects == []
    return rows(decoded.batch)


def values(*payloads, **config):
    return {source.series: value for source, _, value in read(*payloads, **config)}


def kinds(*payloads, **config):
    return {source.name: source.kind.name for source, _, _ in read(*payloads, **config)}


def refusal(payload, **config):
    decoded = decode(payload, **config)
    assert len(decoded.batch) == 0
    [reject] = decoded.rejects
    return reject
