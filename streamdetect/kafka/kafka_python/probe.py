"""Single requests to single addresses, with no retry to hide an error."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from queue import SimpleQueue
from typing import Any

from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.metadata import MetadataRequest

TIMEOUT_MS = 4_000


def ask(address: str, options: dict[str, Any], request: Any = None) -> Any:
    """Opens a connection and sends the request, if any."""
    with (
        closing(NetworkSelector()) as network,
        closing(KafkaConnectionManager(network, bootstrap_servers=address, **options)) as manager,
    ):

        async def exchange() -> Any:
            node = manager.cluster.bootstrap_brokers()[0].node_id
            connection = manager.get_connection(node, refresh_metadata_on_err=False)
            await connection
            return None if request is None else await connection.send_request(request)

        return network.run(manager.wait_for, manager.call_soon(exchange), TIMEOUT_MS)


def ask_for_brokers(addresses: Sequence[str], options: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each address with the live brokers that it lists, or with its error; the quickest first."""
    answers: SimpleQueue[tuple[str, Any]] = SimpleQueue()

    def run(address: str) -> None:
        try:
            request = MetadataRequest(topics=[], allow_auto_topic_creation=False)
            answers.put((address, ask(address, options, request).brokers))
        except Exception as error:
            answers.put((address, error))

    for address in addresses:
        threading.Thread(target=run, args=[address], daemon=True).start()
    return (answers.get() for _ in addresses)
