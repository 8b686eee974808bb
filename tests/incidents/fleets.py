"""Made-up fleets, and the way of their points to incidents."""

from dataclasses import dataclass, field

import numpy as np

from streamdetect.incidents.collector import Collector
from streamdetect.incidents.correlator import Correlator
from streamdetect.incidents.evidence import series_key
from streamdetect.incidents.local import LocalStage
from streamdetect.types.points import Batch, Source
from streamdetect.types.times import MINUTE, SECOND, to_micros
from tests.points import START, engine

TIERS = ("edge", "cart", "search", "ledger")
# Each metric's level, its noise as a share of that, and how closely it follows its tier's demand.
METRICS = {
    "cpu": (35.0, 0.05, 0.6),
    "throughput": (900.0, 0.04, 1.0),
    "delay": (0.12, 0.1, 0.1),
    "failures": (4.0, 0.0, 1.0),
    "heap": (2e9, 0.01, 0.0),
}


@dataclass
class Fault:
    """It must page from point `start` to `within` points later, and its scope must come to hold `scope`."""

    start: int
    within: int
    scope: dict


@dataclass
class Fleet:
    """A row of values for each series; NaN where it sends nothing."""

    seed: int
    points: int = 420
    step: int = MINUTE
    staggered: bool = False  # Whether each host reports at its own second.
    sources: list = field(default_factory=list)
    values: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    harmless: int = 0  # Further pages that are allowed.

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.demand = {tier: 1 + self.wander(0.9, 0.02) for tier in TIERS}

    def wander(self, keep, size):
        weights = keep ** np.arange(200)
        drawn = self.random.normal(0, size / np.linalg.norm(weights), self.points + 199)
        return np.convolve(drawn, weights, "valid")

    def add(self, name, labels, values):
        self.sources.append(Source(name, tuple(sorted(labels.items()))))
        self.values.append(np.asarray(values, float))

    def add_server(self, labels, tier="edge", alive=slice(None), names=METRICS, prefix=""):
        for name in names:
            level, noise, follows = METRICS[name]
            mean = level * (1 + 0.5 * TIERS.index(tier)) * self.random.uniform(0.92, 1.08)
            mean *= 1 + follows * (self.demand[tier] - 1)
            drawn = (
                mean * self.random.lognormal(0, noise, self.points) if noise else self.random.poisson(mean)
            )
            values = np.full(self.points, np.nan)
            values[alive] = drawn[alive]
            self.add(prefix + name, labels, values)

    def add_hosts(self, count):
        for number in range(count):
            self.add_server(host(number), TIERS[number % 4])
        return self

    def rows(self, labels, *names):
        return [
            values
            for source, values in zip(self.sources, self.values, strict=True)
            if labels.items() <= set(source.labels) and (not names or source.name in names)
        ]

    def scale(self, labels, names, start, length, factor):
        for values in self.rows(labels, *names):
            values[start : start + length] *= factor

    def batch(self):
        values = np.array(self.values).T
        places = [series_key(str(source.labels)) for source in self.sources] if self.staggered else [0]
        offsets = np.array(places) % max(self.step // SECOND, 1) * SECOND
        times = np.broadcast_to(START + np.arange(self.points)[:, None] * self.step + offsets, values.shape)
        sent = ~np.isnan(values)
        batch = Batch(self.sources, np.nonzero(sent)[1], times[sent], values[sent], np.ones(sent.sum(), bool))
        return batch[np.argsort(batch.time, kind="stable")] if self.staggered else batch

    def point(self, incident):
        return (to_micros(incident.time) - START) // self.step


def host(number):
    return {"k8s.node": f"n{number}", "tier": TIERS[number % 4], "site": "xyz"[number // 4 % 3]}


def pieces(batch, size):
    return (batch[start : start + size] for start in range(0, len(batch), size))


def detect(batch, size=1 << 16, **config):
    """The incidents and the events, as `detect` gives them."""
    scorer, events = engine(**config), []
    stage = LocalStage(scorer)
    for piece in pieces(batch, size):
        events += stage.follow(scorer.step(piece) + scorer.sweep())
    events += stage.finish(scorer.finish())
    return stage.take_incidents(), events


def split(batch, shards):
    homes = np.array([series_key(source.series) % 1009 % shards for source in batch.sources])
    return [batch[homes[batch.index] == shard] for shard in range(shards)]


def evidence(batch, shards=1, size=1 << 16):
    """Each shard's records."""
    records = []
    for own in split(batch, shards):
        scorer = engine()
        collector = Collector(scorer, shards, data_clock=True)
        records.append([])
        for piece in pieces(own, size):
            scorer.step(piece), scorer.sweep()
            records[-1] += collector.take()
        scorer.finish()
        records[-1] += collector.finish()
    return records


def correlate(records):
    correlator = Correlator(len(records))
    taken = [correlator.take(shard, record) for shard, own in enumerate(records) for record in own]
    return [incident for decisions in (*taken, correlator.finish()) for incident in decisions.incidents]


def pages(incidents):
    return [incident for incident in incidents if incident.type == "opened"]


def shortfalls(fleet, incidents):
    """What is wrong with these incidents, in words."""
    left, found, settling = pages(incidents), [], 8 * SECOND // fleet.step
    for fault in fleet.faults:
        timely = [page for page in left if 0 <= fleet.point(page) - fault.start <= fault.within + settling]
        named = [page for page in timely if any(_names(each, page, fault.scope) for each in incidents)]
        if not named:
            found.append(f"{'wrong scope for' if timely else 'missed'} {fault}")
        left = [page for page in left if page not in (named or timely)[:1]]
    return found + [f"page at {fleet.point(page)}: {page.summary}" for page in left[fleet.harmless :]]


def _names(message, page, scope):
    return message.id == page.id and (scope.items() <= message.scope.items() if scope else not message.scope)
