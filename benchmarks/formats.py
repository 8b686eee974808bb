"""Decoding time for a point in each format, under `input.format: auto`.

Run from the repository's root: python -m benchmarks.formats
"""

import random
import time

from streamdetect.adapters.formats import Decoder, Message
from streamdetect.domain.config.input import InputConfig
from tests.formats import producers

SERIES, STEPS, POLL, ROUNDS = 1000, 10, 2000, 9
RESOURCE = {f"resource.key{number}": "some value" for number in range(8)}


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def cases(points):
    """Name, payloads and whether they need the mapping. One point a message is each format's worst case."""
    for name in ("own", "influx", "telegraf_json", "prometheus", "vector", "graphite"):
        yield name, [getattr(producers, name)(*point) for point in points], False
    requests = [producers.otlp_gauge(chunk, RESOURCE) for chunk in chunks(points, 100)]
    yield "otlp_proto, 100 a message", [producers.protobuf(request) for request in requests], False
    yield "otlp_json, 100 a message", [producers.dump(request) for request in requests], False
    for name in ("otlp_proto", "otlp_json"):
        yield f"{name}, 1 a message", [getattr(producers, name)(*point) for point in points], False
    for name in ("mapped", "connect", "avro"):
        yield name, [getattr(producers, name)(*point) for point in points], True


def measure(decoder, polls, count):
    start = time.process_time()
    rows = sum(len(decoder.decode(poll).batch) for poll in polls)
    elapsed = time.process_time() - start
    assert rows == count
    return elapsed / count * 1e6


def main():
    rng = random.Random(0)
    points = [
        ({"host": f"web-{host}", "site": "north"}, 1_767_225_600 + 10 * step, round(rng.uniform(0, 100), 3))
        for step in range(STEPS)
        for host in range(SERIES)
    ]
    with producers.MockRegistry() as registry:
        with_mapping = InputConfig(mapping=producers.MAPPING, registry={"url": registry.url})
        runs = {
            name: (
                Decoder(with_mapping if mapped else InputConfig()),
                chunks([*map(Message, payloads)], POLL),
            )
            for name, payloads, mapped in cases(points)
        }
        # Round by round, so that a busy moment does not fall on one format alone.
        rounds = [{name: measure(*run, len(points)) for name, run in runs.items()} for _ in range(ROUNDS)]
    best = {name: min(each[name] for each in rounds) for name in runs}
    print(f"{'format':28}{'µs a point':>12}{'× own JSON':>12}")
    for name, micros in best.items():
        print(f"{name:28}{micros:12.2f}{micros / best['own']:12.1f}")


if __name__ == "__main__":
    main()
