"""Finds each series' rule, and puts the rules in the form that kernels read."""

import re
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from streamdetect.config.rules import Aggregate, Rule
from streamdetect.detector.constants import SENSITIVITY_RANGE
from streamdetect.detector.rows import AUTO, NEVER, POLICY
from streamdetect.engine.matching import Matcher
from streamdetect.engine.membership import Membership
from streamdetect.engine.preprocessing import counters
from streamdetect.engine.preprocessing.buckets import METHODS
from streamdetect.types.points import Kind, Source
from streamdetect.types.times import span_micros

# Grafana writes a series' labels after its name.
_COUNTER_NAME = re.compile(r"[^{]*_(total|count|sum|bucket)(\{.*\})?")
_DOUBTS = {"count": counters.OFTEN_A_GAUGE, "total": counters.RARELY_A_GAUGE, "sum": counters.RARELY_A_GAUGE}
_STATED = {Kind.GAUGE: counters.GAUGE, Kind.COUNTER: counters.COUNTER, Kind.CHANGE: counters.CHANGE}
_STATED[Kind.HITS] = counters.GAUGE


class Rulebook:
    def __init__(self, rules: tuple[Rule, ...], sensitivity: float) -> None:
        self.rules = with_hits((*rules, Rule()))
        self.policies = np.zeros(len(self.rules), POLICY)
        for policy, rule in zip(self.policies, self.rules, strict=True):
            policy["strictness"] = strictness(sensitivity if rule.sensitivity is None else rule.sensitivity)
            policy["min_deviation"] = rule.min_deviation
            policy["min_relative_deviation"] = rule.min_relative_deviation
            policy["min_duration"] = span_micros(rule.min_duration)
            policy["direction"] = {"up": 1, "down": -1, "both": 0}[rule.direction]
            policy["hold"], policy["gaps_as_zero"] = rule.hold_level_shift, rule.gaps_as_zero
            policy["no_data"] = _timeout(rule)
            if rule.aggregate and rule.aggregate.interval:
                policy["interval"] = span_micros(rule.aggregate.interval)
                policy["method"] = METHODS.index("mean" if rule.combines else rule.aggregate.method)
        self.has_maintenance = any(rule.maintenance for rule in rules)
        self.fills_gaps = any(rule.gaps_as_zero for rule in rules)
        self.membership = Membership(rules)
        self._plain = [number for number, rule in enumerate((*rules, Rule())) if not rule.combines]
        self._covering = Matcher([rule.match for rule in rules if not rule.combines]).covering
        self._only_maintenance = {number for number, rule in enumerate(rules) if rule.is_only_maintenance}

    def find(self, source: Source) -> int:
        return self._applying(source)[-1]

    def maintenance_of(self, source: Source) -> tuple[int, ...]:
        return tuple(number for number in self._applying(source) if self.rules[number].maintenance)

    def all_used_by(self, source: Source) -> set[int]:
        return {*self._applying(source), *(share.rule for share in self.membership.shares(source))}

    def _applying(self, source: Source) -> list[int]:
        """The series' rule, after those before it that only give it maintenance.

        A rule that combines series is that of the result, and leaves its members to the other rules.
        """
        maker, found = self.membership.maker(source), []
        for number in map(self._plain.__getitem__, self._covering(source)):
            if maker is not None and number > maker:
                break
            if number in self._only_maintenance:
                found.append(number)
            elif maker is None:
                return [*found, number]
        return [*found, self._plain[-1] if maker is None else maker]

    def assign(self, source: Source) -> int:
        """The place in `rules` by which a new series is scored."""
        if source.kind != Kind.HITS:
            return self.find(source)
        self.fills_gaps = True
        return self.find(source) + len(self.rules) // 2


def with_hits(rules: Sequence[Rule]) -> tuple[Rule, ...]:
    """The rules, and then each again as it applies to a series of single hits."""
    by_minute = {"aggregate": Aggregate(interval=timedelta(minutes=1), method="sum"), "gaps_as_zero": True}
    return *rules, *(
        rule if rule.aggregate or rule.type else rule.model_copy(update=by_minute) for rule in rules
    )


def strictness(sensitivity: float) -> float:
    return float(SENSITIVITY_RANGE ** (0.5 - sensitivity))


def counter_suffix(name: str) -> str:
    found = _COUNTER_NAME.fullmatch(name)
    return found[1] if found else ""


def channel_kind(source: Source, rule: Rule) -> int:
    if rule.type:
        return counters.COUNTER if rule.type == "counter" else counters.GAUGE
    if source.kind in _STATED:
        return _STATED[source.kind]
    if counter_suffix(source.channel or source.name):
        return counters.LIKELY_COUNTER
    return counters.LIKELY_GAUGE if source.kind == Kind.UNTYPED else counters.GAUGE


def doubt(source: Source) -> int:
    return _DOUBTS.get(counter_suffix(source.channel or source.name), counters.NEVER_A_GAUGE)


def _timeout(rule: Rule) -> int:
    if isinstance(rule.no_data, timedelta):
        return span_micros(rule.no_data) or NEVER
    is_ratio = rule.aggregate and rule.aggregate.over  # It has no value while there is nothing to divide by.
    return AUTO if rule.no_data == "auto" and not is_ratio else NEVER
