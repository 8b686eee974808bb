"""Why a series is alerting or not, in plain sentences."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamdetect.config import Config
from streamdetect.config.base import format_duration
from streamdetect.engine.facts import SeriesFacts
from streamdetect.engine.feedback.likeness import reach
from streamdetect.engine.preprocessing.timing import SHORTEST_SILENCE
from streamdetect.engine.wording import numbers, span
from streamdetect.outputs.page.answers import silence_text
from streamdetect.outputs.page.shapes import Verdict, clipped, counted
from streamdetect.outputs.page.tense import in_the_past
from streamdetect.outputs.status import Status
from streamdetect.types.events import Event
from streamdetect.types.times import to_datetime, to_micros

ID_FORM = 'An id is the name and all labels, sorted by key, as in cpu{host="a",zone="b"}.'

_OVERDUE_STEPS = 10
_MOST_FEEDBACK = 5
_EFFECTS = {"fine": "the like of it stays quiet", "real": "the like of it is never learned as normal"}
_SKIPS = {
    "late": "older than the series' newest point. On an unkeyed topic, raise kafka.reorder_wait",
    "repeat": "the same time and value as the point before",
    "not_a_number": "no usable number",
    "stray_time": "a timestamp far in the future",
    "maintenance": "within a maintenance window",
}


class Reading(NamedTuple):
    """The newest point of one channel."""

    channel: str
    time: int
    value: float
    expected: float
    lower: float
    upper: float
    score: float
    threshold: float

    @property
    def is_outside(self) -> bool:
        return self.value > self.upper or self.value < self.lower


def not_known(status: Status) -> Verdict:
    sentence = f"This instance cannot tell yet, because it is {status.condition}."
    return Verdict("not known yet", "muted", sentence)


def unknown(partition: int | None, status: Status, config: Config) -> Verdict:
    """For a series that this instance holds nothing of."""
    if partition is None or not status.ready:
        return not_known(status)
    notes = [ID_FORM]
    if len(status.partitions) < status.of_partitions:
        notes.append(
            "If this is not the exact id, the series may be on any instance: search each one's page."
        )
    if partition not in status.partitions:
        sentence = f"This id belongs to partition {partition}, which another instance scores. Open its page."
        return Verdict("elsewhere", "info", sentence, notes)
    if status.unread or status.unscored:
        notes.append("It may be among the messages that are still waiting to be scored.")
    if any(rule.ignore for rule in config.rules):
        notes.append("It may be ignored by a rule: only so many of those series are remembered.")
    sentence = (
        "No point with this id has been seen, or it was forgotten after "
        f"{format_duration(config.series.expire_after)} without one."
    )
    return Verdict("never seen", "muted", sentence, notes)


def known(
    facts: SeriesFacts, opened: Sequence[Event], latest: Sequence[Reading], status: Status, config: Config
) -> Verdict:
    """`opened` holds the series' open events, the one that matters most last."""
    if verdict := refusal(facts, config):
        return verdict
    if not opened:
        return _quiet(facts, latest, _rule(facts)) if status.ready else not_known(status)
    worst = opened[-1]
    began = _moment(to_micros(worst.start))
    if worst.kind == "no_data":
        nothing = "nothing usable" if _unusable(facts) else "nothing"
        return Verdict("no data", worst.severity, f"Alerting: it has sent {nothing} since {began}.")
    sentence = f"Alerting: {clipped(in_the_past(worst.summary))}. That began at {began}"
    if present := reading_of(worst, latest):
        sentence += f", and its latest value is {figure(present.value, worst)}"
        if not any(each.is_outside for each in latest):
            beyond = {"up": present.value > (worst.upper or 0), "down": present.value < (worst.lower or 0)}
            sentence += (
                ". That is within its band only because the band has moved since"
                if beyond.get(worst.direction or "")
                else ". That is in its usual range; the event closes once it stays calm"
            )
    if facts.silences:
        sentence += ". It is under a silence, so the event closes with its next point"
    return Verdict(worst.severity, worst.severity, f"{sentence}.")


def reading_of(event: Event, latest: Sequence[Reading]) -> Reading | None:
    """That of the channel which the event's numbers are of."""
    channel = event.channels[0].name if event.channels else ""
    return next((each for each in latest if each.channel == channel), None)


def figure(value: float, event: Event) -> str:
    """With the digits that the event's summary would give it."""
    return numbers(value, event.lower or 0.0, event.upper or 0.0)[0]


def refusal(facts: SeriesFacts, config: Config) -> Verdict | None:
    rule = _rule(facts)
    if facts.state == "ignored":
        return Verdict("ignored", "muted", f"It is not scored: {rule} ignores it.")
    if facts.state == "over_limit":
        sentence = (
            f"It is not scored: its partition is at the limit of {config.series.max_per_partition:,} series. "
            "Raise series.max_per_partition, or ignore other series with a rule."
        )
        return Verdict("over the limit", "warning", sentence)
    return None


