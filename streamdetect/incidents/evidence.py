"""What a shard sends to the correlator."""

import msgspec

from streamdetect.types.events import Event


class Evidence(msgspec.Struct, frozen=True):
    """Encode and decode it with msgspec.msgpack. Only this package reads its fields."""

    events: list[Event] = []
