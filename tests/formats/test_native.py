"""Our own JSON, in and out."""

import json
import math
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.inputs.formats import Message, encode_points
from streamdetect.types.events import Blame, Event
from streamdetect.types.points import Batch, Kind, Source
from streamdetect.types.times import EARLIEST, LATEST
from tests.formats.producers import dump
from tests.formats.reading import T0, decode, read, refusal, rows, values

POINT = {"series": "cpu", "labels": {"z": "1", "a": "2"}, "timestamp": "2026-01-01T00:00:00Z", "value": 41.5}
ROW = (Source("cpu", (("a", "2"), ("z", "1"))), T0, 41.5)


@pytest.mark.parametrize("format", ["auto", "json"])
@pytest.mark.parametrize(
    ("payload", "count"),
    [
        (dump(POINT), 1),
        (json.dumps(POINT, indent=2), 1),
        (b"\xef\xbb\xbf" + dump(POINT), 1),
        (b"\n " + dump(POINT) + b"\r\n", 1),
        (dump(POINT | {"unit": "%"}), 1),
        (dump([POINT] * 3), 3),
        (b"\r\n\r\n".join([dump(POINT)] * 3), 3),
        (b"[]", 0),
        (b"null", 0),
        (Message(None), 0),
    ],
)
def test_one_point_an_array_or_lines(payload, count, format):
    assert read(payload, payload, format=format) == [ROW] * count * 2


def test_channels_are_adjacent_rows_of_one_point():
    decoded = decode(POINT, {"series": "pump", "values": {"pressure": 2.1, "flow": None}}, POINT)
    assert rows(decoded.batch)[1:3] == [
        (Source("pump", (), "pressure"), T0, 2.1),
        (Source("pump", (), "flow"), T0, None),
    ]
    assert decoded.batch.first.tolist() == [True, True, False, True]
    assert decoded.message.tolist() == [0, 1, 1, 2]


def test_the_key_then_the_topic_names_a_series_and_the_record_times_it():
    assert read(Message(b'{"value":1}', b"pump", 7, "plant"), Message(b'{"value":2}', None, 8, "plant")) == [
        (Source("pump"), 7000, 1),
        (Source("plant"), 8000, 2),
    ]


@pytest.mark.parametrize(
    ("written", "number"),
    [
        *[(text, None) for text in ("NaN", '"NaN"', "null", '""')],
        *[(text, math.inf) for text in ("Infinity", '"+Inf"', "1e999", "9" * 400)],
        ("-Infinity", -math.inf),
        ('" 12.5"', 12.5),
        ("18446744073709551616", 2.0**64),
    ],
)
def test_odd_numbers_are_rows_not_rejects(written, number):
    assert values(f'{{"series":"a","value":{written}}}') == {"a": number}


def test_labels_of_other_types_do_not_merge_or_split_series():
    points = [{"series": "a", "labels": {"n": n}, "value": 0} for n in (1, "1", True, 1.0, None, "", [1])]
    assert [source.series for source, _, _ in read(*points)] == [
        *('a{n="1"}', 'a{n="1"}', 'a{n="true"}', 'a{n="1.0"}', "a", "a", 'a{n="[1]"}')
    ]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "empty"),
        (b'{"series":"a","val', "bad_json"),
        (b'[\n{"series":"a","value":1}\n', "bad_json"),
        (b'{"series":"\xff","value":1}', "bad_text"),
        (b'{"series":"\\ud800","value":1}', "bad_json"),
        (POINT | {"value": "12,5"}, "bad_value"),
        (POINT | {"value": True}, "bad_value"),
        (POINT | {"values": {"a": 1}}, "bad_field"),
        (POINT | {"labels": ["a"]}, "bad_field"),
        (POINT | {"timestamp": "yesterday"}, "bad_timestamp"),
        ({"series": "a", "values": {"good": 1, "bad": "x"}}, "bad_value"),
        ({"series": "a", "values": {}}, "no_value"),
        (Message(b'{"series":"a","value":1}', timestamp=-1), "no_timestamp"),
        (Message(b'{"value":1}', b"\xff\xfe", 0), "no_name"),
        (b"hello there", "unknown_format"),
        (b"[42]", "unknown_format"),
    ],
)
def test_a_bad_message_is_refused_with_its_cause(payload, reason):
    assert refusal(payload).reason == reason


@pytest.mark.parametrize("join", [lambda parts: b"[" + b",".join(parts) + b"]", b"\n".join])
def test_a_bad_point_does_not_take_its_neighbours(join):
    decoded = decode(POINT, join([dump(POINT), dump(POINT | {"value": "x"}), dump(POINT)]), POINT)
    assert decoded.message.tolist() == [0, 1, 1, 2]
    [(place, reason, detail)] = decoded.rejects
    assert (place, reason) == (1, "bad_value")
    assert detail == "the value 'x' is not a number (values read from the rest of the message: 2)"


text = st.text(min_size=1, max_size=5)
points = st.tuples(
    text,
    st.dictionaries(text, text, max_size=3),
    st.sampled_from(Kind),
    st.integers(EARLIEST, LATEST),
    st.dictionaries(st.just("") | text, st.floats(), min_size=1, max_size=3),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(points, min_size=1, max_size=5))
def test_encoded_points_come_back_unchanged(points):
    cells = [
        (Source(name, tuple(sorted(labels.items())), channel, kind), time, value, place == 0)
        for name, labels, kind, time, channels in points
        for place, (channel, value) in enumerate(channels.items())
    ]
    sources, *columns = zip(*cells, strict=True)
    batch = Batch(sources, np.arange(len(cells)), *map(np.array, columns))
    keys, payloads = zip(*encode_points(batch), strict=True)
    again = decode(*payloads).batch
    assert rows(again) == rows(batch)
    assert again.first.tolist() == batch.first.tolist()
    assert list(keys) == [source.series.encode() for source, *_, first in cells if first]


@pytest.mark.parametrize("more", [{}, {"channels": [Blame("flow", 1.0)]}])
def test_an_event_comes_back_unchanged(more):
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    names = {"id": "5d", "series": "a", "name": "a", "labels": {}, "summary": "a is 97"}
    state = {"revision": 0, "type": "opened", "kind": "anomaly", "score": 0.9, "severity": "warning"}
    event = Event(time=noon, start=noon, **names, **state, **more)
    written = json.loads(msgspec.json.encode(event))
    assert (written["time"], written["end"], "channels" in written) == (
        "2026-03-01T12:00:00Z",
        None,
        bool(more),
    )
    assert msgspec.json.decode(msgspec.json.encode(event), type=Event) == event
