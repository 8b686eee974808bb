"""Questions that change nothing on a broker: why a connection fails, and what this user may do.

kafka-python asks them whichever client is set, because librdkafka cannot send a single request.
"""

import re
from collections.abc import Collection
from contextlib import closing
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, errors
from kafka.protocol.consumer import HeartbeatRequest
from kafka.protocol.producer import EndTxnRequest
from kafka.protocol.sasl import SaslHandshakeRequest

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.kafka_python.connection import open_client, security_options, translated
from streamdetect.kafka.kafka_python.probe import TIMEOUT_MS, ask, ask_for_brokers
from streamdetect.kafka.kafka_python.producer import Producer
from streamdetect.kafka.member import new_transactional_id
from streamdetect.types.errors import StreamdetectError

_LOCATION = re.compile(r"\.? ?\(_ssl\.c:\d+\)")


class Access(NamedTuple):
    partitions: int | None  # None if the topic does not exist, or is hidden from this user.
    allowed: frozenset[str] | None  # Such as READ and WRITE; None if the broker does not say.


class Survey(NamedTuple):
    answering: list[str]  # The addresses of the brokers that work.
    silent: dict[int, str]  # Those of the others that the cluster counts on, by broker id.
    failures: list[str]  # Their causes and fixes; or why no broker can be reached.
    unused: list[str]  # The same for bootstrap addresses, where another one works.


def survey(config: KafkaConfig) -> Survey:
    """Tries every address. The clients would report any failure as a timeout."""
    try:
        options = security_options(config)
    except StreamdetectError as error:
        return Survey([], {}, [str(error)], [])
    addresses = list(dict.fromkeys(config.bootstrap_servers.split(",")))
    answers = dict(ask_for_brokers(addresses, options))
    causes = [_explain(each, options, answers[each]) for each in addresses if _failed(answers[each])]
    listed = next((answer for answer in answers.values() if not _failed(answer)), None)
    if listed is None:
        return Survey([], {}, causes, [])
    brokers = {_address(each.host, each.port): each.node_id for each in listed}
    answers.update(ask_for_brokers([each for each in brokers if each not in answers], options))
    silent = {number: address for address, number in brokers.items() if _failed(answers[address])}
    failures = [
        f"the cluster sends its clients on to broker {number}, but "
        + _explain(address, options, answers[address], "the broker's advertised.listeners")
        for number, address in silent.items()
    ]
    return Survey([each for each in brokers if not _failed(answers[each])], silent, failures, causes)


def diagnose(config: KafkaConfig) -> str | None:
    """The cause and fix of a failure to connect; None if all works."""
    return next(iter(survey(config).failures), None)


def broker_can_fence(config: KafkaConfig) -> bool:
    with closing(Producer(config, TIMEOUT_MS / 1000, None)) as producer:
        return producer.can_fence()


class Inspector:
    def __init__(self, config: KafkaConfig, broker: str) -> None:
        self._config, self._broker = config, broker
        self._admin = open_client(KafkaAdminClient, config)

    def close(self) -> None:
        self._admin.close()

    def stopped_brokers(self) -> dict[int, str]:
        """Those that the cluster knows and does without. Only Kafka 4 tells."""
        with translated("list the brokers"):
            brokers = self._admin.describe_cluster()["brokers"]
        return {b["broker_id"]: _address(b["host"], b["port"]) for b in brokers if b.get("is_fenced")}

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
            return errors.for_code(ask(self._broker, security_options(self._config), request).error_code)


def _failed(answer: object) -> bool:
    return isinstance(answer, Exception)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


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
        ask(address, anonymous)
    except errors.KafkaError:
        if "ssl_context" in options:
            return (
                f"{address} hung up after showing its certificate, so it probably wants one that it trusts "
                "in return; check kafka.tls.cert_file and kafka.tls.key_file"
            )
        return f"{address} hung up at once; if it expects TLS set kafka.tls.enabled=true, else check {origin}"
    mechanism = options.get("sasl_mechanism")
    if not mechanism:
        return f"{address} wants a login; set kafka.sasl.mechanism and the login that goes with it"
    try:
        answer = errors.for_code(
            ask(address, anonymous, SaslHandshakeRequest(mechanism=mechanism)).error_code
        )
    except errors.KafkaError:
        answer = errors.UnsupportedSaslMechanismError
    if answer is errors.IllegalSaslStateError:
        return f"{address} takes no login; use the broker's SASL port, or leave kafka.sasl out"
    if answer is not errors.NoError:
        return f"{address} does not offer {mechanism}; set another kafka.sasl.mechanism"
    if mechanism == "OAUTHBEARER":
        return (
            f"{address} refused the token; check kafka.sasl.oauth.scope, .audience and .extensions, "
            "or on MSK the region and the right kafka-cluster:Connect"
        )
    return f"{address} refused the {mechanism} login; check kafka.sasl.username and its password"
