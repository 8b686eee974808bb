"""Events or incidents on their way out, and the changelog of the open and the latest ones.

Both change in one transaction.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import msgspec

from streamdetect.daemon.topics import Storage
from streamdetect.kafka.port import Commit, Outgoing
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident

Message = TypeVar("Message", Event, Incident)

_RECENT = 64


class Waiting(NamedTuple, Generic[Message]):
    message: Message
    offset: int  # The checkpoint to save if this is the last message in its transaction.
    unsent: int


class Outbox(Generic[Message]):
    def __init__(self, storage: Storage, changelog: Sequence[Message]) -> None:
        # As they will be once all is published.
        self.open: dict[str, Message] = {each.id: each for each in changelog if each.type != "closed"}
        self.recent: dict[str, Message] = {
            each.id: each for each in sorted(changelog, key=lambda each: each.time) if each.type == "closed"
        }
        self.waiting: deque[Waiting[Message]] = deque()
        self._muted: dict[str, Message] = {}  # Open since before the first start.
        self._storage = storage

    def add(self, messages: Sequence[Message], offset: int, is_past: Callable[[Message], bool]) -> None:
        """Queue the messages of the record before `offset`."""
        for place, message in enumerate(messages, 1):
            if message.id in self._muted and not is_past(message):
                self._announce(message.id, offset, len(messages) - place + 1)
            if message.id in self.open:
                if message.type != "opened":
                    self._put(message, offset, len(messages) - place)
            elif message.type == "opened" and not is_past(message):
                self._put(message, offset, len(messages) - place)
            elif message.type == "closed":
                self._muted.pop(message.id, None)
            elif is_past(message) and not (isinstance(message, Event) and message.kind == "no_data"):
                self._muted[message.id] = message

    def unmute(self, goes_on: Callable[[Message], bool], offset: int) -> None:
        """Announce those from the past that turn out to go on."""
        for message in list(filter(goes_on, self._muted.values())):
            self._announce(message.id, offset, 0)

    def close(self, closings: Sequence[Message], offset: int) -> None:
        """Queue closings that no record has caused."""
        for closing in closings:
            self._muted.pop(closing.id, None)
            if closing.id in self.open:
                self._put(closing, offset, 0)

    def send(self, commit: Commit, most: int) -> list[Waiting[Message]]:
        sent = [self.waiting.popleft() for _ in range(min(most, len(self.waiting)))]
        entries: dict[str, bytes | None] = {}
        for message, _, _ in sent:
            entries[message.id] = encoded = msgspec.json.encode(message)
            key = message.series if isinstance(message, Event) else message.id
            commit.output.append(Outgoing(self._storage.output, key.encode(), encoded))
            self.recent.pop(message.id, None)
            if message.type == "closed":
                self.recent[message.id] = message
        for old in list(self.recent)[:-_RECENT] if sent else ():
            entries[old] = None
            del self.recent[old]
        commit.changes += (self._storage.in_changelog(key.encode(), entry) for key, entry in entries.items())
        return sent

    def _put(self, message: Message, offset: int, unsent: int) -> None:
        if message.type == "closed":
            self.open.pop(message.id, None)
        else:
            self.open[message.id] = message
        self.waiting.append(Waiting(message, offset, unsent))

    def _announce(self, message_id: str, offset: int, unsent: int) -> None:
        self._put(msgspec.structs.replace(self._muted.pop(message_id), type="opened"), offset, unsent)
