"""The worker on lists and a clock of our own, where faults can be placed exactly and hours pass at once."""

import json

from streamdetect.config import Config
from streamdetect.daemon import intake, loop, restore, shard, worker
from streamdetect.kafka import memory
from streamdetect.kafka.port import BrokerError, Outgoing, Partition, TopicSpec
from tests.daemon import traffic


class Clock:
    def __init__(self):
        self.now = float(traffic.START)

    def monotonic(self):
        return self.now

    def time_ns(self):
        return int(self.now * 1e9)

    def sleep(self, seconds):
        self.now += seconds


class Crash(Exception):
    pass


class Rig:
    def __init__(self, monkeypatch, lanes=1, **settings):
        self.clock = Clock()
        for module in (memory, intake, loop, restore, shard, worker):
            monkeypatch.setattr(module, "time", self.clock)
        self.config = Config.model_validate({"state": {"partitions": 2}} | settings)
        self.cluster = memory.MemoryCluster()
        self.cluster.create([TopicSpec("metrics", lanes)])
        self.restart()

    def restart(self):
        """As after kill -9."""
        self.daemon = loop.Daemon(self.config, self.cluster, lambda: None)

    def send(self, points, lane=lambda point: 0, key=lambda point: None):
        self.cluster.publish(Outgoing("metrics", key(point), point.json, lane(point)) for point in points)

    def run(self, seconds):
        until = self.clock.now + seconds
        while self.clock.now < until:
            self.clock.sleep(0.05)
            try:
                self.daemon.step()
            except Crash:
                self.restart()

    def read(self, topic):
        return self.cluster.read(Partition(topic, 0), 0)

    def events(self, kind=None):
        events = [json.loads(record.value) for record in self.read("anomalies")]
        return [event for event in events if kind in (None, event["kind"])]

    def story(self):
        self.run(45)
        return traffic.story(self.events())

    def metric(self, name, **labels):
        return self.daemon.metrics.registry.get_sample_value(f"streamdetect_{name}", labels) or 0


def fail_commits(monkeypatch, faults):
    """Give commits these fates in turn, after which all succeed."""
    commit, faults = memory.MemoryMember.commit, iter(faults)

    def faulty(member, writes, lease):
        fault = next(faults, "none")
        if fault in ("none", "answer lost", "crash after"):
            commit(member, writes, lease)
        if fault != "none":
            raise Crash if fault.startswith("crash") else BrokerError(fault)

    monkeypatch.setattr(memory.MemoryMember, "commit", faulty)


FATES = ("none", "refused", "answer lost", "crash before", "crash after")
