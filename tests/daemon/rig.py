"""The worker on lists and a clock of our own, where faults can be placed exactly and hours pass at once."""

import json
from itertools import count

from streamdetect.config import Config
from streamdetect.daemon import (
    assignment,
    clock,
    loop,
    relay,
    repartitioner,
    restore,
    share,
    task,
    upkeep,
    worker,
)
from streamdetect.kafka import memory
from streamdetect.kafka.port import BrokerError, Lease, Outgoing, Partition, TopicSpec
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


class Member(memory.MemoryMember):
    def __init__(self, group, member_id):
        super().__init__(group, None)
        self.id = member_id

    def lease(self):
        return self._cluster.lease(self.id)

    def close(self):
        self._cluster.leave(self.id)


class Group(memory.MemoryCluster):
    """With several members, which rebalance at once."""

    def __init__(self):
        super().__init__()
        self._ids, self._generation = count(), 0

    def join(self, topic, name=""):
        self._shards, self._generation = self.topics([topic])[topic].partitions, self._generation + 1
        self._members[member_id := f"member-{next(self._ids):03}"] = name
        return Member(self, member_id)

    def grow(self, topic, partitions):
        self._specs[topic] = self._specs[topic]._replace(partitions=partitions)
        for number in range(partitions):
            self._logs.setdefault(Partition(topic, number), [])
            self._starts.setdefault(Partition(topic, number), 0)

    def leave(self, member_id):
        self._members.pop(member_id, None)
        self._generation += 1

    def lease(self, member_id):
        place, size = list(self._members).index(member_id), len(self._members)
        return Lease(self._generation, frozenset(range(place, self._shards, size)), member_id)


class Rig:
    def __init__(self, monkeypatch, partitions=1, instances=1, **settings):
        self.clock = Clock()
        for module in (
            memory,
            assignment,
            clock,
            loop,
            relay,
            repartitioner,
            restore,
            share,
            task,
            upkeep,
            worker,
        ):
            monkeypatch.setattr(module, "time", self.clock)
        self.config = Config.model_validate({"state": {"partitions": 2}} | settings)
        self.cluster = Group()
        self.cluster.create([TopicSpec("metrics", partitions)])
        self.daemons = [self.new_daemon() for _ in range(instances)]

    @property
    def daemon(self):
        return self.daemons[0]

    def new_daemon(self):
        return loop.Daemon(self.config, self.cluster, lambda: None)

    def restart(self, number=0):
        """As after kill -9."""
        self.daemons[number].close()
        self.daemons[number] = self.new_daemon()

    def send(self, points, partition=lambda point: 0, key=lambda point: None):
        self.cluster.publish(Outgoing("metrics", key(p), p.json, partition(p)) for p in points)

    def run(self, seconds):
        until = self.clock.now + seconds
        while self.clock.now < until:
            self.clock.sleep(0.05)
            for number, daemon in enumerate(self.daemons):
                try:
                    daemon.step()
                except Crash:
                    self.restart(number)

    def read(self, topic):
        return self.cluster.read(Partition(topic, 0), 0)

    def events(self, kind=None):
        events = [json.loads(record.value) for record in self.read("anomalies")]
        return [event for event in events if kind in (None, event["kind"])]

    def incidents(self):
        return [json.loads(record.value) for record in self.read("anomalies-incidents")]

    def story(self):
        self.run(45)
        return traffic.story(self.events())

    def metric(self, name, **labels):
        values = (
            each.metrics.registry.get_sample_value(f"streamdetect_{name}", labels) for each in self.daemons
        )
        return sum(value or 0 for value in values)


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
