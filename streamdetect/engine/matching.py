"""Finds which of many matches cover a series, without trying them all.

Each match is filed under one piece of plain text that a series must have in its name or a label: of all
its pieces, the one that the fewest other matches share.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import merge
from typing import Literal, NamedTuple

from streamdetect.config.rules import Match
from streamdetect.types.points import Source

_WILDCARD = re.compile(r"[*?]|\[!?+\]?+[^\]]*+\]")

_Where = Literal["whole", "start", "end", "inside"]


class _Clue(NamedTuple):
    label: str | None  # None is the name.
    where: _Where
    text: str


class Matcher:
    def __init__(self, matches: Sequence[Match]) -> None:
        self._matches, self.tried = matches, 0
        # By label, then by where a text stands and how long it is, then by the text.
        self._filed: dict[str | None, dict[tuple[_Where, int], dict[str, list[int]]]] = {}
        clues = [list(_clues(match)) for match in matches]
        shared_by = Counter(clue for own in clues for clue in own)
        for number, own in enumerate(clues):
            label, where, text = min(own, key=lambda clue: (shared_by[clue], -len(clue.text)))
            shelf = self._filed.setdefault(label, {}).setdefault((where, len(text) * (where != "whole")), {})
            shelf.setdefault(text, []).append(number)

    def covering(self, source: Source) -> Iterator[int]:
        """The places of the matches that cover the series, in order."""
        if self._matches:
            labels = dict(source.labels)
            for number in merge(*self._candidates(source)):
                self.tried += 1
                if self._matches[number].covers(source.name, labels):
                    yield number

    def _candidates(self, source: Source) -> Iterator[list[int]]:
        for label, text in ((None, source.name), *source.labels):
            if label not in self._filed:
                continue
            for (where, size), shelf in self._filed[label].items():
                if where == "inside":
                    pieces = {text[at : at + size] for at in range(len(text) - size + 1)}
                    yield from (shelf[piece] for piece in pieces if piece in shelf)
                    continue
                piece = text if where == "whole" else text[:size] if where == "start" else text[-size:]
                if piece in shelf:
                    yield shelf[piece]


def _clues(match: Match) -> Iterator[_Clue]:
    for label, pattern in ((None, match.name), *match.labels.items()):
        start, *rest = _WILDCARD.split(pattern)
        yield _Clue(label, "start" if rest else "whole", start)
        if rest and rest[-1]:
            yield _Clue(label, "end", rest[-1])
        yield from (_Clue(label, "inside", piece) for piece in rest[:-1] if piece)
