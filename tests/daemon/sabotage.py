"""Runs streamdetect with faults patched in: `python -m tests.daemon.sabotage FAULT,FAULT run ...`."""

import os
import signal
import sys
from dataclasses import replace
from functools import cache

from confluent_kafka import Consumer
from kafka.structs import ConsumerGroupMetadata

from streamdetect.cli import main
from streamdetect.daemon import snapshots, worker
from streamdetect.daemon.restore import Restorer
from streamdetect.engine.core import Engine
from streamdetect.kafka.member import KafkaMember


def around(owner, name):
    def patch(wrapper):
        original = getattr(owner, name)
        setattr(owner, name, lambda *arguments: wrapper(original, *arguments))

    return patch


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def has_events(commit):
    return any(record.topic.endswith("-out") for record in commit.output)


@cache
def no_generation(client, group):
    """What a consumer shows that is not a member of its group."""
    if client == "confluent":
        return Consumer({"group.id": group, "log_level": 0}).consumer_group_metadata()
    return ConsumerGroupMetadata(group)


def no_fencing():
    @around(KafkaMember, "_transact")
    def _(transact, self, commit, lease):
        generation = no_generation(self._config.client, self._config.group_id)
        transact(self, commit, replace(lease, generation=generation))


def no_changelog():
    @around(Restorer, "_read_changelog")
    def _(read_changelog, *arguments):
        head, _ = yield from read_changelog(*arguments)
        return head, []


def freeze_before_publishing():
    frozen = []

    @around(KafkaMember, "commit")
    def _(commit, self, writes, lease):
        if has_events(writes) and not frozen:
            frozen.append(True)
            print("Freezing", file=sys.stderr, flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
        commit(self, writes, lease)


def _die_with_events_in(step):
    @around(KafkaMember, "_transact")
    def _(transact, self, commit, lease):
        if has_events(commit):
            setattr(type(self._producer), step, lambda *_: die())
        transact(self, commit, lease)


def die_before_offsets():
    _die_with_events_in("send_offsets")


def die_before_commit():
    _die_with_events_in("commit")


def die_in_snapshot():
    snapshots._PIECE_BYTES = worker._SNAPSHOT_BYTES_PER_COMMIT = 200

    @around(worker.Worker, "_confirm")
    def _(confirm, self, log):
        confirm(self, log)
        upload = self.tasks[log].upload
        if upload and sum(upload.manifest.parts) >= 2:
            die()


def die_in_restore():
    Engine.reconcile = lambda *_: die()


if __name__ == "__main__":
    for fault in sys.argv[1].split(","):
        globals()[fault]()
    sys.exit(main(sys.argv[2:]))
