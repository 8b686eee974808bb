"""Each limit lets its own value through, and refuses the next."""

import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message, limits, rows
from streamdetect.types.points import MAX_CHANNELS
from tests.formats import heavy, producers
from tests.formats.reading import SECOND, decode, read, refusal

WRITERS = ["own", "influx", "telegraf_json", "prometheus", "vector", "graphite", "otlp_proto", "otlp_json"]


def nested(depth):
    return '{"series":"a","value":1,"x":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


@pytest.mark.parametrize(
    ("build", "limit", "reason"),
    [
        (lambda size: b'{"series":"a","value":1}'.ljust(size), limits.MAX_MESSAGE_BYTES, "too_large"),
        (nested, limits.MAX_NESTING, "too_deep"),
        (lambda count: "a 1 1\n" * count, limits.MAX_POINTS, "too_many_points"),
        (lambda count: [{"value": 1}] * count, limits.MAX_POINTS, "too_many_points"),
        (lambda count: {"values": dict.fromkeys(range(count), 1)}, MAX_CHANNELS, "too_many_channels"),
        (lambda size: {"series": "x" * size, "value": 1}, limits.MAX_TEXT, "label_too_long"),
        (
            lambda size: {"series": "x" * 8000, "labels": {"y" * 8000: "z" * (size - 16_000)}, "value": 1},
            limits.MAX_SERIES_TEXT,
            "label_too_long",
        ),
    ],
)
def test_a_limit_is_exact_and_stated(build, limit, reason):
    allowed = decode(build(limit))
    assert len(allowed.batch) and not allowed.rejects
    reject = refusal(build(limit + 1))
    assert reject.reason == reason
    assert f"{limit:,}" in reject.detail and len(reject.detail) < 300


@pytest.mark.parametrize("format", WRITERS)
def test_label_limits_hold_in_every_format(format):
    def write(count, size=1):
        return getattr(producers, format)({f"k{n}": "x" * size for n in range(count)}, SECOND, 1.0)

    assert len(read(write(limits.MAX_LABELS), write(1, limits.MAX_TEXT))) == 2
    assert refusal(write(limits.MAX_LABELS + 1)).reason == "too_many_labels"
    assert refusal(write(1, limits.MAX_TEXT + 1)).reason == "label_too_long"


def test_brackets_in_strings_are_not_nesting():
    assert read({"series": "a", "labels": {"a": "\\", "b": '"' + "[" * 100, "c": ""}, "value": 1})


def test_the_costliest_messages_fit_in_capped_memory_and_time():
    done = subprocess.run(
        [sys.executable, "-m", "tests.formats.heavy"],
        capture_output=True,
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Its buffers would count against the cap.
    )
    outcomes = {name: outcome for name, outcome, _ in map(json.loads, done.stdout.splitlines())}
    assert outcomes == {name: outcome for name, (_, outcome) in heavy.CASES.items()}, done.stderr


def test_a_flood_of_series_does_not_grow_the_decoder(monkeypatch):
    monkeypatch.setattr(rows, "_CACHE_BYTES", 2**20)
    decoder = Decoder(InputConfig())
    tracemalloc.start()
    try:
        for poll in range(40):
            names = [f"s{poll}-{number}" for number in range(500)]
            batch = decoder.decode([Message(f"{name},host=a v=1 1".encode()) for name in names]).batch
            assert [batch.sources[index].name for index in batch.index] == [f"{name}_v" for name in names]
        assert tracemalloc.get_traced_memory()[1] < 2 * 2**20
    finally:
        tracemalloc.stop()


def test_a_fleet_that_is_larger_than_the_cache_comes_to_be_remembered(monkeypatch):
    monkeypatch.setattr(rows, "_CACHE_BYTES", 2**20)
    decoder = Decoder(InputConfig())
    polls = [[Message(f"s{poll}-{n},host=a v=1 1".encode()) for n in range(500)] for poll in range(16)]
    *_, before, last = [[s for poll in polls for s in decoder.decode(poll).batch.sources] for _ in range(4)]
    assert list(map(id, last)) == list(map(id, before))
