"""What finds no room under alertmanager.max_alerts, and the one alert that stands for it."""

from collections.abc import Callable

from streamdetect.outputs.alertmanager.messages import Key, is_silence, key_of
from streamdetect.outputs.alertmanager.wording import Posted, about_storm
from streamdetect.outputs.base import Message
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import StateReader

_CALM = 60.0
_LONG_SILENCE = 3600.0


class Overflow:
    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        self._state_reader, self._skipped = state_reader, metrics.alerts_skipped.labels("over_limit")
        self.waiting: dict[Key, Message] = {}
        # Old silences. They wait for no room, or they would keep the storm's alert from meaning anything.
        self.shelved: set[Key] = set()
        self._since = self._seen = self._eased = 0.0
        self._size = 0

    def __contains__(self, key: Key) -> bool:
        return key in self.waiting or key in self.shelved

    def remove(self, key: Key) -> None:
        self.waiting.pop(key, None)
        self.shelved.discard(key)

    def keep_only(self, is_ours: Callable[[Key], bool]) -> None:
        self.waiting = {key: message for key, message in self.waiting.items() if is_ours(key)}
        self.shelved = set(filter(is_ours, self.shelved))

    def add(self, message: Message, again: bool, now: float) -> None:
        if message.type != "closed" and _is_long_silence(message, now):
            self.shelved.add(key_of(message))
            return
        if now - self._seen > self._lull:
            self._since, self._size = now, 0
        self._seen = now
        if message.type != "closed":
            self.waiting[key_of(message)] = message
        if not again:
            self._size += 1
            self._skipped.inc()
        if not again or message.type == "closed":
            self._eased = now

    def advance(self, now: float) -> list[Message]:
        """Those that may take free room now, silences last. While a storm clears, all are about to close."""
        if self.waiting:
            self._seen = now
        if not self.waiting or now - self._eased <= _CALM:
            return []
        self._eased = now
        for key in [key for key, message in self.waiting.items() if _is_long_silence(message, now)]:
            del self.waiting[key]
            self.shelved.add(key)
        return sorted(self.waiting.values(), key=is_silence)

    def due(self, synced: float, everything: bool, now: float) -> Posted | None:
        if self._size and self._seen >= synced - _CALM and (everything or self._since >= synced):
            # All instances share this alert, so none ends it: it runs out.
            return about_storm(self._size, self._since, now + self._lull, self._state_reader.config)
        return None

    @property
    def _lull(self) -> float:
        return max(self._state_reader.config.alertmanager.hold.total_seconds(), 2 * _CALM)


def _is_long_silence(message: Message, now: float) -> bool:
    return is_silence(message) and now - message.time.timestamp() > _LONG_SILENCE
