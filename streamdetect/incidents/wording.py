"""The messages of incidents."""

from collections import Counter, defaultdict
from datetime import datetime
from hashlib import blake2b
from itertools import accumulate

from msgspec import UNSET
from msgspec.structs import replace

from streamdetect.engine.wording import clip, label_text, span, summarise
from streamdetect.incidents.cases import Affected, Case
from streamdetect.incidents.census import ANYWHERE, Census, Label
from streamdetect.incidents.evidence import LEVEL
from streamdetect.incidents.scope import count, ranked, scope
from streamdetect.types.events import Blame, Event, EventKind, Reason
from streamdetect.types.incidents import Incident, Member
from streamdetect.types.points import Source
from streamdetect.types.times import EARLIEST, LATEST, to_datetime

TOP = 10
_MOST_TEXT = 32_768  # Characters in the ids of `top`, so that a message fits into a Kafka record.
_MOST_TELLING = 4
_LONGEST_PART = 60  # In characters, of a name or a label.


def describe(case: Case, census: Census, now: int, skew: int) -> Incident:
    """The next message. `skew` leads from data time to the correlator's steady clock."""
    last, members, where = case.message, ranked(case, census), scope(case, census)
    time = max(_moment(now - skew), last.time) if last else _moment(now - skew)
    silent = [member for member in members if member.silent]
    critical = len(silent) > 1 or any(member.critical for member in members)
    texts = accumulate(len(member.source.series) for member in members[:TOP])
    top = [_member(member, now, skew) for member in members[: max(sum(n <= _MOST_TEXT for n in texts), 1)]]
    # While late points come in, the clock stands still, and one series can lead several incidents.
    name = f"{now - skew} {members[0].peak.time} {top[0].series}"
    return Incident(
        id=last.id if last else blake2b(name.encode(errors="replace"), digest_size=8).hexdigest(),
        revision=last.revision + 1 if last else 1,
        type="updated" if last else "opened",
        time=time,
        start=min(_moment(case.start - skew), last.start if last else time),
        severity="critical" if critical or (last and last.severity == "critical") else "warning",
        scope=where,
        series_count=count(silent, census) + count(members[len(silent) :], census),
        top=top,
        summary=_summary(members, top[0], where, census, now),
    )


def closing(case: Case, census: Census, now: int, skew: int) -> Incident:
    last = case.message
    assert last
    if case.adopted:
        return last.closed("state_lost", _moment(now - skew))
    members = ranked(case, census)
    reason: Reason = members[0].reason
    closed = last.closed(reason, _moment(now - skew))
    ended = max(member.until if member.silent else member.last for member in members)
    end = min(max(_moment(ended - skew), closed.start), closed.time)
    size = max(count(members, census), last.series_count)
    return replace(closed, end=end, series_count=size)


def _moment(time: int) -> datetime:
    return to_datetime(min(max(time, EARLIEST), LATEST))


def _member(member: Affected, now: int, skew: int) -> Member:
    source, peak = member.source, member.peak
    kind: EventKind = "no_data" if member.silent else "anomaly"
    inside = peak.lower <= peak.value <= peak.upper
    event = Event(
        id="",
        revision=1,
        type="opened",
        kind=kind,
        series=source.series,
        name=source.name,
        labels=dict(source.labels),
        time=_moment(now - skew if member.silent else peak.time),
        start=_moment(member.start - skew),
        score=1.0 if member.silent else round(peak.score, 4),
        severity="warning",
        direction="pattern" if inside and member.event else "up" if peak.side > 0 else "down",
        value=peak.value,
        lower=peak.lower,
        upper=peak.upper,
        summary="",
        channels=[Blame(source.channel, 1.0)] if source.channel else UNSET,
    )
    summary = summarise(event, peak.rate, (peak.limit, int(peak.time_left)) if peak.time_left else None)
    return Member(
        series=event.series,
        name=event.name,
        labels=event.labels,
        kind=kind,
        event=f"{member.event:016x}" if member.event else None,
        score=event.score,
        summary=" its peers' ".join(summary.rsplit(" its usual ", 1)) if peak.kind == LEVEL else summary,
    )


