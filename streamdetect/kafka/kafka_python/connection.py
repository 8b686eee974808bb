"""Opens kafka-python's clients, and turns their errors into ours."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.transport import KafkaTCPTransport

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import CLIENT_ID, CONNECT_SECONDS, REQUEST_SECONDS
from streamdetect.kafka.failures import failure
from streamdetect.kafka.kafka_python.probe import ask_for_brokers
from streamdetect.kafka.port import BrokerError, CommittedOffset, OutOfRangeError, Partition
from streamdetect.kafka.security import load_security
from streamdetect.kafka.tokens import Tokens
from streamdetect.types.errors import StreamdetectError

# The client logs every retry as an error. We report each failure once, in our own words.
logging.getLogger("kafka").propagate = False

_RECEIVE_BYTES = 256 << 10
_receive = KafkaTCPTransport._sock_recv


def _receive_in_large_pieces(transport: Any) -> Any:
    """The client asks for 4 KB at a time, and each time waits for the interpreter's lock again."""
    socket = SimpleNamespace(recv=lambda _: transport._sock.recv(_RECEIVE_BYTES))
    return _receive(SimpleNamespace(_sock=socket))


KafkaTCPTransport._sock_recv = _receive_in_large_pieces


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except errors.OffsetOutOfRangeError as error:
        raise OutOfRangeError([Partition(*partition) for partition in error.args[0]]) from None
    except errors.KafkaError as error:
        codes = [e.errno for e in (error, error.__cause__) if isinstance(e, errors.BrokerResponseError)]
        raise failure(doing, error, *codes) from None


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._tokens, self._extensions = tokens, extensions

    def token(self) -> str:
        try:
            return self._tokens.current().value
        except BrokerError as error:
            raise errors.KafkaConnectionError(str(error)) from None  # So that the client tries again.

    def extensions(self) -> dict[str, str]:
        return self._extensions


def security_options(config: KafkaConfig) -> dict[str, Any]:
    security = load_security(config)
    options: dict[str, Any] = {"security_protocol": security.protocol}
    if security.tls:
        options["ssl_context"] = security.tls
    if security.mechanism:
        options["sasl_mechanism"] = security.mechanism
        options["sasl_plain_username"] = config.sasl.username
        options["sasl_plain_password"] = security.password
    if security.tokens:
        security.tokens.current()  # The client would hide the cause of a failure.
        options["sasl_oauth_token_provider"] = _TokenProvider(security.tokens, config.sasl.oauth.extensions)
    return options


def open_client(kind: Any, config: KafkaConfig, **options: Any) -> Any:
    networks = []

    def remember_network(**settings: Any) -> Any:
        networks.append(KafkaNetClient(**settings))
        return networks[-1]

    security = security_options(config)
    shared = {
        "bootstrap_servers": _answering(config.bootstrap_servers.split(","), security),
        "client_id": CLIENT_ID,
        "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
        "request_timeout_ms": REQUEST_SECONDS * 1000,
        "reconnect_backoff_max_ms": 1_000,
        "kafka_client": remember_network,
    }
    try:
        with translated("connect"):
            return kind(**shared | security | options)
    except StreamdetectError:
        for network in networks:  # A client that fails to start leaves its thread and sockets behind.
            network.close()
        raise


def _answering(addresses: list[str], security: dict[str, Any]) -> str:
    """The client picks an address by chance, and spends all its time on one that hangs."""
    if len(addresses) == 1:
        return addresses[0]
    for address, answer in ask_for_brokers(addresses, security):
        if not isinstance(answer, Exception):
            return address
    raise failure("connect", answer)


def offsets_of(committed_offsets: Mapping[Partition, CommittedOffset]) -> dict[Any, Any]:
    # confluent-kafka ends its metadata with a zero byte, and cannot find the end of one without.
    return {
        TopicPartition(*partition): OffsetAndMetadata(committed.offset, committed.token + "\0", -1)
        for partition, committed in committed_offsets.items()
    }
