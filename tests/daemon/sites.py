"""Real daemons, as processes, on a real broker."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors
from prometheus_client.parser import text_string_to_metric_families

from streamdetect.config.daemon import KafkaConfig
from streamdetect.daemon.topics import scan
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.port import TopicSpec, partitions_of
from tests.daemon.forking import Fork
from tests.daemon.traffic import story

ROOT = Path(__file__).parents[2]
# Quick takeovers keep the tests short. Benchmarks use the defaults.
QUICK = {"kafka.session_timeout": "3s", "state.partitions": 3}


def wait_for(condition, seconds=180):
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up after {seconds} s"
        time.sleep(pause := min(1.2 * pause, 0.4))  # Asking takes CPU from what it waits for.
    return result


class Process:
    def __init__(self, command, path, root=ROOT, start=subprocess.Popen):
        self._log, self._output = path.with_suffix(".log"), path.with_suffix(".out")
        environment = {name: value for name, value in os.environ.items() if "STREAMDETECT" not in name}
        with self._log.open("w") as log, self._output.open("w") as output:
            self.process = start(command, cwd=root, env=environment, stdout=output, stderr=log)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def output(self):
        return self._output.read_text()

    @property
    def running(self):
        return self.process.poll() is None

    def until(self, condition):
        def met():
            was_running = self.running
            result = condition()
            assert result or was_running, f"it has exited:\n{self.log}"
            return result

        return wait_for(met)

    def logs(self, text):
        return self.until(lambda: re.search(text, self.log))

    def get(self, path):
        url = self.logs(r"metrics on (http://\S+)/")[1] + path
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(url, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        lines = re.findall(rf"^streamdetect_{name}\b.*\n", self.get("/metrics")[1], re.MULTILINE)
        families = text_string_to_metric_families("".join(lines))
        samples = (s for family in families for s in family.samples)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200)
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def exit_status(self):
        return self.process.wait(180)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.exit_status() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Site:
    """One group with its own topics."""

    forks = True  # Turn it off where a process's own start or memory matters.

    def __init__(self, address, directory, settings=QUICK, client="kafka-python"):
        self.address, self.directory = address, directory
        self.group = f"test-{secrets.token_hex(4)}"
        self.input, self.output = f"{self.group}-in", f"{self.group}-out"
        self.settings = {
            "kafka.bootstrap_servers": address,
            "kafka.client": client,
            "kafka.group_id": self.group,
            "input.topic": self.input,
            "output.topic": self.output,
            "http.port": 0,
            **settings,
        }
        self.cluster = KafkaCluster(KafkaConfig(bootstrap_servers=address, client=client))
        self.processes = []

    def close(self):
        for process in self.processes:
            process.kill()
        self.cluster.close()

    def config(self, **options):
        """For using the adapter directly."""
        usual = {"bootstrap_servers": self.address, "client": self.settings["kafka.client"]}
        return KafkaConfig(**usual | options, group_id=self.group)

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.address)

    def create_input(self, partitions):
        self.cluster.create([TopicSpec(self.input, partitions)])

    def command(self, *arguments, sabotage=(), root=ROOT, **settings):
        program = ["tests.daemon.sabotage", ",".join(sabotage)] if sabotage else ["streamdetect"]
        settings = self.settings | {key.replace("__", "."): value for key, value in settings.items()}
        options = [f"--set={key}={value}" for key, value in settings.items()]
        command = [sys.executable, "-m", *program, *map(str, arguments), *options]
        path = self.directory / f"{self.group}-{len(self.processes)}"
        start = Fork if self.forks and root == ROOT else subprocess.Popen
        self.processes.append(Process(command, path, root, start))
        return self.processes[-1]

    def run(self, **options):
        return self.command("run", **options)

    def producer(self, **options):
        return KafkaProducer(bootstrap_servers=self.address, linger_ms=5, **options)

    def send(self, points, key=lambda point: point.series.encode(), own_time=False, **options):
        with self.producer(**options) as producer:
            sends = [
                producer.send(
                    self.input,
                    point.json,
                    key(point),
                    timestamp_ms=point.timestamp * 1000 if own_time else None,
                )
                for point in points
            ]
            for send in sends:
                send.get(180)

    def ends(self, *topics):
        return self.cluster.ends(partitions_of(self.cluster.topics(topics)))

    def read(self, topic):
        """All committed records."""
        ends = self.ends(topic)
        starts = self.cluster.starts(ends)
        with closing(self.cluster.reader(patience=0.01)) as reader:
            slices = (records for p in ends for records in scan(reader, p, starts[p], ends[p]))
            return [record for records in slices for record in records]

    def count_uncommitted(self, topic):
        """The records that a subscriber with its client's default isolation gets."""
        partition, count = TopicPartition(topic, 0), 0
        with closing(KafkaConsumer(bootstrap_servers=self.address, auto_offset_reset="earliest")) as consumer:
            consumer.assign([partition])
            end = consumer.end_offsets([partition])[partition]
            while consumer.position(partition) < end:
                count += sum(record.offset < end for record in consumer.poll(200).get(partition, ()))
        return count

    def catch_up(self, *inputs):
        """Wait until all that is on the input now has been scored and published."""

        def passed(ends):
            assert any(process.running for process in self.processes), "all daemons have exited"
            try:
                found = admin.list_group_offsets(self.group)[self.group]
            except errors.RetriableError:  # A new broker has no group coordinator yet.
                return False
            committed_offsets = {partition: committed.offset for partition, committed in found.items()}
            return all(
                committed_offsets.get(TopicPartition(*partition), -1) >= end
                for partition, end in ends.items()
            )

        with self.admin() as admin:
            ends = self.ends(*inputs or [self.input])
            wait_for(lambda: passed(ends))
            for stage in ("points", "evidence"):  # The release has no evidence.
                ends = self.ends(f"{self.group}-{stage}")
                wait_for(lambda ends=ends: passed(ends))

    def incidents(self):
        return [json.loads(record.value) for record in self.read(f"{self.output}-incidents")]

    def events(self):
        return [json.loads(record.value) for record in self.read(self.output)]

    def story(self, *inputs):
        self.catch_up(*inputs)
        return story(self.events())
