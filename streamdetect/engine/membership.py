"""Which sums and ratios a series is a member of, and what their series are called."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from streamdetect.config.rules import Aggregate, Match, Rule
from streamdetect.types.points import Kind, Source

CHANNEL_LABEL = "channel"  # Each channel of the members has a sum of its own.


class Share(NamedTuple):
    rule: int
    result: Source
    divides: bool  # It is below the line of a ratio.


class Membership:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules: dict[int, tuple[Match, Aggregate]] = {
            number: (rule.match, rule.aggregate)
            for number, rule in enumerate(rules)
            if rule.aggregate and rule.combines
        }

    def maker(self, source: Source) -> int | None:
        """The rule whose sum or ratio this series is."""
        for number, (match, aggregate) in self.rules.items():
            stem = source.name.rpartition(":")[0]
            is_named = aggregate.name or aggregate.over or fnmatchcase(stem, match.name)
            if is_named and source.name == _name(stem, match, aggregate):
                chosen = {*(aggregate.by or ()), CHANNEL_LABEL}
                fixed = {key: text for key, text in match.labels.items() if key not in chosen}
                if {key: text for key, text in source.labels if key not in chosen} == fixed:
                    return number
        return None

    def shares(self, source: Source) -> Iterator[Share]:
        if not self.rules or self.maker(source) is not None:
            return
        labels = dict(source.labels)
        for number, (match, aggregate) in self.rules.items():
            for divides, side in ((False, match), (True, aggregate.over)):
                if side and side.covers(source.name, labels):
                    own = {key: text for key, text in match.labels.items() if key not in (aggregate.by or ())}
                    own |= {key: labels[key] for key in aggregate.by or () if key in labels}
                    own |= {CHANNEL_LABEL: source.channel} if source.channel else {}
                    name = _name(source.name, match, aggregate)
                    result = Source(name, tuple(sorted(own.items())), kind=Kind.GAUGE)
                    if self.maker(result) == number:  # Of two rules with one result, the first wins.
                        yield Share(number, result, divides)

    def is_hidden(self, source: Source) -> bool:
        """Whether a rule wants only the sum scored, and not this member."""
        return any(not self.rules[share.rule][1].members for share in self.shares(source))


def _name(member: str, match: Match, aggregate: Aggregate) -> str:
    return aggregate.name or (f"{match.name}:ratio" if aggregate.over else f"{member}:{aggregate.method}")
