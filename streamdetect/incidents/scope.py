"""Where an incident is, how many series it has, and which of them most likely lead it."""

import math
from collections import Counter, defaultdict

from streamdetect.incidents.cases import SEVERAL, Affected, Case
from streamdetect.incidents.census import ANYWHERE, Census, Label
from streamdetect.incidents.evidence import Report, series_key

_COVERS = 0.8  # A label of the scope is on this share of the incident's weight.
_NARROWS = 2 / 3  # And it leaves no more than this share of the healthy series.
_SOON = 4  # Points after the first in which a series is hardly late.
_INCUMBENT = 1.5  # The factor that the leading series keeps ahead by, so that equals do not take turns.


def scope(case: Case, census: Census) -> dict[str, str]:
    """The fewest labels that tell its series from healthy ones of their names; else one that says where."""
    members = [each for each in case.members.values() if each.silent] or list(case.members.values())
    weights: dict[Label, float] = defaultdict(float)
    names: Counter[str] = Counter()
    for member in members:
        names[member.source.name] += 1
        for label in (ANYWHERE, *member.source.labels):
            weights[label] += min(member.weight, 2.0) ** 2
    total = weights.pop(ANYWHERE)
    common = [label for label, weight in weights.items() if weight >= _COVERS * total]
    common.sort(key=lambda label: (census.size((None, label)), -census.values[label[0]], label))
    healthy = [
        entry.source.labels
        for name in (names if common else ())
        for key, entry in census.sampled((name, ANYWHERE)).items()
        if key not in case.members
    ]
    chosen: list[Label] = []
    while healthy and common:
        best = min(common, key=lambda label: sum(label in labels for labels in healthy))
        left = [labels for labels in healthy if best in labels]
        if len(left) > _NARROWS * len(healthy) or (chosen and len(left) > len(healthy) / 4):
            break
        chosen.append(best)
        healthy = left
    if not chosen and common and census.size((None, common[0])) < _NARROWS * census.total:
        chosen = common[:1]
    return dict(sorted(chosen))


def count(members: list[Affected], census: Census) -> int:
    """Where there are too many to hold, the census' share of them stands for all."""
    sampled = sum(member.peak.key < census.cutoff for member in members)
    estimate = round(sampled / census.rate)
    return estimate if sampled >= 100 and estimate > 1.3 * len(members) else len(members)


def ranked(case: Case, census: Census) -> list[Affected]:
    """Silent series first. Then those that are far off, early, unlike the rest, and not alone on a host."""
    members = list(case.members.values())
    symptoms = Counter(member.symptom for member in members if member.weight >= case.leader.weight / 3)
    strengths = {
        member.peak.key: (member.weight + math.log1p(member.lasting))
        * math.log(2 + member.peak.size * _ratio(member.peak))
        / min(max(symptoms[member.symptom], 1), SEVERAL + 1)
        for member in members
    }
    entities = {member.peak.key: census.entity(member.source) for member in members}
    support: dict[Label, float] = defaultdict(float)
    for key, strength in strengths.items():
        support[entities[key]] += strength
    first = min(member.start for member in members if member.weight >= case.leader.weight / 2)
    incumbent = series_key(case.message.top[0].series) if case.message else None

    def rank(member: Affected) -> tuple[bool, float, int]:
        key, late = member.peak.key, max(member.start - first, 0) / max(member.peak.step, 1)
        likelihood = strengths[key] * support[entities[key]] / (1 + late / _SOON) ** 0.5
        return member.silent, likelihood * (_INCUMBENT if key == incumbent else 1), key

    return sorted(members, key=rank, reverse=True)


def _ratio(peak: Report) -> float:
    """Beside 0, any value is infinitely large, which says little."""
    low, high = sorted(abs(each) + (peak.upper - peak.lower) / 2 for each in (peak.value, peak.expected))
    return min(high / low, 30.0) if low > high / 1e4 else 1.0
