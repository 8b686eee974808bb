"""Reading messages in bulk changes nothing but the speed."""

import json
import random

import numpy as np
import pytest

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message, bulk
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.spans import Spans

NAMES = ['"cpu"', '"mem"', '"é\\"\\\\"', '"a:{\\"value\\":1"', '""', "7", "null", '"\\ud800"']
LABELS = ['{"host":"a"}', '{"host":"b","value":"1"}', '{"a":"","timestamp":"}"}', "{}", '{"a":1}', "[]"]
VALUES = [
    "1.5",
    "-2",
    "0.1234567890123456789",
    "-0",
    "1E5",
    "9" * 30,
    "1e999",
    "01",
    "1.",
    "NaN",
    '"3"',
    "null",
]
ISO = ['"2026-03-01T12:00:07Z"', '"2026-03-01 12:34:56.789+01:00"', '"2026-03-01T12:61:00Z"', '"1774447500"']
TIMES = [
    *ISO,
    '"\\u0032026-03-01"',
    '""',
    '"2026-03-01T12:00:07Z".5',
    '"1774447500"e1',
    "1774447500",
    "1774447500.29",
    "1" * 19,
    "9" * 25,
    "-1",
    "null",
    "[1]",
]
FIELDS = {"series": NAMES, "labels": LABELS, "value": VALUES, "timestamp": TIMES}
RARE = {"type": ['"counter"', '"x"', "1"], "\\u0076alue": VALUES, "\\u0074ype": ISO, "name": NAMES} | FIELDS


def some_message(chance, times):
    def pick(options):
        return chance.choice(options[:3] if chance.random() < 0.8 else options)

    fields = [(key, pick(each)) for key, each in (FIELDS | {"timestamp": times}).items()]
    fields = [field for field in fields if chance.random() < 0.95]
    fields += [(key, pick(each)) for key, each in RARE.items() if chance.random() < 0.03]
    chance.shuffle(fields)
    space = chance.choice(["", "", " ", " ", "\n"])
    data = ("{" + f",{space}".join(f'"{key}":{space}{value}' for key, value in fields) + "}").encode()
    if chance.random() < 0.15:
        at = chance.randrange(len(data))
        data = (
            data[:at] + chance.choice([b"", b"\xff", *(bytes([b]) for b in b'"\\{}[],: 0e')]) + data[at + 1 :]
        )
    cut = chance.randrange(len(data)) if chance.random() < 0.03 else None
    return Message(data[:cut], b"key", chance.choice([1_774_447_500_123, -1, 2**62]), "topic")


def columns(messages):
    return bulk.Bulk(Spans.of([m.value for m in messages]), np.array([m.timestamp for m in messages]))


def told(decoded):
    batch = decoded.batch
    sources = [batch.sources[index] for index in batch.index]
    arrays = decoded.message, batch.time, batch.value, batch.first
    return sources, [array.tobytes() for array in arrays], decoded.rejects


@pytest.mark.parametrize("times", [TIMES, ISO, ["1774447500", "1" * 19, "9" * 19], ["1774447500.29", "1e19"]])
def test_any_message_gives_what_it_gives_alone(times):
    chance, decoder = random.Random(17), Decoder(InputConfig())
    for _ in range(3):
        messages = [some_message(chance, times) for _ in range(2_000)]
        assert len(bulk.read(columns(messages), Rows(())).message) > 300
        assert told(decoder.decode(messages, columns(messages))) == told(
            Decoder(InputConfig()).decode(messages)
        )


def test_every_iso_time_is_the_one_read_alone():
    chance, messages = random.Random(9), []
    for _ in range(5_000):
        day = chance.choice(["2026-03-01T", "2026-02-30T", "2024-02-29 ", "9999-12-31T", "0001-01-01T"])
        clock = ":".join(f"{chance.randrange(most):02}" for most in (26, 63, 63))
        rest = (
            chance.choice(["", ".", ",", "", ":"]) + str(chance.random())[2 : chance.choice([2, 2, 5, 8, 11])]
        )
        zone = chance.choice(["", "Z", "z", " UTC", "+05:30", "-00:30", "+0100"])
        messages.append(
            Message(f'{{"series":"a","value":1,"timestamp":"{day}{clock}{rest}{zone}"}}'.encode(), None, 0)
        )
    assert len(bulk.read(columns(messages), Rows(())).message) > 1_000
    decoder = Decoder(InputConfig())
    assert told(decoder.decode(messages, columns(messages))) == told(decoder.decode(messages))


def test_a_decimal_is_read_exactly_or_not_at_all():
    chance = random.Random(5)
    texts = ["".join(chance.choices("0123456789.-e", [9] * 10 + [9, 3, 1], k=n % 19)) for n in range(20_000)]
    read = Spans.of([text.encode() for text in texts]).decimals().tolist()
    pairs = [(number, json.loads(text)) for number, text in zip(read, texts, strict=True) if number == number]
    assert len(pairs) > 5_000
    assert all(number == expected for number, expected in pairs)


def test_spans_are_coded_and_joined_as_a_list_would_be():
    chance = random.Random(3)
    for count in (0, 1, 3, 2_000):
        texts = [bytes(chance.choices(b"a\0", [9, 1], k=chance.randrange(20))) for _ in range(count)]
        (different, codes), expected = Spans.of(texts).coded(), list(dict.fromkeys(texts))
        assert (different.tolist(), codes.tolist()) == (expected, [*map(expected.index, texts)])
        assert Spans.of(texts).joined(b",") == b",".join(texts)
