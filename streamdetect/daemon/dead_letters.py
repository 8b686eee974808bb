"""Messages that cannot be scored, with where they came from and why."""

from streamdetect.inputs.formats import Reject
from streamdetect.kafka.port import Outgoing, Partition, Record
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.problems import ProblemLog

_LONGEST_KEY = 1024
_LONGEST_VALUE = 256 << 10


class DeadLetters:
    def __init__(self, topic: str, metrics: Metrics) -> None:
        self.waiting: list[Outgoing] = []
        self._topic, self._metrics, self._problems = topic, metrics, ProblemLog()

    def add(self, message: Record, reject: Reject) -> None:
        where = f"{Partition(message.topic, message.partition)} offset {message.offset}"
        self._metrics.rejected.labels(reject.reason).inc()
        self._problems.report(reject.reason, f"{where}: {reject.detail}")
        facts = {
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
            "size": len(message.value or b""),
            "reason": reject.reason,
            "detail": reject.detail[:1000],
        }
        headers = [(name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        # Cut short, because a message near the size limit would not fit once it has headers.
        key, value = message.key and message.key[:_LONGEST_KEY], (message.value or b"")[:_LONGEST_VALUE]
        self.waiting.append(Outgoing(self._topic, key, value, 0, headers))

    def take(self) -> list[Outgoing]:
        taken, self.waiting = self.waiting, []
        return taken
