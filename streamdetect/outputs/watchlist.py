"""Which series match `metrics.watch`. Each is matched once, and a scrape does a bounded share of that."""

from collections import deque
from collections.abc import Mapping, Sequence
from itertools import count

from streamdetect.config.rules import Match
from streamdetect.engine.matching import Matcher
from streamdetect.types.points import Source

_MOST_TRIALS = 200_000  # Of one pattern on one series, in one scrape.


class Watchlist:
    def __init__(self, patterns: Sequence[Match]) -> None:
        self.patterns = patterns
        self._matcher = Matcher(patterns)
        self._known: Mapping[str, Source] = {}
        self._untried: deque[str] = deque()
        self._matched: dict[str, None] = {}

    def find(self, known: Mapping[str, Source]) -> list[str]:
        """The matching ids, in an order that lasts from scrape to scrape."""
        if known is not self._known:
            self._untried.extend(series for series in known if series not in self._known)
            self._matched = {series: None for series in self._matched if series in known}
            self._known = known
        tried = self._matcher.tried
        for looked in count():
            if not self._untried or looked + self._matcher.tried - tried >= _MOST_TRIALS:
                break
            series = self._untried.popleft()
            if series in known and next(self._matcher.covering(known[series]), None) is not None:
                self._matched[series] = None
        return list(self._matched)
