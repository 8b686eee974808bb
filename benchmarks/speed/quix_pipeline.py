"""The pipeline that people write today: Quix Streams, with river's HalfSpaceTrees for each key.

It runs in a venv of its own, and prints its messages a second once every model is past its first window.
The models stay in memory, which is the quickest way, and loses them in a crash.
"""

import json
import sys
import time
from collections import defaultdict
from importlib.metadata import version

from quixstreams import Application
from river.anomaly import HalfSpaceTrees

address, topic, low, high, untimed, timed = *sys.argv[1:3], *map(int, sys.argv[3:])
models = defaultdict(lambda: HalfSpaceTrees(limits={"value": (low, high)}, seed=1))
count, clock = 0, []


def score(point, key, *_):
    global count
    model, features = models[key], {"value": point["value"]}
    point["score"] = model.score_one(features)
    model.learn_one(features)
    count += 1
    if count in (untimed, untimed + timed):
        clock.append((time.monotonic(), time.process_time()))
        if count > untimed:
            application.stop()
    return point


application = Application(
    address,
    consumer_group=f"{topic}-quix",
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    loglevel="WARNING",
)
points = application.dataframe(application.topic(topic)).apply(score, metadata=True)
points.filter(lambda point: point["score"] > 0.995).to_topic(application.topic(f"{topic}-quix"))
application.run()
wall, cpu = (end - start for start, end in zip(*clock, strict=True))
versions = ", ".join(f"{name} {version(name)}" for name in ("quixstreams", "river", "confluent-kafka"))
print(json.dumps({"rate": timed / wall, "micros": cpu / timed * 1e6, "versions": versions}))
