"""Decoding time for a point in each wire format, under `input.format: auto`."""

import gc
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchmarks.speed.fleet import Fleet, host
from benchmarks.speed.run import Run, cpu_seconds
from benchmarks.speed.tables import Table, at_most, growth
from streamdetect.adapters.formats import Decoder, Message
from streamdetect.domain.config.input import InputConfig
from streamdetect.domain.times import SECOND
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


_OWN = Format("Our own JSON", _alone(producers.own))
_OTHERS = [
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
    sizes = run.size((1_000, 100_000), (100, 200))
    columns = ["Format", *(f"µs, {size:,} series" for size in sizes), "Growth", "× own JSON", "Target"]
    table = Table("formats", columns, ["msgspec", "protobuf", "fastavro"])
    with producers.MockRegistry() as registry:
        mapped = InputConfig(mapping=producers.MAPPING, registry={"url": registry.url})
        own = [_timer(run, _OWN, InputConfig(), size) for size in sizes]
        costs = [run.median(timer) for timer in own]
        table.add(_OWN.title, *costs, growth(sizes, costs)[0], "", growth(sizes, costs)[1])
        for each in _OTHERS:
            costs, ratios = [], []
            for size, own_timer in zip(sizes, own, strict=True):
                timer = _timer(run, each, mapped if each.is_mapped else InputConfig(), size)
                # In turns, so that a busy moment falls on both.
                pairs = [(timer(), own_timer()) for _ in range(run.size(3 if size > 10_000 else 25, 1))]
                costs.append(statistics.median(theirs for theirs, _ in pairs))
                ratios.append(statistics.median(theirs / ours for theirs, ours in pairs))
            grown, verdict = growth(sizes, costs)
            shown = " and ".join(f"{ratio:.1f}" for ratio in ratios)
            table.add(each.title, *costs, grown, shown, f"{at_most(max(ratios), 3, '× own')}; {verdict}")
    yield table


def _timer(run: Run, format: Format, config: InputConfig, series: int) -> Callable[[], float]:
    """Gives the µs for a point of a series that the decoder has met before."""
    times, values = Fleet(series, run.seed).advance(1)
    second = int(times[0]) // SECOND
    points = [
        ({"host": host(n), "site": "north"}, second, value) for n, value in enumerate(values[0].tolist())
    ]
    messages = [Message(format.write(part)) for part in _cut(points, format.points_in_a_message)]
    decoder, polls = Decoder(config), _cut(messages, _POLL // format.points_in_a_message)

    def decode() -> None:
        assert sum(len(decoder.decode(poll).batch) for poll in polls) == series

    for _ in range(3):  # Its cache grows only once it has seen series come back.
        decode()
    return lambda: cpu_seconds(decode) / series * 1e6


def _cut(items: list, size: int) -> list[list]:
    return [items[at : at + size] for at in range(0, len(items), size)]
