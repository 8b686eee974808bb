"""The daemon's loop: keeps a worker going through outages, and says how it is doing."""

import logging
import time
from collections import ChainMap, Counter
from collections.abc import Callable

from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.state_reader import ShardReader
from streamdetect.daemon.topics import prepare_topics
from streamdetect.daemon.worker import Worker
from streamdetect.kafka.port import BrokerError, Cluster, Partition
from streamdetect.outputs.metrics import Metrics, total
from streamdetect.outputs.registry import Outputs
from streamdetect.outputs.skips import SkipLog
from streamdetect.outputs.status import Status
from streamdetect.outputs.terminal import printable
from streamdetect.types.times import SECOND

_log = logging.getLogger(__name__)

_STATUS_SECONDS = 0.5
_LOG_SECONDS = 10.0
_QUIET_LOG_SECONDS = 300.0
_GRACE_SECONDS = 2.0  # A rebalance fails commits too, and is no cause for a warning.
_REBALANCE_SECONDS = 10.0
_LAST_SNAPSHOTS_SECONDS = 2.0  # Nobody scores meanwhile, and a replay gives the same state.
_STOP_SECONDS = 15.0  # Kubernetes kills a pod 30 s after asking it to stop.


class Daemon:
    def __init__(self, config: Config, cluster: Cluster, diagnose: Callable[[], str | None]) -> None:
        self.state_reader = ShardReader(config)
        self.metrics = Metrics(self.state_reader)
        self.outputs = Outputs(self.state_reader, self.metrics)
        self._cluster, self._diagnose = cluster, diagnose
        self._worker: Worker | None = None
        self._failing_since: float | None = None
        self._warned, self._began, self._skips = False, wall_clock(), SkipLog(self.metrics)
        self._logged_at, self._logged_points, self._logged_unfinished = 0.0, 0.0, False

    @property
    def status(self) -> Status:
        return self.state_reader.status

    def step(self) -> None:
        try:
            self._work()
        except BrokerError as error:
            self._stumble(error)
        if time.monotonic() - self.status.taken > _STATUS_SECONDS:
            self._report()

    def stop(self) -> None:
        """Publish what is left, save snapshots and leave the group, as far as the broker allows."""
        worker, began = self._worker, time.monotonic()
        if not worker:
            return
        while not self._warned and time.monotonic() - began < _STOP_SECONDS:
            worker.wind_down(snapshots=time.monotonic() - began < _LAST_SNAPSHOTS_SECONDS)
            self.step()
            if worker.saved:
                break
        if worker.saved and not any(task.has_unsaved for task in worker.tasks.values()):
            _log.info("Stopped, with all state saved")
        else:
            _log.info("Stopped; the next start will replay the points since the last snapshots")

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None

    def _work(self) -> None:
        config = self.state_reader.config
        if self._worker and self._warned and prepare_topics(self._cluster, config) != self._worker.topics:
            self.close()  # Its topics were deleted.
        self._worker = self._worker or Worker(config, self._cluster, self.metrics, self.outputs)
        self._worker.follow(config)
        self._worker.after_outage |= self._warned  # The producers have to catch up too.
        self._worker.step()
        if self._worker.writable:
            if self._warned:
                _log.info("Kafka is back")
            self._failing_since, self._warned = None, False

    def _stumble(self, error: BrokerError) -> None:
        _log.debug("Retrying: %s", error)
        worker, now = self._worker, time.monotonic()
        self._failing_since = self._failing_since or now
        if not self._warned and (not worker or now - self._failing_since > _GRACE_SECONDS):
            cause = printable(self._diagnose() or str(error))
            _log.warning(
                "Waiting for Kafka at %s: %s", self.state_reader.config.kafka.bootstrap_servers, cause
            )
            self._warned = True
        time.sleep(0.2)

    def _report(self) -> None:
        worker = self._worker
        self.state_reader.shards = shards = worker.shards if worker else {}
        if not worker:
            self.state_reader.status = Status("waiting for Kafka")
            self.metrics.show(self.status)
            return
        engines = [shard.engine for shard in worker.shards.values()]
        censuses = [engine.census() for engine in engines]
        series = sum(map(Counter, censuses), Counter[str]())
        warmth = sum(
            engine.warm_up() * each["warming"] for engine, each in zip(engines, censuses, strict=True)
        )
        tasks = [task for log, task in worker.tasks.items() if log.topic == worker.topics.points]
        stage = worker.tasks.get(Partition(worker.topics.evidence, 0))
        share = worker.repartitioner.share if worker.repartitioner else None
        through = min(
            (shard.merge.passed_on_through or self._began for shard in shards.values()), default=None
        )
        silences = engines[0].inspector.silences() if engines else []  # Every shard has all.
        phase = self._phase(worker)
        if phase == "joining the group" and self.status.phase in ("running", "restoring"):
            _log.warning("Scoring waits for the group to finish its rebalance")
        self.state_reader.status = status = Status(
            phase,
            partitions=sorted(worker.shards),
            of_partitions=worker.topics.partitions,
            inputs=None if worker.inputs is None else sorted(worker.inputs),
            series=series,
            warm_up=warmth / max(series["warming"], 1),
            unread=share.lag() if share else 0,
            blocked=[str(each) for each in share.blocked] if share else [],
            held=sum(shard.merge.size for shard in shards.values()),
            unscored=worker.unscored,
            behind=None if through is None else max(wall_clock() - through, 0) / SECOND,
            open_events=[event for task in tasks for event in task.open.values()],
            recent_events=[event for task in tasks for event in task.recent],
            runs_incidents=bool(stage),
            open_incidents=list(stage.open.values()) if stage else (),
            recent_incidents=stage.recent if stage else (),
            silences=[each for each in silences if each.is_on(wall_clock())],
            feedback=engines[0].inspector.feedback() if engines else (),
            answers_problem=worker.relay.problem,
            inherited=ChainMap(*(task.inherited for task in worker.tasks.values())),
        )
        self.metrics.show(status)
        self._log_progress(status)
        self._skips.report(status.taken)

    def _phase(self, worker: Worker) -> str:
        if self._warned:
            return "waiting for Kafka"
        if worker.stopping:
            return "stopping"
        if not worker.lease or time.monotonic() - worker.verified_at > _REBALANCE_SECONDS:
            return "joining the group"
        return "running" if worker.settled else "restoring"

    def _log_progress(self, status: Status) -> None:
        points, since = total(self.metrics.points), status.taken - self._logged_at
        unfinished = bool(not points or status.series["warming"] or status.unread > 100_000)
        is_news = points > self._logged_points and (unfinished or self._logged_unfinished)
        if status.ready and since > (_LOG_SECONDS if is_news else _QUIET_LOG_SECONDS):
            _log.info("Scored %s points; %s", f"{points:,.0f}", status.summary())
            self._logged_at, self._logged_points, self._logged_unfinished = status.taken, points, unfinished
