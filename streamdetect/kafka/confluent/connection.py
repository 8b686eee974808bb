"""Opens librdkafka's clients, and turns their errors and their log into ours."""

import logging
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streamdetect.config.credentials import read_secret
from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import CLIENT_ID, REQUEST_SECONDS
from streamdetect.kafka.failures import Code, failure
from streamdetect.kafka.port import CommittedOffset, Partition
from streamdetect.kafka.security import load_security

_log = logging.getLogger(__name__)


class _QuietLog:
    """librdkafka logs every retry as an error. We report each failure once, in our own words."""

    def log(self, level: int, text: str, *arguments: object) -> None:
        _log.log(logging.ERROR if level >= logging.CRITICAL else logging.DEBUG, text, *arguments)


@contextmanager
def translated(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as raised:
        error = raised.args[0]
        raise failure(doing, error.str(), code_of(error)) from None


def code_of(error: KafkaError) -> int:
    return Code.UNSUPPORTED_VERSION if error.code() == KafkaError._UNSUPPORTED_FEATURE else error.code()


def open_client(kind: Any, config: KafkaConfig, options: Mapping[str, Any]) -> Any:
    shared = {
        "bootstrap.servers": config.bootstrap_servers,
        "client.id": CLIENT_ID,
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        "socket.connection.setup.timeout.ms": REQUEST_SECONDS * 1000,
        "socket.nagle.disable": True,
        "reconnect.backoff.max.ms": 1_000,
        "retry.backoff.ms": 10,
        "logger": _QuietLog(),
    }
    with translated("connect"):
        return kind({**shared, **_security_options(config), **options})


def offsets_of(committed_offsets: Mapping[Partition, CommittedOffset]) -> list[TopicPartition]:
    return [TopicPartition(*partition, *committed) for partition, committed in committed_offsets.items()]


def _security_options(config: KafkaConfig) -> dict[str, Any]:
    security, tls = load_security(config), config.tls
    system = ssl.get_default_verify_paths()  # librdkafka's own OpenSSL may look elsewhere.
    options = {
        "security.protocol": security.protocol,
        "sasl.mechanism": security.mechanism,
        "sasl.username": config.sasl.username,
        "sasl.password": security.password,
        "ssl.ca.location": tls.ca_file or system.cafile or system.capath,
        "ssl.certificate.location": tls.cert_file,
        "ssl.key.location": tls.key_file or tls.cert_file,
        "ssl.key.password": read_secret(tls.key_password, tls.key_password_file, "kafka.tls.key_password"),
        "ssl.endpoint.identification.algorithm": "https" if tls.verify_hostname else "none",
    }
    given: dict[str, Any] = {name: str(value) for name, value in options.items() if value}
    if tokens := security.tokens:
        tokens.current()  # The client would hide the cause of a failure.
        given["oauth_cb"] = lambda _: (*tokens.current(), CLIENT_ID, config.sasl.oauth.extensions)
    return given
