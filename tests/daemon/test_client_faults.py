"""Faults of kafka-python 3.0.13 that the adapter has to hide."""

import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest
from kafka import KafkaConsumer, KafkaProducer
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.transaction_manager import TransactionManager
from kafka.structs import ConsumerGroupMetadata, MemberState

from streamdetect.adapters.kafka.cluster import KafkaCluster
from streamdetect.adapters.kafka.member import KafkaMember
from streamdetect.adapters.kafka.port import BrokerError, Commit, Mark, Outgoing, Partition
from streamdetect.domain.config.daemon import KafkaConfig
from streamdetect.domain.errors import StreamdetectError
from tests.broker import free_port
from tests.daemon.sites import wait_for


@pytest.fixture
def join(site):
    site.create_input(2)
    config = KafkaConfig(bootstrap_servers=site.address, group_id=site.group, session_timeout="6s")
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(KafkaMember(config, site.input)))


def owning(member, count):
    return wait_for(lambda: (lease := member.lease()) and len(lease.partitions) == count and lease)


def writing(site, value, number=0):
    return Commit([Outgoing(site.input, None, value, 0)], marks={Partition(site.input, number): Mark(7, "t")})


def committed(site, member):
    both = [Partition(site.input, number) for number in (0, 1)]
    (marks,) = wait_for(lambda: (found := member.marks(both)) is not None and [found])
    return [record.value for record in site.read(site.input)], [each.partition for each in marks]


def test_refused_offsets_do_not_join_the_next_transaction(site, join):
    member = join()
    lease = owning(member, 2)
    with pytest.raises(BrokerError):
        member.commit(writing(site, b"refused", 0), replace(lease, generation=lease.generation + 5))
    member.commit(writing(site, b"good", 1), lease)
    assert committed(site, member) == ([b"good"], [1])


def test_a_join_is_never_thrown_away_between_polls(join):
    assert owning(join(), 2).generation == 1


def test_a_rebalance_needs_nothing_from_the_thread_that_scores(join):
    busy = join()
    owning(busy, 2)
    taken = owning(join(), 1)  # While `busy` is not called at all.
    assert owning(busy, 1).partitions == {0, 1} - taken.partitions


def test_a_commit_that_gets_no_answer_ends_and_is_aborted(site, join, monkeypatch):
    member = join()
    lease = owning(member, 2)
    commit = KafkaProducer.commit_transaction

    def unanswered(producer):
        patch.setattr(TransactionManager, "next_request_handler", lambda *_, **__: None)
        commit(producer)

    with monkeypatch.context() as patch, pytest.raises(BrokerError, match="no answer"):
        patch.setattr(KafkaProducer, "commit_transaction", unanswered)
        member.commit(writing(site, b"unanswered"), lease)
    assert committed(site, member) == ([], [])


def test_an_expired_send_fails_its_commit(site, join, monkeypatch):
    member = join()
    lease = owning(member, 2)
    with monkeypatch.context() as patch, pytest.raises(BrokerError):
        patch.setattr(ProducerBatch, "has_reached_delivery_timeout", lambda *_, **__: True)
        member.commit(writing(site, b"expired"), lease)
    assert committed(site, member) == ([], [])


def test_an_evicted_member_cannot_commit(site, join, monkeypatch):
    member = join()
    old = owning(member, 2)
    owning(join(), 1)
    current = owning(member, 1)
    evicted = ConsumerGroupMetadata(site.group, state=MemberState.STABLE)
    rejoining = evicted._replace(generation_id=current.generation + 1, member_id=current.member)
    for shown in (rejoining, evicted):
        monkeypatch.setattr(KafkaConsumer, "group_metadata", lambda _, shown=shown: shown)
        assert member.lease() is None
    with pytest.raises(BrokerError):
        member.commit(writing(site, b"stale"), old)
    assert committed(site, member) == ([], [])


def test_a_broker_too_old_to_fence_is_refused(site, join, monkeypatch):
    member = join()
    lease = owning(member, 2)
    monkeypatch.setitem(KafkaProducer.DEFAULT_CONFIG, "api_version", (2, 4))
    with pytest.raises(StreamdetectError, match="at_least_once"):
        member.commit(writing(site, b"unfenced"), lease)


def test_a_failed_connection_leaves_no_thread_behind():
    def threads():
        return set(threading.enumerate())

    before = threads()
    with pytest.raises(BrokerError):
        KafkaCluster(KafkaConfig(bootstrap_servers=f"127.0.0.1:{free_port()}")).topics(["any"])
    wait_for(lambda: threads() <= before, 20)
