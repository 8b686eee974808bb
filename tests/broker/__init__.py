"""Real Apache Kafka for the tests and for `make broker`."""

import contextlib
import os

from tests.broker.local import SINGLE_NODE, LocalBroker, NoBrokerError, free_port, wait_until_ready

__all__ = [
    "ADDRESS_VARIABLE",
    "LocalBroker",
    "NoBrokerError",
    "any_broker",
    "free_port",
    "named_or_fresh_broker",
]

ADDRESS_VARIABLE = "TEST_KAFKA_BOOTSTRAP_SERVERS"


def docker_runs():
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextlib.contextmanager
def container(port):
    """Kafka's own image, published on loopback only."""
    from testcontainers.core.container import DockerContainer

    properties = SINGLE_NODE | {
        "controller.quorum.voters": "1@localhost:19093",
        "listeners": "PLAINTEXT://:19092,INTERNAL://:19094,CONTROLLER://:19093",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port},INTERNAL://localhost:19094",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
    }
    kafka = DockerContainer("apache/kafka:4.1.2").with_bind_ports(19092, ("127.0.0.1", port))
    for key, value in properties.items():
        kafka.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))
    with kafka:
        wait_until_ready(f"127.0.0.1:{port}", lambda: None)
        yield f"127.0.0.1:{port}"


@contextlib.contextmanager
def any_broker(port=None):
    """Yield the address of a fresh broker: in Docker where that runs, else on the local Java."""
    port = port or free_port()
    if docker_runs():
        with container(port) as address:
            yield address
    else:
        with LocalBroker(port=port) as broker:
            yield broker.address


def named_or_fresh_broker():
    address = os.environ.get(ADDRESS_VARIABLE)
    return contextlib.nullcontext(address) if address else any_broker()
