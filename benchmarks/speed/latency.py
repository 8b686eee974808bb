"""Sends points at a steady rate, and times each planted spike until its event is committed."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.speed.fleet import Fleet
from benchmarks.speed.run import Run
from benchmarks.speed.stage import Stage, await_points, head, iso, message, scored
from tests.daemon.sites import Process

_SPIKE = 1_000.0


class Plan(NamedTuple):
    """Messages in order, and the places of the spikes by their series' key and their time."""

    messages: list[tuple[bytes, bytes]]
    spikes: dict[tuple[bytes, bytes], int]


def plan(run: Run, fleet: Fleet, points: int, spikes: int) -> Plan:
    """No series gets two spikes, as a repeat is less of a surprise."""
    times, values = fleet.advance(-(-points // fleet.series))
    stamps, heads = [*map(iso, times.tolist())], [*map(head, range(fleet.series))]
    random, places = np.random.default_rng(run.seed), {}
    for lane in random.choice(min(points, fleet.series), spikes, replace=False).tolist():
        place = int(random.choice(range(lane, points, fleet.series)))
        values.flat[place] = _SPIKE
        places[heads[lane][0], stamps[place // fleet.series]] = place
    messages = (
        (key, message(start, stamp, value))
        for stamp, row in zip(stamps, values, strict=True)
        for (key, start), value in zip(heads, row.tolist(), strict=True)
    )
    return Plan(list(islice(messages, points)), places)


def send(
    stage: Stage, messages: list[tuple[bytes, bytes]], rate: int, between: Callable[[], None] | None = None
) -> None:
    began, sent = time.monotonic(), 0
    while sent < len(messages):
        for key, value in messages[sent : int((time.monotonic() - began) * rate)]:
            stage.sender.produce(stage.input, value, key)
            sent += 1
        stage.sender.poll(0 if between else 0.002)
        if between:
            between()


def delays(stage: Stage, daemon: Process, planned: Plan, rate: int) -> np.ndarray:
    """Seconds from when each spike was due to be sent, so a sender that lags counts against us."""
    (messages, spikes), goal = planned, scored([daemon]) + len(planned.messages)
    options = {"group.id": "latency", "isolation.level": "read_committed", "enable.auto.commit": False}
    with closing(Consumer({"bootstrap.servers": stage.address, "log_level": 3, **options})) as consumer:
        consumer.assign([TopicPartition(stage.output, 0, OFFSET_BEGINNING)])
        while consumer.consume(10_000, 1):
            pass
        began, found = time.monotonic(), []

        def listen() -> None:
            record = consumer.poll(0.002)
            while record:
                event = json.loads(record.value())
                place = spikes.pop((event["labels"]["host"].encode(), event["time"].encode()), None)
                if place is not None:
                    found.append(time.monotonic() - began - place / rate)
                record = consumer.poll(0)

        send(stage, messages, rate, listen)
        for turn in count(1):
            listen()
            if not spikes or (turn % 1_000 == 0 and scored([daemon]) >= goal):
                break
        quiet_until = time.monotonic() + 1  # The last events can come after their points are counted.
        while spikes and time.monotonic() < quiet_until:
            listen()
    await_points([daemon], goal)
    return np.array(found)
