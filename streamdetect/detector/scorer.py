"""What the engine asks of a scorer."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from streamdetect.config.detector import DetectorConfig
from streamdetect.detector.jit import Records


class Scorer(Protocol):
    """Keeps a model for each channel of each series."""

    name: str
    warm_up: int  # The age of a channel's first row that gets a verdict.

    def score(self, rows: Records) -> Records:
        """A VERDICT for each ROW, from that row and earlier ones of its series alone. Age 0 starts afresh."""

    def forget(self, channel: int) -> None: ...

    def save(self, channels: Sequence[int]) -> dict[str, bytes]:
        """Arrays of records go through `packing`, so that their layouts may change."""

    def load(
        self, channels: Sequence[int], saved: Mapping[str, bytes], written_under: DetectorConfig
    ) -> None:
        """Take back what `save` gave, as far as it is valid under the present config."""
