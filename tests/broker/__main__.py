"""`make broker`: a throwaway broker on localhost:9092, with the topic `metrics`."""

import contextlib
import signal
import socket
import sys

from kafka import KafkaAdminClient

from tests.broker import NoBrokerError, any_broker

PORT = 9092

try:
    socket.create_server(("127.0.0.1", PORT)).close()
except OSError:
    sys.exit(f"Port {PORT} is in use. If Kafka is already running there, `streamdetect run` will find it.")

signal.signal(signal.SIGTERM, signal.default_int_handler)
print("Starting Kafka; the first time, it has to be downloaded.", file=sys.stderr)
try:
    with contextlib.suppress(KeyboardInterrupt), any_broker(PORT) as address:
        with contextlib.closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
            admin.create_topics({"metrics": {"num_partitions": 4, "replication_factor": 1}})
        print(f"Kafka is on localhost:{PORT}, with the topic `metrics`.", file=sys.stderr)
        print("Ctrl-C stops it and deletes its data.", file=sys.stderr)
        signal.pause()
except NoBrokerError as error:
    sys.exit(f"Cannot start Kafka: Docker is not running, and {error}.")
