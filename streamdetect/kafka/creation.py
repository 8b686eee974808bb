"""Which topics a broker will create, and with which settings. `run` and `check` both ask here."""

from collections.abc import Sequence
from typing import NamedTuple

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.port import Cluster, TopicSpec
from streamdetect.types.errors import StreamdetectError

# Without transactions, a restore skips the changes after the last checkpoint, and needs what they replaced.
_LAG = "min.compaction.lag.ms"
_POLICY = "cleanup.policy"
_NEEDS_LAG = "without which at_least_once can lose open events in a crash"


class Plan(NamedTuple):
    specs: list[TopicSpec]  # Without the settings that the broker refuses.
    notes: list[str]


def plan_creation(cluster: Cluster, wanted: Sequence[TopicSpec], config: KafkaConfig) -> Plan:
    """Changes nothing. Raises, with the fix, if the topics cannot be created in a way that is safe."""
    specs, refused = [], {}
    left_out: set[str] = set()
    for spec in wanted:
        if cause := cluster.objection(spec):
            fitted = _without_refused(cluster, spec, cause)
            left_out |= spec.settings.keys() - fitted.settings.keys()
            if cause := cluster.objection(spec := fitted):
                refused[spec.name] = cause
        specs.append(spec)
    if _LAG in left_out and config.guarantee == "at_least_once":
        raise StreamdetectError(
            f"the broker refuses {_LAG}, {_NEEDS_LAG}; "
            "set kafka.guarantee=exactly_once, or ask an administrator to allow that setting"
        )
    if refused:
        replicas = cluster.replicas()
        raise StreamdetectError(
            f"this user can neither see nor create {', '.join(refused)} ({next(iter(refused.values()))})\n"
            "An administrator can allow that, or create the topics with:"
            + "".join(f"\n  {_command(spec, replicas, config)}" for spec in specs)
        )
    note = f"the broker refuses {', '.join(sorted(left_out))}, so its own values decide when old records go"
    return Plan(specs, [note] if left_out else [])


def verify(cluster: Cluster, spec: TopicSpec, config: KafkaConfig) -> list[str]:
    """Notes on a topic that exists. Raises if it would lose state."""
    wanted = spec.settings.get(_POLICY)
    if wanted and (policy := cluster.setting(spec.name, _POLICY)) not in (wanted, None):
        raise StreamdetectError(
            f"the topic {spec.name} has cleanup.policy={policy}, which loses state; set it to {wanted}"
        )
    needs_lag = _LAG in spec.settings and config.guarantee == "at_least_once"
    if needs_lag and cluster.setting(spec.name, _LAG) == "0":
        return [f"{spec.name} has no {_LAG}, {_NEEDS_LAG}; set it to {spec.settings[_LAG]}"]
    return []


def _without_refused(cluster: Cluster, spec: TopicSpec, cause: str) -> TopicSpec:
    """A policy need not say what it refuses, so each setting is tried. Only the cleanup policy must stay."""
    kept = {name: value for name, value in spec.settings.items() if name == _POLICY}
    can_try = not cluster.objection(TopicSpec(spec.name, 1, kept))
    for name, value in spec.settings.items():
        more = kept | {name: value}
        if not (cluster.objection(TopicSpec(spec.name, 1, more)) if can_try else name in cause):
            kept = more
    return spec._replace(settings=kept)


def _command(spec: TopicSpec, replicas: int, config: KafkaConfig) -> str:
    settings = "".join(f" --config {name}={value}" for name, value in spec.settings.items())
    return (
        f"kafka-topics.sh --bootstrap-server {config.bootstrap_servers} --create --if-not-exists"
        f" --topic {spec.name} --partitions {spec.partitions} --replication-factor {replicas}{settings}"
    )
