"""Throughput and latency of `run` on a real broker, with one keyed point a message.

python -m benchmarks.daemon_speed [--messages N] [--rate N]
"""

import argparse
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from streamdetect.adapters.kafka.cluster import KafkaCluster
from streamdetect.adapters.kafka.port import Outgoing
from streamdetect.daemon.tail import Follower
from streamdetect.domain.config.daemon import KafkaConfig
from streamdetect.domain.times import to_micros
from tests.broker import named_or_fresh_broker
from tests.daemon.feed import Feed
from tests.daemon.sites import Site, wait_for

HOSTS = range(1_000)
SPIKES = 300


def publish(site, points):
    site.cluster.publish(
        Outgoing(site.input, point["labels"]["host"].encode(), msgspec.json.encode(point), number % 4)
        for number, point in enumerate(points)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=2_000_000, help="size of the backlog")
    parser.add_argument("--rate", type=int, default=10_000, help="messages a second while latency is timed")
    arguments = parser.parse_args()
    with (
        named_or_fresh_broker() as address,
        tempfile.TemporaryDirectory() as directory,
        closing(Site(address, Path(directory), settings={})) as site,
    ):
        site.create_input(4)
        feed, steps = Feed(site), arguments.messages // len(HOSTS)
        for _ in range(steps):
            publish(site, feed.points(HOSTS))
        daemon = site.run().ready()
        began, cpu = time.monotonic(), daemon.metric("process_cpu_seconds_total")
        while daemon.metric("points_total") < steps * len(HOSTS):
            time.sleep(0.5)
        seconds, cpu = time.monotonic() - began, daemon.metric("process_cpu_seconds_total") - cpu
        count = steps * len(HOSTS)
        print(f"backlog: {count / seconds:,.0f} messages/s; {count / cpu:,.0f} per second of CPU", flush=True)
        time_events(site, feed, arguments.rate)


def time_events(site, feed, rate):
    sent, delays, done = {}, [], threading.Event()

    def listen():
        with closing(KafkaCluster(KafkaConfig(bootstrap_servers=site.address))) as cluster:
            follower = Follower(cluster, site.output, from_start=True)
            while not done.is_set():
                for event in follower.poll(0.2):
                    if at := sent.pop((event.labels["host"], to_micros(event.time) // 10**6), None):
                        delays.append(time.monotonic() - at)
            follower.close()

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    began = time.monotonic()
    for step in range(SPIKES):
        points = feed.points(HOSTS)
        spike = points[-1 - step]
        spike["value"] = 1_000
        time.sleep(max(0, began + step * len(HOSTS) / rate - time.monotonic()))
        sent[spike["labels"]["host"], spike["timestamp"]] = time.monotonic()
        publish(site, points)
    achieved = SPIKES * len(HOSTS) / (time.monotonic() - began)
    wait_for(lambda: not sent, 60)
    done.set()
    listener.join()
    p50, p99 = np.percentile(delays, [50, 99]) * 1000
    print(f"live at {achieved:,.0f} messages/s: send to committed event p50 {p50:.0f} ms, p99 {p99:.0f} ms")


if __name__ == "__main__":
    main()
