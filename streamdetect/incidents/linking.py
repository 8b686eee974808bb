"""Whether a finding belongs to an open incident."""

from collections.abc import Iterable
from enum import IntEnum

from streamdetect.incidents.cases import SEVERAL, Case, calm
from streamdetect.incidents.census import ANYWHERE, Census, Label
from streamdetect.incidents.evidence import LEVEL
from streamdetect.incidents.groups import Group, Groups, Signal

SMALL = 20  # With so few hosts or services, faults hardly coincide by chance.
_DOUBT = 3  # Points for which a finding waits to see whether a third will follow.
CLEAR = 1.5  # The weight of a series that is plainly off.


class Link(IntEnum):
    NONE = 0
    UNSURE = 1  # Ask again with the next evidence.
    SAME = 2


def link(finding: Case, case: Case, groups: Groups, census: Census, now: int) -> Link:
    if finding.silent_since is not None:
        return _link_no_data(finding, case, census, now)
    if case.silent_since is not None and _explains(case, finding, census):
        return Link.SAME
    step = max(finding.step, case.step)
    fresh = now <= case.grew + calm(step)
    if _in_its_place(finding, case, fresh, now):
        return Link.SAME
    unsure = Link.UNSURE if now - finding.start < _DOUBT * step else Link.NONE
    moved_on = case.leader.over or case.lead not in groups.signals
    together = fresh and not moved_on and is_small(finding, census)
    if together and _cascades(finding, case, groups, census):
        return Link.SAME

    alike = [member for member in finding.members.values() if member.symptom in case.symptoms]
    if not alike or 4 * sum(member.weight for member in alike) < finding.weight:
        return unsure if together else Link.NONE
    lead = max(alike, key=lambda member: member.weight)
    group = groups.groups.get((*lead.symptom, *ANYWHERE)) or Group()
    if not (fresh or group.total - group.free >= lead.weight / 2):  # The incident no longer has this symptom.
        return Link.NONE
    if lead.peak.kind == LEVEL or _several(group.signals.values(), lead.weight / 2, census):
        return Link.SAME
    if lead.weight > 2 * case.symptoms[lead.symptom] + 2:
        return Link.NONE
    # As in a rolling restart, one host may be over it when the next begins.
    spreads = case.is_wide or (fresh and moved_on) or _neighbours(lead.source.name, finding, case, census)
    return Link.SAME if spreads else unsure


def _in_its_place(finding: Case, case: Case, fresh: bool, now: int) -> bool:
    """Whether the place alone links them, whatever the symptoms."""
    since = abs(finding.start - case.start)
    if case.is_wide and not finding.is_wide and since > calm(case.step) // 3:
        return False  # While many hosts have one trouble, one of them can get another.
    # What is more than all of an incident that has stopped growing is news.
    if finding.places & case.places and (
        fresh or (now <= case.alarming_until and finding.weight < case.mass)
    ):
        return True
    both_wide = finding.is_wide and case.is_wide and since <= 4 * calm(case.step)
    return (fresh or both_wide) and (_nested(finding, case) or (both_wide and ANYWHERE in case.places))


def _cascades(finding: Case, case: Case, groups: Groups, census: Census) -> bool:
    """A fault in one service of an application shows in several others, or with some of its symptoms."""
    ours, theirs = set(finding.symptoms), set(case.symptoms)
    several = _several(groups.signals.values(), max(CLEAR, finding.leader.weight / 2), census)
    return several or bool(ours & theirs and ours != theirs)


def is_small(finding: Case, census: Census) -> bool:
    return census.values[census.entity(finding.leader.source)[0]] <= SMALL


def related(finding: Case, case: Case, census: Census, now: int) -> Link:
    """Among a few series, only a label in common and the same time make two events one incident."""
    if finding.silent_since is not None:
        return _link_no_data(finding, case, census, now)
    shared = set(finding.leader.source.labels) & set(case.leader.source.labels)
    entities = {census.entity(each.leader.source) for each in (finding, case)}
    together = now - case.grew <= 6 * max(finding.step, case.step)
    return Link.SAME if shared and len(entities) == 1 and together else Link.NONE


def _link_no_data(finding: Case, case: Case, census: Census, now: int) -> Link:
    assert finding.silent_since is not None
    if case.silent_since is not None:
        same = abs(finding.silent_since - case.silent_since) <= 2 * max(finding.step, case.step)
        return Link.SAME if same or _no_data_spreads(finding, case, census, now) else Link.NONE
    failed_first = case.lead in finding.members and case.leader.last >= finding.start - calm(case.step)
    return Link.SAME if failed_first or _explains(finding, case, census) else Link.NONE


def _no_data_spreads(finding: Case, case: Case, census: Census, now: int) -> bool:
    """Soon after, the rest of a host falls silent, or more of the same names in the same place.

    The fleet as a whole is no such place while some of it reports: after many series have retired, a host
    can still die.
    """
    if now > case.grew + calm(max(finding.step, case.step)):
        return False
    shared = (finding.places & case.places) - ({ANYWHERE} if census.entries else set())
    alike = not finding.symptoms.keys().isdisjoint(case.symptoms)
    return census.entity(finding.leader.source) in shared or bool(shared and alike)


def _explains(no_data: Case, other: Case, census: Census) -> bool:
    """Whether series like the silent ones went off as those fell silent or came back."""
    assert no_data.silent_since is not None
    step = max(no_data.step, other.step)
    if not no_data.silent_since - 2 * step <= other.leader.start <= no_data.silent_since + 8 * step:
        back = no_data.members.get(other.lead)
        return bool(back and other.start <= back.until + 3 * step)
    source = other.leader.source
    if (source.name, 0) not in no_data.symptoms:
        return False
    if not other.places.isdisjoint({ANYWHERE, *no_data.leader.source.labels}):
        return True
    return other.is_wide or census.values[census.entity(source)[0]] < SEVERAL


def _nested(finding: Case, case: Case) -> bool:
    """Whether one lies within the other, as a host in its service."""
    around = {ANYWHERE, *case.leader.source.labels}
    return not (finding.places.isdisjoint(around) and case.places.isdisjoint(finding.leader.source.labels))


def _several(signals: Iterable[Signal], weight: float, census: Census) -> bool:
    """On a lone host, each name counts."""
    entities: set[Label | str] = set()
    for signal in signals:
        if signal.report.weight >= weight:
            entity = census.entity(signal.source)
            entities.add(entity if census.values[entity[0]] > 1 else signal.source.name)
            if len(entities) >= SEVERAL:
                return True
    return False


def _neighbours(name: str, finding: Case, case: Case, census: Census) -> bool:
    shared = set(finding.leader.source.labels) & set(case.leader.source.labels)
    return any(2 * census.size((name, label)) <= census.size((name, ANYWHERE)) for label in shared)
