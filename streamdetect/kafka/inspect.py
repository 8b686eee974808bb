"""Questions that change nothing on a broker: why a connection fails, and what this user may do.

kafka-python asks them whichever client is set, because librdkafka cannot send a single request.
"""

import re
from collections.abc import Collection
from contextlib import closing
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.protocol.consumer import HeartbeatRequest
from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.producer import EndTxnRequest
from kafka.protocol.sasl import SaslHandshakeRequest

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.kafka_python.connection import open_client, security_options, translated
from streamdetect.kafka.kafka_python.producer import Producer
from streamdetect.kafka.member import new_transactional_id
from streamdetect.types.errors import UsageError

_TIMEOUT_MS = 4_000
_LOCATION = re.compile(r"\.? ?\(_ssl\.c:\d+\)")


class Access(NamedTuple):
    partitions: int | None  # None if the topic does not exist, or is hidden from this user.
    allowed: frozenset[str] | None  # Such as READ and WRITE; None if the broker does not say.


def diagnose(config: KafkaConfig) -> str | None:
    """The cause and fix of a failure to connect, which the clients report as a timeout; None if all works."""
    try:
        options = security_options(config)
    except UsageError as error:
        return str(error)
    causes = []
    for address in config.bootstrap_servers.split(","):
        try:
            brokers = _ask(address, options, _brokers_request()).brokers
        except errors.KafkaError as error:
            causes.append(_explain(address, options, error))
        else:
            return _check_advertised(brokers, options)
    return causes[0]


def broker_can_fence(config: KafkaConfig) -> bool:
    with closing(Producer(config, _TIMEOUT_MS / 1000, None)) as producer:
        return producer.can_fence()


class Inspector:
    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._admin = open_client(KafkaAdminClient, config)

    def close(self) -> None:
        self._admin.close()

    def brokers(self) -> list[str]:
        with translated("list the brokers"):
            return [
                _address(each["host"], each["port"]) for each in self._admin.describe_cluster()["brokers"]
            ]

    def topic_names(self) -> list[str]:
        with translated("list the topics"):
            return list(self._admin.list_topics())

    def access(self, names: Collection[str]) -> dict[str, Access]:
        with translated("look up topics"):
            topics = self._admin.describe_topics(list(names))
        found = {}
        for topic in topics:
            hidden = topic["error_code"] == errors.TopicAuthorizationFailedError.errno
            allowed = topic.get("authorized_operations")
            found[topic["name"]] = Access(
                len(topic["partitions"]) or None, frozenset(allowed or ()) if allowed or hidden else None
            )
        return found

    def may_create(self, name: str) -> bool:
        wanted = {name: {"num_partitions": 1, "replication_factor": min(3, len(self.brokers()))}}
        with translated("ask about creating topics"):
            [answer] = self._admin.create_topics(wanted, validate_only=True, raise_errors=False)["topics"]
        return errors.for_code(answer["error_code"]) in (errors.NoError, errors.TopicAlreadyExistsError)

    # A broker checks the right before it finds that the member or the producer is unknown. Looking up
    # the coordinator first, as the clients do, would make a new cluster create its internal topics.

    def may_join_group(self) -> bool:
        request = HeartbeatRequest(group_id=self._config.group_id, generation_id=-1, member_id="check")
        return self._answer(request) is not errors.GroupAuthorizationFailedError

    def may_use_transactions(self) -> bool:
        unused = new_transactional_id(self._config)
        request = EndTxnRequest(transactional_id=unused, producer_id=-1, producer_epoch=-1, committed=False)
        return self._answer(request) is not errors.TransactionalIdAuthorizationFailedError

    def _answer(self, request: Any) -> Any:
        with translated("ask about rights"):
            return errors.for_code(
                _ask(self.brokers()[0], security_options(self._config), request).error_code
            )


def _ask(address: str, options: dict[str, Any], request: Any = None) -> Any:
    """Opens a connection and sends the request, if any, with no retry to hide the error."""
    with (
        closing(NetworkSelector()) as network,
        closing(KafkaConnectionManager(network, bootstrap_servers=address, **options)) as manager,
    ):

        async def exchange() -> Any:
            node = manager.cluster.bootstrap_brokers()[0].node_id
            connection = manager.get_connection(node, refresh_metadata_on_err=False)
            await connection
            return None if request is None else await connection.send_request(request)

        return network.run(manager.wait_for, manager.call_soon(exchange), _TIMEOUT_MS)


def _brokers_request() -> Any:
    return MetadataRequest(topics=[], allow_auto_topic_creation=False)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _check_advertised(brokers: list[Any], options: dict[str, Any]) -> str | None:
    for broker in brokers:
        address = _address(broker.host, broker.port)
        try:
            _ask(address, options, _brokers_request())
        except errors.KafkaError as error:
            cause = _explain(address, options, error, "the broker's advertised.listeners")
            return f"the cluster sends its clients on to broker {broker.node_id}, but {cause}"
    return None


def _explain(
    address: str, options: dict[str, Any], error: Exception, origin: str = "kafka.bootstrap_servers"
) -> str:
    text = _LOCATION.sub("", str(error))
    if "DNS" in text:
        return f"the host name of {address} is unknown; check {origin}"
    if isinstance(error, errors.KafkaTimeoutError) or re.search(
        r"timed out|ECONNREFUSED|UNREACH|unable to con", text
    ):
        return f"no broker answers at {address}; check that it is up, and {origin}"
    if isinstance(error, errors.IncompatibleBrokerVersion):
        return f"{address} is a controller or too old a broker; check {origin}"
    if problem := text.partition("certificate verify failed: ")[2]:
        fix = "set kafka.tls.ca_file to the authority that signed it"
        if "mismatch" in problem:
            fix = f"use a name that it lists in {origin}"
        elif "expired" in problem or "not yet valid" in problem:
            fix = "renew it, or correct this machine's clock"
        return f"the certificate of {address} is not trusted ({problem}); {fix}"
    if "Handshake failed" in text and "ALERT" not in text:
        return f"{address} does not speak TLS; use the broker's TLS port, or set kafka.tls.enabled=false"
    return _explain_hangup(address, options, origin)


def _explain_hangup(address: str, options: dict[str, Any], origin: str) -> str:
    """The client drops a broker's last words if the hang-up comes with them. So retrace the steps."""
    anonymous = options | {"security_protocol": options["security_protocol"].removeprefix("SASL_")}
    try:
        _ask(address, anonymous)
    except errors.KafkaError:
        if "ssl_context" in options:
            return (
                f"{address} hung up after showing its certificate, so it probably wants one that it trusts "
                "in return; check kafka.tls.cert_file and kafka.tls.key_file"
            )
        return f"{address} hung up at once; if it expects TLS set kafka.tls.enabled=true, else check {origin}"
    mechanism = options.get("sasl_mechanism")
    if not mechanism:
        return f"{address} wants a login; set kafka.sasl.mechanism, kafka.sasl.username and its password"
    try:
        answer = errors.for_code(
            _ask(address, anonymous, SaslHandshakeRequest(mechanism=mechanism)).error_code
        )
    except errors.KafkaError:
        answer = errors.UnsupportedSaslMechanismError
    if answer is errors.IllegalSaslStateError:
        return f"{address} takes no login; use the broker's SASL port, or leave kafka.sasl out"
    if answer is not errors.NoError:
        return f"{address} does not offer {mechanism}; set another kafka.sasl.mechanism"
    return f"{address} refused the {mechanism} login; check kafka.sasl.username and its password"
