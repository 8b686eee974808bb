"""A real broker, real daemons, and the ways to feed them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice

import numpy as np
from confluent_kafka import Producer

from benchmarks.speed.fleet import NAME, Fleet, as_batch, host
from benchmarks.speed.run import Run, use_measured_core, use_other_cores
from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.records import Columns, Input, pack
from streamdetect.daemon.rows import encode_source, hash_of
from streamdetect.types.times import to_datetime
from tests.broker import named_or_fresh_broker
from tests.daemon.sites import Process, Site

CLIENTS = "kafka-python", "confluent"
LIBRARIES = "kafka-python", "confluent-kafka"
INPUT_PARTITIONS = 4
PARTITIONS = Config().state.partitions


@contextmanager
def broker() -> Iterator[str]:
    """It shares its cores with our producers and readers, but not with what is measured."""
    with use_other_cores(), named_or_fresh_broker() as address:
        yield address


@contextmanager
def stage(run: Run, address: str, **settings: object) -> Iterator["Stage"]:
    with closing(Stage(address, run.folder, settings)) as opened:
        yield opened


class Stage(Site):
    """A group of its own, under the default config."""

    forks = False

    def __init__(self, *arguments: object) -> None:
        super().__init__(*arguments)
        self.create_input(INPUT_PARTITIONS)
        options = {"linger.ms": 5, "queue.buffering.max.messages": 1_000_000, "enable.idempotence": True}
        self.sender = Producer({"bootstrap.servers": self.address, "log_level": 3, **options})

    def close(self) -> None:
        self.sender.close()
        super().close()

    def start(self, client: str, *arguments: str, instance: int = 0, **settings: object) -> Process:
        with use_measured_core(instance):
            return self.command("run", *arguments, kafka__client=client, **settings)

    def feed(self, fleet: Fleet, steps: int, keyed: bool = True) -> None:
        """One point a message, as fast as the broker takes them."""
        produce, topic, heads = self.sender.produce, self.input, [*map(head, range(fleet.series))]
        times, values = fleet.advance(steps)
        messages = (
            (key, message(start, stamp, value))
            for stamp, row in zip(map(iso, times.tolist()), values, strict=True)
            for (key, start), value in zip(heads, row.tolist(), strict=True)
        )
        while part := list(islice(messages, 200_000)):
            for key, value in part:
                produce(topic, value, key if keyed else None)
            self.flush()

    def warm(self, fleet: Fleet, steps: int, daemons: Sequence[Process]) -> None:
        """Writes straight to the points topic. That gives the same models far sooner."""
        goal = scored(daemons) + fleet.series * steps
        names, (times, values) = [*map(encode_source, fleet.sources)], fleet.advance(steps)
        partitions = np.array([hash_of(source.series) % PARTITIONS for source in fleet.sources])
        width = max(1, 16_000 // steps)
        for partition in range(PARTITIONS):
            own = np.flatnonzero(partitions == partition)
            for some in (own[at : at + width].tolist() for at in range(0, own.size, width)):
                batch, zeros = (
                    as_batch([names[each] for each in some], times, values[:, some]),
                    np.zeros(len(some) * steps),
                )
                arrays = batch.index.astype("<i4"), batch.time, batch.value, batch.first, zeros, zeros, zeros
                record = Input(
                    wall_clock(), 0, None, None, Columns(batch.sources, *(a.tobytes() for a in arrays))
                )
                self.sender.produce(f"{self.group}-points", pack(record), partition=partition)
            self.flush()
        await_points(daemons, goal)

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """What is sent meanwhile lies behind an open transaction, and becomes a backlog all at once."""
        options = {"transactional.id": self.input, "transaction.timeout.ms": 900_000, "log_level": 3}
        with closing(Producer({"bootstrap.servers": self.address, **options})) as producer:
            producer.init_transactions()
            producer.begin_transaction()
            for partition in range(INPUT_PARTITIONS):
                producer.produce(self.input, b"", partition=partition)
            producer.flush()
            yield
            producer.abort_transaction()

    def disk(self, suffix: str) -> int:
        """The bytes of one of the group's topics on the broker."""
        with self.admin() as admin:
            brokers = admin.describe_log_dirs([f"{self.group}-{suffix}"])
        topics = (topic for broker in brokers for folder in broker["log_dirs"] for topic in folder["topics"])
        return sum(partition["partition_size"] for topic in topics for partition in topic["partitions"])

    def flush(self) -> None:
        assert self.sender.flush(120) == 0, "the broker does not take the messages"


def head(number: int) -> tuple[bytes, bytes]:
    """A series' key, and the start of its messages."""
    return host(number).encode(), f'{{"series":"{NAME}","labels":{{"host":"{host(number)}"}}'.encode()


def iso(micros: int) -> bytes:
    return to_datetime(micros).isoformat().replace("+00:00", "Z").encode()


def message(start: bytes, stamp: bytes, value: float) -> bytes:
    return b'%b,"timestamp":"%b","value":%.3f}' % (start, stamp, value)


def scored(daemons: Sequence[Process]) -> float:
    return sum(daemon.metric("points_total") for daemon in daemons)


def await_points(daemons: Sequence[Process], goal: float) -> None:
    """Looks seldom, as each look costs the daemon a scrape, and more often towards the end."""
    began, first = time.monotonic(), scored(daemons)
    done, moved_at = first, began
    while done < goal:
        left = (goal - done) * (time.monotonic() - began) / (done - first) if done > first else 0.5
        time.sleep(min(2, max(0.03, left / 3)))
        before, done = done, scored(daemons)
        moved_at = time.monotonic() if done > before else moved_at
        assert time.monotonic() - moved_at < 180, f"stuck at {done:,.0f} of {goal:,.0f}:\n{daemons[0].log}"


def await_shares(daemons: Sequence[Process]) -> list[Process]:
    """Until each scores its share of the partitions."""
    for daemon in daemons:
        daemon.until(lambda daemon=daemon: daemon.metric("partitions") == PARTITIONS // len(daemons))
        daemon.ready()
    return list(daemons)


class Work:
    """What some daemons have done since this was made."""

    def __init__(self, daemons: Sequence[Process]) -> None:
        self._daemons = daemons
        self._before = self._totals()
        self._began = time.monotonic()

    def finish(self, goal: float) -> "Work":
        await_points(self._daemons, goal)
        self.seconds = time.monotonic() - self._began
        self.points, self.cpu = (self._totals() - self._before).T
        self.rate = float(self.points.sum() / self.seconds)
        self.micros = float(self.cpu.sum() / self.points.sum() * 1e6)
        self.least_share = float(self.cpu.min() / self.cpu.sum())
        return self

    def _totals(self) -> np.ndarray:
        names = "points_total", "process_cpu_seconds_total"
        return np.array([[daemon.metric(name) for name in names] for daemon in self._daemons])
