"""Why a series is alerting or not, in plain sentences."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from streamdetect.domain.config import Config
from streamdetect.domain.config.base import format_duration
from streamdetect.domain.config.rules import Rule
from streamdetect.domain.facts import SeriesFacts
from streamdetect.domain.points import Scores
from streamdetect.domain.times import to_datetime
from streamdetect.engine.core import SHORTEST_LIVE_SILENCE
from streamdetect.engine.wording import span
from streamdetect.views.page.shapes import Mark, Verdict, counted
from streamdetect.views.status import Status

_SKIPS = {
    "late": "older than the series' newest point. On an unkeyed topic, raise kafka.reorder_wait",
    "repeat": "the same time and value as the point before",
    "not_a_number": "no usable number",
    "stray_time": "a timestamp far in the future",
    "maintenance": "within a maintenance window",
}


def unknown(partition: int | None, status: Status, config: Config) -> Verdict:
    """For a series that this instance holds nothing of."""
    if partition is None or (partition not in status.partitions and status.phase != "running"):
        sentence = f"This instance cannot tell yet, because it is {status.phase}."
        return Verdict("not known yet", "muted", sentence)
    if partition not in status.partitions:
        sentence = (
            f"It belongs to partition {partition}, which another instance scores. Open that one's page."
        )
        return Verdict("elsewhere", "info", sentence)
    notes = ['An id is the name and all labels, sorted by key, as in cpu{host="a",zone="b"}.']
    if status.unread or status.unscored:
        notes.append("It may be among the messages that are still waiting to be scored.")
    if any(rule.ignore for rule in config.rules):
        notes.append("It may be ignored by a rule: only so many of those series are remembered.")
    sentence = (
        "No point of this series has been seen, or it was forgotten after "
        f"{format_duration(config.series.expire_after)} of silence."
    )
    return Verdict("never seen", "muted", sentence, notes)


def known(facts: SeriesFacts, opened: Sequence[Mark], latest: Scores, config: Config) -> Verdict:
    """`opened` holds the series' open events, and `latest` the newest row of each of its channels."""
    rule = f"rule {facts.rule_number} ({_match(facts.rule)})"
    if facts.state == "ignored":
        return Verdict("ignored", "muted", f"It is not scored: {rule} ignores it.")
    if facts.state == "over_limit":
        sentence = (
            f"It is not scored: its partition is at the limit of {config.series.max_per_partition:,} series. "
            "Raise series.max_per_partition, or ignore other series with a rule."
        )
        return Verdict("over the limit", "warning", sentence)
    if opened and (worst := opened[-1]).kind == "no_data":
        sentence = f"Alerting: it has sent nothing since {_moment(round(worst.start * 1000))}."
        verdict = Verdict(state_of(worst), worst.severity, sentence)
    elif opened:
        back = latest.score.size and not _outside(latest)
        calm = " It is within its band now, and the event closes once it stays calm." if back else ""
        verdict = Verdict(state_of(worst), worst.severity, f"Alerting: {worst.summary}.{calm}")
    else:
        verdict = _quiet(facts, latest, rule)
    verdict.notes = list(_notes(facts, rule))
    return verdict


def state_of(event: Mark) -> str:
    return "no data" if event.kind == "no_data" else event.severity


def _quiet(facts: SeriesFacts, latest: Scores, rule: str) -> Verdict:
    if facts.in_maintenance:
        return Verdict("muted", "info", f"It is muted: a maintenance window of {rule} is on.")
    if facts.state == "silent":
        since = f" since its point of {_moment(facts.newest)}" if facts.newest is not None else ""
        return Verdict("silent", "warning", f"It has sent nothing{since}, so there is nothing to score.")
    unusable = {cause: count for cause, count in facts.skipped.items() if cause != "maintenance"}
    if sum(unusable.values()) > facts.points:
        cause = max(unusable, key=unusable.__getitem__)
        return Verdict(
            "skipping", "warning", f"Most of its points are skipped, as {cause.replace('_', ' ')}."
        )
    if facts.state == "warming":
        left = max(facts.points_needed - facts.points, 1) * facts.step
        sentence = f"It is warming up: {facts.points:,} of the {facts.points_needed:,} points that it needs"
        return Verdict("warming up", "info", sentence + (f", about {span(left)} to go." if left else "."))
    if facts.pending:
        lasted = format_duration(facts.rule.min_duration)
        sentence = (
            f"It is anomalous now, but {rule} has it wait until that has lasted {lasted} (min_duration)."
        )
        return Verdict("pending", "warning", sentence)
    return _by_band(facts.rule, latest, rule)


def _outside(latest: Scores) -> list[int]:
    return [int(row) for row in np.flatnonzero((latest.value > latest.upper) | (latest.value < latest.lower))]


def _by_band(limits: Rule, latest: Scores, rule: str) -> Verdict:
    if not (outside := _outside(latest)):
        return Verdict("normal", "good", "It is not alerting, because it is within its band.")
    reach = np.abs(latest.value - latest.expected) / np.maximum(latest.upper - latest.lower, 1e-30)
    row = max(outside, key=reach.__getitem__)
    value, expected = float(latest.value[row]), float(latest.expected[row])
    subject = f"Its channel {latest.channel[row]}" if latest.channel[row] else "It"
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
    score, threshold = float(latest.score[row]), float(latest.threshold[row])
    if math.isnan(score) or score <= threshold:
        sentence = f"{where}, but not by enough: its score is under the threshold of {threshold:.2f}."
        return Verdict("normal", "good", sentence)
    return Verdict("anomalous", "warning", f"{where}, and its event is not published yet.")


def _notes(facts: SeriesFacts, rule: str) -> Iterator[str]:
    for cause, count in facts.skipped.items():
        if count:
            meaning = _SKIPS.get(cause, cause)
            yield f"{counted(count, 'point')} skipped as {cause.replace('_', ' ')}: {meaning}."
    if facts.rule_number:
        settings = facts.rule.model_dump(mode="json", exclude_defaults=True, exclude={"match"})
        if settings.get("maintenance"):
            settings["maintenance"] = counted(len(settings["maintenance"]), "window")
        listed = ", ".join(f"{key}: {_plain(value)}" for key, value in settings.items())
        yield f"It follows {rule}{', with ' * bool(listed)}{listed}."
    if len(facts.channels) > 1:
        yield f"The score is that of all {len(facts.channels)} channels together."
    if facts.rate:
        yield "It is a counter, so it is scored and drawn as a rate per second."
    if facts.step and facts.newest is not None:
        timeout = facts.silence_timeout
        if timeout and facts.rule.no_data == "auto":
            timeout = max(timeout, SHORTEST_LIVE_SILENCE)
        silence = f" Silence for {span(timeout)} is an event." if timeout else ""
        yield f"A point about every {span(facts.step)}, the newest at {_moment(facts.newest)}.{silence}"


def _plain(setting: object) -> str:
    if isinstance(setting, dict):
        setting = list(setting.values())
    return " ".join(map(str, setting)) if isinstance(setting, list) else str(setting)


def _match(rule: Rule) -> str:
    labels = [f"{key}={pattern}" for key, pattern in rule.match.labels.items()]
    return ", ".join([rule.match.name] * (rule.match.name != "*") + labels) or "all series"


def _moment(micros: int) -> str:
    return f"{to_datetime(micros):%Y-%m-%d %H:%M:%S} UTC"
