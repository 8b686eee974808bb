"""Which series match `metrics.watch`. Each is matched once, and a scrape does a bounded share of that."""

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from fnmatch import translate
from functools import lru_cache

from streamdetect.config.rules import Match
from streamdetect.types.points import Source

_MOST_TRIALS = 200_000  # Of one pattern on one series, in one scrape.


class Watchlist:
    def __init__(self, patterns: Sequence[Match]) -> None:
        self.patterns = patterns
        self._names: list[Callable[[str], object]] = [re.compile(translate(p.name)).match for p in patterns]
        self._for_name = lru_cache(4096)(self._named)
        self._known: Mapping[str, Source] = {}
        self._untried: deque[str] = deque()
        self._matched: dict[str, None] = {}
        self._trials = 0

    def find(self, known: Mapping[str, Source]) -> list[str]:
        """The matching ids, in an order that lasts from scrape to scrape."""
        if known is not self._known:
            self._untried.extend(series for series in known if series not in self._known)
            self._matched = {series: None for series in self._matched if series in known}
            self._known = known
        self._trials = 0
        while self._untried and self._trials < _MOST_TRIALS:
            series = self._untried.popleft()
            if series in known and self._covers(known[series]):
                self._matched[series] = None
        return list(self._matched)

    def _covers(self, source: Source) -> bool:
        patterns, labels = self._for_name(source.name), dict(source.labels)
        self._trials += 1 + len(patterns)
        return any(pattern.covers_labels(labels) for pattern in patterns)

    def _named(self, name: str) -> list[Match]:
        self._trials += len(self.patterns)
        return [pattern for pattern, matches in zip(self.patterns, self._names, strict=True) if matches(name)]
