"""Kafka's error codes, which all clients share, and what an operator can do about them."""

from enum import IntEnum
from typing import NamedTuple

from streamdetect.kafka.port import BrokerError, Outgoing
from streamdetect.types.errors import StreamdetectError

RIGHTS = "`streamdetect check` lists the missing rights"


class Code(IntEnum):
    CORRUPT_RECORD = 2
    UNKNOWN_TOPIC = 3
    NO_LEADER = 5
    TIMED_OUT = 7
    TOO_LARGE = 10
    INVALID_TOPIC = 17
    OTHER_GROUP_PROTOCOL = 23
    INVALID_SESSION_TIMEOUT = 26
    TOPIC_DENIED = 29
    GROUP_DENIED = 30
    CLUSTER_DENIED = 31
    UNSUPPORTED_MECHANISM = 33
    UNSUPPORTED_VERSION = 35
    TOPIC_EXISTS = 36
    INVALID_REPLICAS = 38
    INVALID_CONFIG = 40
    NOT_CONTROLLER = 41
    INVALID_REQUEST = 42
    POLICY_VIOLATION = 44
    INVALID_TRANSACTION_TIMEOUT = 50
    TRANSACTIONS_DENIED = 53
    LOGIN_FAILED = 58
    UNKNOWN_GROUP = 69
    THROTTLED = 89


class Refusal(NamedTuple):
    code: int
    cause: str

    @property
    def can_pass(self) -> bool:
        return self.code in (Code.NO_LEADER, Code.TIMED_OUT, Code.NOT_CONTROLLER, Code.THROTTLED)

    @property
    def forbids(self) -> bool:
        """Whether rights, a policy or the kind of broker stand in the way."""
        rights = (Code.TOPIC_DENIED, Code.CLUSTER_DENIED)
        rules = (Code.POLICY_VIOLATION, Code.INVALID_CONFIG, Code.INVALID_REQUEST, Code.UNSUPPORTED_VERSION)
        return self.code in rights + rules


_SHORTER_OR_LONGER = "set kafka.session_timeout to a time that the broker allows"
_FIXES: dict[int, str] = {
    Code.TRANSACTIONS_DENIED: f"allow ids that begin with the group id; {RIGHTS}",
    Code.TOPIC_DENIED: RIGHTS,
    Code.GROUP_DENIED: RIGHTS,
    Code.CLUSTER_DENIED: RIGHTS,
    Code.LOGIN_FAILED: "check the login under kafka.sasl",
    Code.UNSUPPORTED_MECHANISM: "set kafka.sasl.mechanism to one that the broker offers",
    Code.INVALID_SESSION_TIMEOUT: _SHORTER_OR_LONGER,
    Code.INVALID_TRANSACTION_TIMEOUT: _SHORTER_OR_LONGER,
    Code.OTHER_GROUP_PROTOCOL: "another program uses this group; set another kafka.group_id",
    Code.TOO_LARGE: "raise max.message.bytes of that topic to Kafka's default of 1048588",
    Code.CORRUPT_RECORD: "delete the records up to that offset with kafka-delete-records",
    Code.UNSUPPORTED_VERSION: "a broker without transactions needs kafka.guarantee=at_least_once",
}

START_TRANSACTIONS = (
    "start transactions (a lone broker needs transaction.state.log.replication.factor=1 and "
    "transaction.state.log.min.isr=1; one without transactions, kafka.guarantee=at_least_once)"
)


def over_any_limit(record: Outgoing) -> StreamdetectError:
    """The client refused it, so no setting of the broker would help."""
    size = len(record.key or b"") + len(record.value or b"")
    return StreamdetectError(
        f"cannot publish to {record.topic}: a record has {size:,} bytes, and none over 1 MiB is sent; "
        "shorten the series' names and labels, or give it fewer channels"
    )


def failure(doing: str, cause: object, *codes: int) -> StreamdetectError:
    """Errors that only an operator can fix end the program. All others are worth a retry."""
    for code in codes:
        if code in _FIXES:
            return StreamdetectError(f"cannot {doing}: {cause}; {_FIXES[code]}")
    return BrokerError(f"cannot {doing}: {cause}")