def _summary(members: list[Affected], first: Member, where: dict[str, str], census: Census, now: int) -> str:
    if len(members) == 1:
        return first.summary
    place = ", ".join(f"{_clip(key)} {_clip(value)}" for key, value in where.items())
    silent = [member for member in members if member.silent]
    if not silent:
        return f"{place}: {_symptoms(members, census, where)}" if place else _symptoms(members, census, where)
    lasted, size = span(now - silent[0].start), count(silent, census)
    whole = place or ("everything" if not census.entries else "")
    text = (
        first.summary
        if len(silent) == 1
        else f"{whole} has been silent for {lasted} ({size:,} series)"
        if whole
        else f"{size:,} series have been silent for {lasted}"
    )
    others = members[len(silent) :]
    return f"{text}; {_symptoms(others, census, {}, next(iter(where), None))}" if others else text


def _symptoms(members: list[Affected], census: Census, where: dict[str, str], key: str | None = None) -> str:
    """What the leading name does and where, told by the label `key`; and how much else is off."""
    weights: dict[tuple[str, int], float] = defaultdict(float)
    for member in members:
        weights[member.symptom] += member.weight
    # Among many series, what most of them do says more than the one that leads.
    lead = max(members, key=lambda member: weights[member.symptom]) if len(members) > 3 * TOP else members[0]
    alike = [member for member in members if member.symptom == lead.symptom]
    entity = census.entity(lead.source)[0]
    key = key or entity
    values = Counter(value for member in alike if (value := dict(member.source.labels).get(key)))
    name = _clip(f"{lead.source.channel} of {lead.source.name}" if lead.source.channel else lead.source.name)
    if len(values) > 3 or (len(alike) > 1 and len(values) < 2):
        name += f" of {count(alike, census):,} series"
    elif len(alike) > 1:
        *others, last = (label_text(key, value) for value in sorted(values))
        name += f" on {', '.join(others)} and {last}"
    elif labels := _telling(lead.source, where, census):
        name += f" on {', '.join(labels)}"
    typical = sorted(alike, key=lambda member: member.peak.size)[len(alike) // 2]
    more = count(members, census) - count(alike, census)
    rest = f", and {more:,} more series {'is' if more == 1 else 'are'} off" if more > 0 else ""
    return f"{name} {_change(typical)}{rest}"


def _telling(source: Source, where: dict[str, str], census: Census) -> list[str]:
    """The fewest of its labels that tell it from the other series of its name in the scope."""
    named = (set(entry.source.labels) for entry in census.sampled((source.name, ANYWHERE)).values())
    siblings = [each for each in named if each >= where.items() and not each >= set(source.labels)]
    entity, chosen = census.entity(source), list[Label]()
    while siblings and len(chosen) < _MOST_TELLING:
        best = min(
            source.labels, key=lambda label: (sum(label in each for each in siblings), label != entity)
        )
        siblings = [each for each in siblings if best in each]
        chosen.append(best)
    return [label_text(*label) for label in sorted(chosen)]


def _change(member: Affected) -> str:
    peak = member.peak
    if peak.time_left:
        return f"will reach {peak.limit:,.15g} in {span(int(peak.time_left))}"
    if peak.lower <= peak.value <= peak.upper and member.event:
        return "has left its usual pattern"
    ratio = peak.value / peak.expected if peak.expected > 0 and peak.value >= 0 else 1.0
    if 2 <= ratio < 1e4:
        usual = "that of its peers" if peak.kind == LEVEL else "its usual"
        return f"is {float(f'{ratio:.2g}'):,g} times {usual}"
    way = "up" if peak.side > 0 else "down"
    return f"is {way} {abs(ratio - 1):.0%}" if 0.01 <= abs(ratio - 1) <= 1 else f"is {way}"


def _clip(text: str) -> str:
    return clip(text, _LONGEST_PART)
