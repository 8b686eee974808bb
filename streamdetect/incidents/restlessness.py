"""How high a score usually gets: a peak that only a few of the last blocks of time exceeded."""

from collections import defaultdict
from heapq import nlargest
from typing import TypeAlias

import msgspec

from streamdetect.types.times import HOUR

Key: TypeAlias = tuple[str, int, str, str]  # Name, side, label key and value; side 0 stands for all names.

BLOCK = 6 * HOUR
_BLOCKS = 28  # A week, in which a few incidents do not become usual.
_YOUNG_BLOCKS = 8  # Until they have their full length, blocks are joined in pairs at so many.
_RARE = 7  # The usual peak is exceeded in one of so many blocks. What comes every weekday is then usual.
_COMMON = 2  # The same for a sum over all names, whose high peaks are mostly true incidents.
_TAIL = 0.05  # A peak is taken to grow with this power of its block's length.
_MOST_KEYS = 2048  # In a block. The calmest are dropped.


class Restlessness(msgspec.Struct, dict=True):
    blocks: list[dict[Key, float]] = []  # The last is not complete.
    length: int = BLOCK >> 10
    end: int = 0

    def __post_init__(self) -> None:
        complete = self.blocks[:-1]
        peaks: dict[Key, list[float]] = defaultdict(list)
        for block in complete:
            for key, peak in block.items():
                peaks[key].append(peak)
        self.usual: dict[Key, float] = {}
        for key, own in peaks.items():
            above = max(len(complete) // (_RARE if key[1] else _COMMON), len(complete) > 1)
            if len(own) > above:
                self.usual[key] = sorted(own)[-1 - above] * (BLOCK / self.length) ** _TAIL

    def advance(self, now: int) -> None:
        """Time in which nothing was reported makes no blocks."""
        if self.blocks and now < self.end:
            return
        if self.length < BLOCK and len(self.blocks) == _YOUNG_BLOCKS:
            self.blocks = [*map(_joined, self.blocks[::2], self.blocks[1::2])]
            self.length = BLOCK >> ((BLOCK // self.length).bit_length() - 2)
        self._trim()
        self.blocks, self.end = [*self.blocks[-_BLOCKS:], {}], now + self.length
        self.__post_init__()

    def note(self, key: Key, score: float) -> None:
        block = self.blocks[-1]
        if score > block.get(key, 0.0):
            block[key] = score
            if len(block) > 2 * _MOST_KEYS:
                self._trim()

    def _trim(self) -> None:
        for place, block in enumerate(self.blocks):
            if len(block) > _MOST_KEYS:
                self.blocks[place] = dict(nlargest(_MOST_KEYS, block.items(), key=lambda item: item[::-1]))


def _joined(one: dict[Key, float], other: dict[Key, float]) -> dict[Key, float]:
    return one | {key: max(peak, one.get(key, 0.0)) for key, peak in other.items()}
