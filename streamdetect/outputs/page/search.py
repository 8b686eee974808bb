"""Finds series by words of their ids and channels, or by an alert's sentence."""

import heapq
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from streamdetect.outputs.page.paced import Paced
from streamdetect.outputs.status import StateReader

MOST_FOUND = 100
_MOST_WORDS = 16

# A report searches in the browser with these same patterns, so they keep to what JavaScript knows.
PATTERNS = {
    # What a summary says besides the series' name, labels and channel.
    "filler": (
        r"^closed \([a-z ]+\):| on \S+(, \S+)* and \S+| of [\d,]+ series| #[0-9a-f]{6}\b|:(?= )| o[nf](?= )"
        r"| (is|was|has|have|will|reached|went|ran|fell|settled|reports|reported|left its) .*"
    ),
    "word": r"[^\s{},…]+",  # So labels may be typed in any order, and some left out.
    "label": r'^.+=".*"$',  # In quotes, it must match whole.
    "separator": r'[\s{},="]+',
}
_FILLER, _WORD, _LABEL, _SEPARATOR = map(re.compile, PATTERNS.values())


def words_of(query: str) -> list[str]:
    return _WORD.findall(_FILLER.sub(" ", query.lower()))[:_MOST_WORDS]


def named_channel(query: str, channels: Sequence[str]) -> str | None:
    words = words_of(query)
    return next((channel for channel in channels if channel.lower() in words), None)


class Search:
    def __init__(self, state_reader: StateReader) -> None:
        self._state_reader, self._channels = state_reader, Paced(self._list_channels)

    def find(self, query: str, favoured: Sequence[Container[str]]) -> tuple[int, list[str]]:
        """How many hold all of the words, and the first: the exact id, whole words, then the `favoured`."""
        known, words = self._state_reader.series(), words_of(query)
        channels = self._channels() if words else {}
        texts = {series: f"{series} {channels.get(series, '')}".lower() for series in known}
        for word in words:
            quotes = "" if _LABEL.match(word) else '"'
            wanted = word.replace(quotes, "")
            # A loop in Python lets the scoring thread in, which one long call into C would not.
            texts = {series: text for series, text in texts.items() if wanted in text.replace(quotes, "")}
        parts = set(_SEPARATOR.split(" ".join(words))) - {""}

        def rank(series: str) -> tuple[object, ...]:
            partly = len(parts.difference(_SEPARATOR.split(texts[series]))) if parts else 0
            return series != query, partly, *(series not in group for group in favoured), series

        return len(texts), heapq.nsmallest(MOST_FOUND, texts, key=rank)

    def _list_channels(self, _: str) -> Mapping[str, str]:
        known, found = self._state_reader.series(), defaultdict[str, str](str)
        latest = self._state_reader.latest([series for series, source in known.items() if source.channel])
        for series, channel in zip(latest.series, latest.channel, strict=True):
            found[series] += f" {channel}"
        return found
