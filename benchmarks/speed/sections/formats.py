"""Decoding time for a point in each wire format, under `input.format: auto`."""

import gc
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.speed.fleet import Fleet, host
from benchmarks.speed.run import Run, cpu_seconds
from benchmarks.speed.tables import Table, growth
from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message, bulk
from streamdetect.inputs.spans import Spans
from streamdetect.types.times import SECOND
from tests.formats import producers

_POLL = 2_000
_BATCHED = 100
_RESOURCE = {"service.name": "shop", "service.version": "1.4.2", "cloud.region": "eu-west-1"}


def _otlp(points: list[tuple]) -> dict:
    return producers.otlp_gauge(points, _RESOURCE)


def _alone(write: Callable[..., bytes]) -> Callable[[list[tuple]], bytes]:
    return lambda points: write(*points[0])


class Format(NamedTuple):
    title: str
    write: Callable[[list[tuple]], bytes]
    points_in_a_message: int = 1
    is_mapped: bool = False


_FORMATS = [
    Format("Our own JSON", _alone(producers.own)),
    Format("Line protocol", _alone(producers.influx)),
    Format("Telegraf JSON", _alone(producers.telegraf_json)),
    Format("prometheus-kafka-adapter", _alone(producers.prometheus)),
    Format("Vector", _alone(producers.vector)),
    Format("Graphite", _alone(producers.graphite)),
    Format("OTLP protobuf", lambda points: producers.protobuf(_otlp(points))),
    Format("OTLP JSON", lambda points: producers.dump(_otlp(points))),
    Format(
        f"OTLP protobuf, {_BATCHED} a message", lambda points: producers.protobuf(_otlp(points)), _BATCHED
    ),
    Format(f"OTLP JSON, {_BATCHED} a message", lambda points: producers.dump(_otlp(points)), _BATCHED),
    Format("Mapped JSON", _alone(producers.mapped), is_mapped=True),
    Format("Kafka Connect", _alone(producers.connect), is_mapped=True),
    Format("Avro", _alone(producers.avro), is_mapped=True),
]


def measure(run: Run) -> Iterator[Table]:
    gc.set_threshold(100_000)  # As in the daemon.
    bulk.compile_kernels()
    sizes = run.size((1_000, 100_000), (100, 200))
    known = (f"µs, {size:,} series" for size in sizes)
    columns = "Format", "µs, first point", *known, "Growth"
    table = Table("formats", columns, ["msgspec", "protobuf", "fastavro"])
    with producers.MockRegistry() as registry:
        mapped = InputConfig(mapping=producers.MAPPING, registry={"url": registry.url})
        for each in _FORMATS:
            topics = [_Topic(run, each, mapped if each.is_mapped else InputConfig(), size) for size in sizes]
            costs = [run.median(topic.micros, times) for topic, times in zip(topics, (25, 3), strict=True)]
            table.add(each.title, topics[1].first_micros, *costs, growth(costs))
    yield table


class _Topic:
    """A point of each series, and a decoder that has met them."""

    def __init__(self, run: Run, format: Format, config: InputConfig, series: int) -> None:
        times, values = Fleet(_BATCHED, run.seed).advance(1)
        second, row = int(times[0]) // SECOND, values[0].tolist()
        points = [({"host": host(n), "site": "site-0000"}, second, value) for n, value in enumerate(row)]
        # Written for one site and copied to the others, as some writers are slow.
        written = [format.write(part) for part in _cut(points, format.points_in_a_message)]
        sites = [b"site-%04d" % site for site in range(series // _BATCHED)]
        messages = [Message(each.replace(b"site-0000", site)) for site in sites for each in written]
        self._polls = [  # With their columns, as the daemon fetches them.
            (poll, bulk.Bulk(Spans.of([each.value for each in poll]), np.full(len(poll), -1)))
            for poll in _cut(messages, _POLL // format.points_in_a_message)
        ]
        self._decoder, self._series = Decoder(config), series
        # Its cache grows only once it has seen series come back.
        self.first_micros, *_ = (self.micros() for _ in range(3))

    def micros(self) -> float:
        return cpu_seconds(self._decode) / self._series * 1e6

    def _decode(self) -> None:
        assert sum(len(self._decoder.decode(*poll).batch.sources) for poll in self._polls) == self._series


def _cut(items: list, size: int) -> list[list]:
    return [items[at : at + size] for at in range(0, len(items), size)]
