"""`check`: whether `run` would work, and on which series. It changes nothing on the broker."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from difflib import get_close_matches
from typing import Literal, NamedTuple

from streamdetect.config import Config
from streamdetect.daemon.topics import Topics, plan_feedback_topic, plan_topics
from streamdetect.engine.preprocessing import counters
from streamdetect.engine.rulebook import Rulebook, channel_kind
from streamdetect.inputs.formats import Decoder, RegistryUnavailableError
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.inspect import Access, Inspector, Survey, survey
from streamdetect.kafka.port import BrokerError, Cluster, Record, partitions_of
from streamdetect.kafka.security import load_security
from streamdetect.outputs.terminal import printable
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Source
from streamdetect.types.times import to_datetime

_FAILOVER_SECONDS = 20  # Kafka gives a broker up after 9 s; with ZooKeeper, after 18.
_SAMPLE_MESSAGES = 500
_SAMPLE_VALUES = 200_000
_SAMPLE_SECONDS = 10
_SHOWN_SERIES = 20
_SERIES_ROW = "{:<19}  {:>12}  {:<8}  {:>4}  {}"
_READINGS = {
    counters.GAUGE: "gauge",
    counters.COUNTER: "counter",
    counters.CHANGE: "change",
    counters.LIKELY_COUNTER: "counter?",
    counters.LIKELY_GAUGE: "gauge?",
}


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FAIL", ""]
    subject: str
    text: str


def check(config: Config) -> None:
    failures = 0
    for verdict, subject, text in _examine(config):
        print(printable(f"{verdict:<6}{subject:<10}{text}"), flush=True)
        failures += verdict == "FAIL"
    if failures:
        raise StreamdetectError(f"{failures} of the checks failed; each FAIL line has the cause and the fix")


def _examine(config: Config) -> Iterator[Finding]:
    own, decoder = Topics.named_by(config), Decoder(config.input)
    protocol, cluster = load_security(config.kafka).protocol, KafkaCluster(config.kafka)
    yield Finding("ok", "config", f"group {config.kafka.group_id}, input format {config.input.format}")
    at_first = survey(config.kafka)
    brokers = _settled(at_first, config)
    if brokers.failures:
        yield from (Finding("FAIL", "broker", cause) for cause in brokers.failures)
        return
    with closing(Inspector(config.kafka, brokers.answering[0])) as inspector, closing(cluster):
        yield Finding("ok", "broker", f"{', '.join(brokers.answering)} ({protocol}, {config.kafka.client})")
        for number, address in (at_first.silent | inspector.stopped_brokers()).items():
            if address not in brokers.answering:
                yield Finding("note", "broker", f"broker {number} at {address} is stopped; the others go on")
        yield from (Finding("note", "broker", cause) for cause in brokers.unused)
        access = inspector.access([*config.input.topics, *(spec.name for spec in own.specs()), own.feedback])
        yield from _own_topics(config, own, cluster)
        yield from _rights(config, own, access, inspector)
        yield from _feedback_topic(config, own.feedback, access[own.feedback], cluster)
        for name in config.input.topics:
            if _lacks(access[name], "READ"):
                continue
            if not access[name].partitions:
                yield _no_such_topic(name, inspector.topic_names())
                continue
            try:
                yield from _sample(name, _newest(cluster, name), decoder, config)
            except (BrokerError, RegistryUnavailableError) as error:
                yield Finding("FAIL", "input", f"{name}: {error}")


def _settled(brokers: Survey, config: Config) -> Survey:
    """A broker that has just died is listed for some seconds more. One with a wrong address stays."""
    deadline = time.monotonic() + _FAILOVER_SECONDS
    while brokers.answering and brokers.failures and time.monotonic() < deadline:
        time.sleep(1)
        brokers = survey(config.kafka)
    return brokers


def _no_such_topic(name: str, names: list[str]) -> Finding:
    guess = "".join(f" (did you mean {each}?)" for each in get_close_matches(name, names, 1))
    return Finding("FAIL", "input", f"the topic {name} does not exist{guess}; create it, or set input.topic")


def _own_topics(config: Config, own: Topics, cluster: Cluster) -> Iterator[Finding]:
    try:
        plan = plan_topics(cluster, config)
    except StreamdetectError as error:
        cause, *commands = str(error).split("\n")
        yield Finding("FAIL", "topics", cause)
        yield from (Finding("", "", line) for line in commands)
        return
    names = ", ".join(spec.name for spec in plan.specs or own.specs())
    yield Finding("ok", "topics", f"`run` will create {names}" if plan.specs else names)
    yield from (Finding("note", "topics", note) for note in plan.notes)


def _feedback_topic(config: Config, name: str, access: Access, cluster: Cluster) -> Iterator[Finding]:
    """Never a failure, as `run` goes on without it."""
    without = "`run` will go on without feedback and silences, as"
    try:
        missing = plan_feedback_topic(cluster, config).specs
    except StreamdetectError as error:
        cause, *commands = str(error).split("\n")
        yield Finding("note", "feedback", f"{without} {cause}")
        yield from (Finding("", "", line) for line in commands)
        return
    if _lacks(access, "READ"):
        yield Finding("note", "feedback", f"{without} this user lacks Read on the topic {name}")
    elif _lacks(access, "WRITE"):
        yield Finding("ok", "feedback", f"{name}; to give feedback and silences, this user would need Write")
    else:
        yield Finding("ok", "feedback", f"`run` will create {name}" if missing else name)


def _rights(
    config: Config, own: Topics, access: dict[str, Access], inspector: Inspector
) -> Iterator[Finding]:
    written = [spec.name for spec in own.specs()]
    read_back = [name for name in written if name not in (own.events, own.incidents, own.dead_letters)]
    needed = {"READ": [*config.input.topics, *read_back], "WRITE": written}
    lacking = [
        f"{right.title()} on the topics {', '.join(denied)}"
        for right, names in needed.items()
        if (denied := [name for name in names if _lacks(access[name], right)])
    ]
    if not inspector.may_join_group():
        lacking.append(f"Read on the group {config.kafka.group_id}")
    if config.kafka.guarantee == "exactly_once" and not inspector.may_use_transactions():
        lacking.append(f"Write on transactional ids that begin with {config.kafka.group_id}-")
    for right in lacking:
        yield Finding("FAIL", "rights", f"this user lacks {right}; ask an administrator to allow it")
    if any(each.allowed is None for each in access.values()):
        yield Finding("note", "rights", "the broker does not report the rights on every topic")
    elif not lacking:
        yield Finding("ok", "rights", "this user has all that `run` needs")


def _lacks(access: Access, right: str) -> bool:
    return access.allowed is not None and right not in access.allowed


def _newest(cluster: Cluster, topic: str) -> list[Record]:
    """The last few messages of each partition, the newest first."""
    partitions = partitions_of(cluster.topics([topic]))
    starts, ends = cluster.starts(partitions), cluster.ends(partitions)
    filled = [each for each in partitions if ends[each] > starts[each]]
    records: list[Record] = []
    with closing(cluster.reader(patience=0.05)) as reader:
        for each in filled:
            reader.seek(each, max(starts[each], ends[each] - _SAMPLE_MESSAGES // len(filled) - 2))
        deadline = time.monotonic() + _SAMPLE_SECONDS  # An open transaction keeps a reader from the end.
        while time.monotonic() < deadline:
            if not (unread := [each for each in filled if reader.position(each) < ends[each]]):
                break
            for fetched in reader.poll(unread, 0.1).values():
                records += fetched
    return sorted(records, key=lambda record: (record.timestamp, record.offset), reverse=True)


def _sample(topic: str, records: list[Record], decoder: Decoder, config: Config) -> Iterator[Finding]:
    if not records:
        yield Finding("note", "input", f"{topic} holds no messages yet")
        return
    latest: dict[Source, tuple[int, float]] = {}
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    messages = values = 0
    while messages < len(records) and values < _SAMPLE_VALUES:
        record = records[messages]
        decoded = decoder.decode([record])
        batch = decoded.batch
        for index, moment, value in zip(batch.index, batch.time.tolist(), batch.value.tolist(), strict=True):
            source = batch.sources[index]
            latest[source] = max(
                latest.get(source, (moment, value)), (moment, value), key=lambda seen: seen[0]
            )
        for reject in decoded.rejects:
            counts[reject.reason] += 1
            examples.setdefault(
                reject.reason, f"partition {record.partition} offset {record.offset}: {reject.detail}"
            )
        messages, values = messages + 1, values + len(batch)
    series = len({source.series for source in latest})
    summary = f"{topic}: the newest {messages:,} messages hold {values:,} values of {series:,} series"
    yield Finding(
        "ok" if values else "FAIL", "input", summary if values or counts else f"{summary}; check the producer"
    )
    for reason, count in counts.most_common():
        yield Finding("note", "input", f"{count:,} had a problem ({reason}), as at {examples[reason]}")
    yield from (Finding("", "", line) for line in _table(latest, config))


def _table(latest: dict[Source, tuple[int, float]], config: Config) -> Iterator[str]:
    rulebook = Rulebook(config.rules, config.detector.sensitivity)
    if latest:
        yield _SERIES_ROW.format("LATEST (UTC)", "VALUE", "READ AS", "RULE", "SERIES")
    for source in sorted(latest, key=lambda source: (source.series, source.channel))[:_SHOWN_SERIES]:
        moment, value = latest[source]
        place = rulebook.find(source)
        rule, number = rulebook.rules[place], place + 1 if place < len(config.rules) else "-"
        reading = "ignored" if rule.ignore else _READINGS[channel_kind(source, rule)]
        when = to_datetime(moment).replace(tzinfo=None).isoformat(" ", "seconds")
        name = f"{source.series} {source.channel}".rstrip()
        yield _SERIES_ROW.format(when, f"{value:.6g}", reading, number, name[:300])
    if len(latest) > _SHOWN_SERIES:
        yield f"and {len(latest) - _SHOWN_SERIES:,} more"
