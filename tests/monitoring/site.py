"""The daemon on the wall clock, with lists for a broker and incidents to order."""

import json
import random
import threading
import time
from contextlib import ExitStack, closing, contextmanager

from streamdetect.config import Config
from streamdetect.daemon.loop import Daemon
from streamdetect.engine.core import compile_kernels
from streamdetect.kafka.memory import MemoryCluster
from streamdetect.kafka.port import Outgoing, Partition, TopicSpec
from streamdetect.outputs.alertmanager import AlertmanagerOutput
from tests.monitoring.programs import eventually

HOSTILE_NAME = 'a"b\\c\n{{ $x }} <script>`é\0'
HOSTILE_LABELS = {
    **dict.fromkeys(("job", "instance", "series", "severity", "alertname", "key", "le"), "theirs"),
    **{"host.name": "dotted", "host_name": "plain", "__name__": "up", "9 lives": "", "podName": "x" * 3000},
}
CALM, SPIKE = [0] * 600, [100]


class Site:
    def __init__(self, **settings):
        self.config = Config.model_validate(
            {"state": {"partitions": 2}, "rules": [{"no_data": "off"}]} | settings
        )
        self.cluster = MemoryCluster()
        self.cluster.create([TopicSpec("metrics", 1)])
        self._noise, self._clocks, self._lock = random.Random(0), {}, threading.Lock()
        compile_kernels(self.config)

    @contextmanager
    def running(self):
        stop = threading.Event()

        def work():
            while not stop.wait(0.01):
                with self._lock:
                    self.daemon.step()

        with ExitStack() as stack:
            self.daemon = daemon = stack.enter_context(
                closing(Daemon(self.config, self.cluster, lambda: None))
            )
            stack.enter_context(closing(AlertmanagerOutput(daemon.state_reader, daemon.metrics)))
            thread = threading.Thread(target=work)
            thread.start()
            stack.callback(thread.join)
            stack.callback(stop.set)
            eventually(lambda: daemon.status.ready)
            yield self

    def send(self, name, offsets, labels=None, channels=(), age=120):
        """Points a tenth of a second apart, at these distances from the usual value."""
        messages = []
        for offset in offsets:
            self._clocks[name] = self._clocks.get(name, time.time() - age) + 0.1
            values = {channel: self._noise.gauss(50, 1) + offset for channel in channels or ["value"]}
            point = {"series": name, "labels": labels or {}, "timestamp": self._clocks[name]}
            messages.append(json.dumps(point | ({"values": values} if channels else values)).encode())
        self.publish(messages)

    def publish(self, messages):
        with self._lock:
            self.cluster.publish(Outgoing("metrics", None, message, 0) for message in messages)

    def events(self, name):
        with self._lock:
            events = [json.loads(record.value) for record in self.cluster.read(Partition("anomalies", 0), 0)]
        return [event["type"] for event in events if event["name"] == name]

    def metric(self, name, **labels):
        return self.daemon.metrics.registry.get_sample_value(f"streamdetect_{name}", labels)
