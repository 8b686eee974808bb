"""Kafka's jars from Maven Central, run on the local Java."""

import base64
import contextlib
import fcntl
import hashlib
import logging
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from kafka import KafkaProducer
from kafka.errors import KafkaError

POM = Path(__file__).with_name("pom.xml")
PLUGINS = Path(__file__).with_name("Plugins.java")
CACHE = Path(__file__).parents[2] / ".cache"

SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
}


class NoBrokerError(Exception):
    """This machine lacks what it takes to start a broker."""


def free_port():
    """From below the range that the system hands out, or a connection could take it before its server."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def fetch_jars():
    if not shutil.which("java"):
        raise NoBrokerError("Java 17 or later is not installed")
    jars = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    CACHE.mkdir(exist_ok=True)
    with (CACHE / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            if not shutil.which("mvn"):
                raise NoBrokerError("Maven, which fetches Kafka's jars, is not installed")
            partial = jars.with_suffix(".partial")
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            options = ["-B", "-q", "-f", POM, "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            maven = subprocess.run(["mvn", *options, goal], capture_output=True, text=True)
            if maven.returncode:
                raise NoBrokerError(f"Maven could not fetch Kafka's jars:\n{maven.stdout[-2000:]}")
            partial.rename(jars)
    return jars


def wait_until_ready(address, check_alive, seconds=180):
    """Ready means that a transaction can begin, which comes well after the port opens."""
    deadline = time.monotonic() + seconds
    client_log = logging.getLogger("kafka")
    level = client_log.level
    client_log.setLevel(logging.CRITICAL)
    try:
        while time.monotonic() < deadline:
            check_alive()
            try:
                host, _, port = address.rpartition(":")
                socket.create_connection((host, int(port)), timeout=1).close()
                producer = KafkaProducer(
                    bootstrap_servers=address, transactional_id="ready", max_block_ms=5000
                )
                try:
                    return producer.init_transactions()
                finally:
                    producer.close(timeout=0)
            except (OSError, KafkaError):
                time.sleep(0.2)
    finally:
        client_log.setLevel(level)
    raise TimeoutError(f"the broker at {address} was not ready within {seconds} s")


class LocalBroker:
    """One broker on loopback, as a context manager. It keeps its data and ports across stop() and start().

    `listeners` maps further listener names to security protocols, and `addresses` says where each one is.
    `address` is a PLAINTEXT listener, whose user is ANONYMOUS. `format_options` go to Kafka's storage tool.
    Properties may name the classes of Plugins.java. With `joining`, it joins that broker's cluster.
    """

    def __init__(self, properties=None, listeners=None, format_options=(), port=None, joining=None):
        protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.addresses = {name: f"127.0.0.1:{free_port()}" for name in protocols}
        self.address = self.addresses["PLAINTEXT"] = f"127.0.0.1:{port or free_port()}"
        urls = {name: f"{name}://{address}" for name, address in self.addresses.items()}
        self._properties = SINGLE_NODE | {
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "listeners": ",".join(urls.values()),
            "advertised.listeners": ",".join(url for name, url in urls.items() if name != "CONTROLLER"),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in protocols.items()),
            "log.dirs": "data",
            **(properties or {}),
        }
        self._cluster = (
            joining._cluster if joining else base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        )
        if joining:
            self._properties |= {
                "process.roles": "broker",
                "controller.quorum.voters": joining._properties["controller.quorum.voters"],
                "listeners": self._properties["advertised.listeners"],
            }
        self._format_options = format_options
        self._process = None

    def __enter__(self):
        # The quick compiler alone halves the start-up time on a small machine.
        tuning = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        jars, written = f"{fetch_jars()}/*", list(map(str, self._properties.values()))
        self._java = ["java", *tuning, "-cp", f"{jars}:."]
        if files := [value for value in written if value.startswith("file:")]:
            self._java.append(f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={','.join(files)}")
        self.directory = Path(tempfile.mkdtemp(prefix="kafka-"))
        try:
            lines = (f"{key}={value}\n" for key, value in self._properties.items())
            (self.directory / "server.properties").write_text("".join(lines))
            compiler = ["com.sun.tools.javac.Main", "-proc:none", "-d", "."]
            if (
                any(value.startswith("Plugins$") for value in written)
                and self._spawn(*compiler, PLUGINS).wait()
            ):
                raise RuntimeError(f"the plugins do not compile:\n{self.log()[-4000:]}")
            options = [f"--cluster-id={self._cluster}", "--config=server.properties", *self._format_options]
            if self._spawn("kafka.tools.StorageTool", "format", *options).wait():
                raise RuntimeError(f"Kafka's storage tool failed:\n{self.log()[-4000:]}")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop(kill=True)
        shutil.rmtree(self.directory)

    def start(self):
        self._process = self._spawn("kafka.Kafka", "server.properties")
        wait_until_ready(self.address, self._check_alive)

    def stop(self, kill=False):
        if self._process:
            self._process.kill() if kill else self._process.terminate()
            self._process.wait()

    def log(self):
        return (self.directory / "broker.log").read_text(errors="replace")

    def _spawn(self, *arguments):
        with (self.directory / "broker.log").open("a") as log:
            return subprocess.Popen([*self._java, *arguments], cwd=self.directory, stdout=log, stderr=log)

    def _check_alive(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"the broker has exited:\n{self.log()[-4000:]}")
