"""Opens kafka-python's clients, and turns their errors into ours."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient

from streamdetect.adapters.kafka.port import BrokerError, OutOfRangeError, Partition
from streamdetect.adapters.kafka.security import client_options
from streamdetect.domain.config.daemon import KafkaConfig
from streamdetect.domain.errors import StreamdetectError

# The client logs every retry as an error. We report each failure once, in our own words.
logging.getLogger("kafka").propagate = False

RIGHTS = "`streamdetect check` lists the missing rights"
_FIXES = {
    errors.TransactionalIdAuthorizationFailedError: f"allow ids that begin with the group id; {RIGHTS}",
    errors.AuthorizationError: RIGHTS,
    errors.SaslAuthenticationFailedError: "check kafka.sasl.username and its password",
    errors.UnsupportedSaslMechanismError: "set kafka.sasl.mechanism to one that the broker offers",
    errors.InvalidSessionTimeoutError: "set kafka.session_timeout to a time that the broker allows",
    errors.InconsistentGroupProtocolError: "another program uses this group; set another kafka.group_id",
    errors.MessageSizeTooLargeError: "raise max.message.bytes of the topic to Kafka's default of 1 MiB",
    errors.CorruptRecordError: "delete the records up to that offset with kafka-delete-records",
    errors.UnsupportedVersionError: "a broker without transactions needs kafka.guarantee=at_least_once",
}


@contextmanager
def translated(doing: str) -> Iterator[None]:
    """Errors that only an operator can fix end the program. All others are worth a retry."""
    try:
        yield
    except errors.OffsetOutOfRangeError as error:
        raise OutOfRangeError([Partition(*partition) for partition in error.args[0]]) from None
    except errors.KafkaError as error:
        for kind, fix in _FIXES.items():
            if isinstance(error, kind) or isinstance(error.__cause__, kind):
                raise StreamdetectError(f"cannot {doing}: {error}; {fix}") from None
        raise BrokerError(f"cannot {doing}: {error}") from None


def open_client(kind: Any, config: KafkaConfig, **options: Any) -> Any:
    networks = []

    def remember_network(**settings: Any) -> Any:
        networks.append(KafkaNetClient(**settings))
        return networks[-1]

    shared = {
        "bootstrap_servers": config.bootstrap_servers.split(","),
        "client_id": "streamdetect",
        "bootstrap_timeout_ms": 3_000,
        "request_timeout_ms": 10_000,
        "reconnect_backoff_max_ms": 1_000,
        "kafka_client": remember_network,
    }
    try:
        with translated("connect"):
            return kind(**shared | client_options(config) | options)
    except StreamdetectError:
        for network in networks:  # A client that fails to start leaves its thread and sockets behind.
            network.close()
        raise
