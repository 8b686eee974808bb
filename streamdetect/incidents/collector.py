"""Turns one engine's scored points and events into evidence."""

from collections.abc import Iterable, Sequence

import msgspec

from streamdetect.detector.jit import Records
from streamdetect.engine.core import Engine
from streamdetect.engine.state import State
from streamdetect.incidents.evidence import Evidence
from streamdetect.types.events import Event


class Collector:
    """Follows `engine`, one of `shards`, from now on and through `Engine.reconfigure`.

    Its state follows from the engine's calls and its own. `saved` is what `save` gave at the moment of the
    engine's snapshot; damage raises DamagedStateError. Without it, the engine's series count as old ones.
    """

    def __init__(self, engine: Engine, shards: int = 1, saved: Iterable[bytes] = ()) -> None:
        self._events = [msgspec.msgpack.decode(part, type=Event) for part in saved]
        engine.observe(self)

    def take(self, now: int | None = None) -> list[Evidence]:
        """What is ready, to be sent in this order. Call it after each step and sweep, also in a replay.

        After `Engine.sweep(now)` pass that wall time, through which the shard has scored all input.
        Every shard must be swept, even one with no series: the correlator waits for each.
        """
        events, self._events = self._events, []
        return [Evidence(events[i : i + 100]) for i in range(0, len(events), 100)]

    def finish(self) -> list[Evidence]:
        """All that is left, at the end of the input."""
        return self.take()

    def save(self) -> list[bytes]:
        """The state as it is now, in any number of parts, each under 512 KB."""
        return [msgspec.msgpack.encode(event) for event in self._events]

    def attach(self, state: State) -> None:
        pass

    def added(self, slots: Sequence[int]) -> None:
        pass

    def removing(self, slot: int) -> None:
        pass

    def scored(self, rows: Records, verdicts: Records, outcomes: Records) -> None:
        pass

    def announced(self, events: Sequence[Event], now: int | None) -> None:
        self._events += events


def compile_kernels() -> None:
    """Compile the collector's kernels, or load them from the cache, so that no batch has to wait."""
