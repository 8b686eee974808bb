"""Which series must meet in one engine."""

from collections.abc import Callable
from fnmatch import fnmatchcase

from streamdetect.config import Config
from streamdetect.config.input import remaining_labels
from streamdetect.engine.membership import Membership
from streamdetect.engine.processes import NUMBER_LABEL
from streamdetect.types.points import Source


def homes(config: Config) -> Callable[[Source], str]:
    """The key that picks a source's shard. It is the series id, unless the series needs others."""
    membership = Membership(config.rules)
    linked = _linked(membership)

    def home(source: Source) -> str:
        kept = remaining_labels(source.labels, config.input.drop_labels)
        bare = Source(source.name, tuple(pair for pair in kept if pair[0] != NUMBER_LABEL))
        rule = next((share.rule for share in membership.shares(bare)), membership.maker(bare))
        if rule is None:
            return bare.series
        name, common = linked[rule]
        return Source(name, tuple(pair for pair in bare.labels if pair[0] in common)).series

    return home


def _linked(membership: Membership) -> dict[int, tuple[str, set[str]]]:
    """Rules that may share a member get one name, and are split only by the labels that all sum by."""
    groups: list[tuple[set[int], set[str], set[str]]] = []
    for number, (match, aggregate) in membership.rules.items():
        rules, names, common = {number}, {match.name, (aggregate.over or match).name}, {*(aggregate.by or ())}
        for group in [each for each in groups if any(_may_overlap(a, b) for a in names for b in each[1])]:
            groups.remove(group)
            rules, names, common = rules | group[0], names | group[1], common & group[2]
        groups.append((rules, names, common))
    return {number: (min(names), common) for rules, names, common in groups for number in rules}


def _may_overlap(one: str, other: str) -> bool:
    both_patterns = all(set(name) & set("*?[") for name in (one, other))
    return both_patterns or fnmatchcase(one, other) or fnmatchcase(other, one)