def _quiet(facts: SeriesFacts, latest: Sequence[Reading], rule: str) -> Verdict:
    if facts.silences:
        longest = max(facts.silences, key=lambda each: each.end)
        return Verdict("silenced", "info", f"It is not scored, under a silence of {silence_text(longest)}.")
    if facts.in_maintenance:
        places = " or ".join(map(str, facts.maintenance_rules))
        return Verdict("muted", "info", f"It is muted: a maintenance window of rule {places} is on.")
    if facts.state == "silent":
        since = f" since its point of {_moment(facts.newest)}" if facts.newest is not None else ""
        return Verdict("silent", "warning", f"It has sent nothing{since}, so there is nothing to score.")
    unusable = _unusable(facts)
    if sum(unusable.values()) > facts.points * len(facts.channels):
        cause = max(unusable, key=unusable.__getitem__).replace("_", " ")
        return Verdict("skipping", "warning", f"Most of its points are skipped, as {cause}.")
    if facts.state == "warming" and facts.points >= facts.points_needed:
        return Verdict(
            "warming up", "info", "It has enough points, but its model is not ready to score them."
        )
    if facts.state == "warming":
        left = (facts.points_needed - facts.points) * facts.step
        sentence = f"It is warming up: {facts.points:,} of the {facts.points_needed:,} points that it needs"
        return Verdict("warming up", "info", sentence + (f", about {span(left)} to go." if left else "."))
    if facts.step and facts.newest is not None and not facts.no_data_timeout:
        age = time.time_ns() // 1000 - facts.newest
        if age > max(_OVERDUE_STEPS * facts.step, SHORTEST_SILENCE):
            cause = f"{rule} has no_data off" if facts.rule.no_data == "off" else "it keeps no steady pace"
            sentence = f"Its newest point is {span(age)} old. That is no event, because {cause}."
            return Verdict("silent", "info", sentence)
    if facts.pending:
        lasted = format_duration(facts.rule.min_duration)
        sentence = (
            f"It is anomalous now, but {rule} has it wait until that has lasted {lasted} (min_duration)."
        )
        return Verdict("pending", "warning", sentence)
    return _by_band(facts, latest, rule)


def _unusable(facts: SeriesFacts) -> dict[str, int]:
    """Skipped values by cause. A repeat loses nothing, as long as the series moves on."""
    harmless = ("maintenance", "repeat") if facts.points > 1 else ("maintenance",)
    return {cause: count for cause, count in facts.skipped.items() if cause not in harmless}


def _by_band(facts: SeriesFacts, latest: Sequence[Reading], rule: str) -> Verdict:
    limits = facts.rule
    if not (outside := [each for each in latest if each.is_outside]):
        return Verdict("normal", "good", "It is not alerting, because it is within its band.")
    channel, _, value, expected, _, _, score, threshold = max(
        outside, key=lambda each: abs(each.value - each.expected) / max(each.upper - each.lower, 1e-30)
    )
    subject = f"Its channel {channel}" if channel else "It"
    where = f"{subject} is {'above' if value > expected else 'below'} its band"
    if limits.direction == ("down" if value > expected else "up"):
        return Verdict("muted", "info", f"{where}, but {rule} only alerts on direction {limits.direction}.")
    for key, least in (
        ("min_deviation", limits.min_deviation),
        ("min_relative_deviation", limits.min_relative_deviation * abs(expected)),
    ):
        if abs(value - expected) < least:
            sentence = f"{where} by {abs(value - expected):.4g} from the expected value, but {rule} asks for"
            return Verdict("muted", "info", f"{sentence} {least:.4g} ({key}).")
    if math.isnan(score) or score <= threshold:
        for feedback in (each for each in facts.feedback if each.verdict == "fine"):
            if any(each.channel == channel and reach(each, value - expected) for each in feedback.deviations):
                sentence = f"{where}, but the like of it was called fine, in the feedback on {feedback.id}."
                return Verdict("called fine", "info", sentence)
        sentence = f"{where}, but not by enough: its score is under the threshold of {threshold:.2f}."
        return Verdict("normal", "good", sentence)
    return Verdict("anomalous", "warning", f"{where}, and its event is not published yet.")


def notes(facts: SeriesFacts) -> Iterator[str]:
    for feedback in facts.feedback[-_MOST_FEEDBACK:]:
        if effect := _EFFECTS.get(feedback.verdict):
            yield f"Its {feedback.of or 'event'} {feedback.id} was called {feedback.verdict}: {effect}."
    for cause, count in facts.skipped.items():
        skipped = counted(count, "value" if len(facts.channels) > 1 else "point")
        yield f"{skipped} skipped as {cause.replace('_', ' ')}: {_SKIPS[cause]}."
    if facts.rule_number and not facts.rule.ignore:
        settings = facts.rule.model_dump(mode="json", exclude_defaults=True, exclude={"match"})
        if settings.get("maintenance"):
            settings["maintenance"] = counted(len(settings["maintenance"]), "window")
        listed = ", ".join(f"{key}: {_plain(value)}" for key, value in settings.items())
        yield f"It follows {_rule(facts)}{', with ' * bool(listed)}{listed}."
    if len(facts.channels) > 1:
        yield f"The score is that of all {len(facts.channels)} channels together."
    if facts.rate:
        yield "It is a counter, so it is scored and drawn as a rate per second."
    if facts.step and facts.newest is not None:
        timeout = facts.no_data_timeout
        silence = f" No data for {span(timeout)} is an event." if timeout else ""
        yield f"A point about every {span(facts.step)}, the newest at {_moment(facts.newest)}.{silence}"


def _plain(setting: object) -> str:
    if isinstance(setting, dict):
        setting = list(setting.values())
    return " ".join(map(str, setting)) if isinstance(setting, list) else str(setting)


def _rule(facts: SeriesFacts) -> str:
    match = facts.rule.match
    labels = [f"{key}={pattern}" for key, pattern in match.labels.items()]
    matched = ", ".join([match.name] * (match.name != "*") + labels) or "all series"
    return f"rule {facts.rule_number} ({matched})"


def _moment(micros: int) -> str:
    return f"{to_datetime(micros):%Y-%m-%d %H:%M:%S} UTC"
