"""What the daemon relies on in the port, on both clients, and the faults that each would otherwise show."""

import logging
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from itertools import cycle

import confluent_kafka
import pytest
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.producer.producer_batch import ProducerBatch
from kafka.producer.transaction_manager import TransactionManager
from kafka.structs import ConsumerGroupMetadata, MemberState

from streamdetect.config.daemon import KafkaConfig
from streamdetect.daemon.topics import scan
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.confluent.connection import open_client
from streamdetect.kafka.port import (
    BrokerError,
    Commit,
    CommittedOffset,
    Outgoing,
    OutOfRangeError,
    Partition,
    TopicDeniedError,
    TopicSpec,
)
from streamdetect.types.errors import StreamdetectError
from tests.broker import free_port
from tests.conftest import CLIENTS
from tests.daemon.sites import wait_for

only_kafka_python = pytest.mark.parametrize("client", ["kafka-python"])
only_confluent = pytest.mark.parametrize("client", ["confluent"])


@pytest.fixture
def join(site):
    site.create_input(2)
    with ExitStack() as stack:
        yield lambda name="", **options: stack.enter_context(
            closing(KafkaCluster(site.config(**options)).join(site.input, name))
        )


@pytest.fixture
def reader(site):
    site.create_input(2)
    with closing(site.cluster.reader(patience=0.01)) as reader:
        yield reader


def owning(member, count):
    return wait_for(lambda: (lease := member.lease()) and len(lease.partitions) == count and lease)


def writing(site, value, number=0):
    return Commit(
        [Outgoing(site.input, None, value, 0)],
        committed_offsets={Partition(site.input, number): CommittedOffset(7, "t")},
    )


def settled_offsets(site, member):
    both = [Partition(site.input, number) for number in (0, 1)]
    return wait_for(lambda: (found := member.committed_offsets(both)) is not None and [found])[0]


def went_through(member, commit):
    with suppress(BrokerError):
        if lease := member.lease():
            member.commit(commit, lease)
            return True
    return False


def committed(site, member):
    committed_offsets = settled_offsets(site, member)
    return [record.value for record in site.read(site.input)], [each.partition for each in committed_offsets]


def test_a_past_generation_is_refused_and_its_offsets_do_not_join_the_next_transaction(site, join):
    member = join()
    old = owning(member, 2)
    owning(join(), 1)
    current = owning(member, 1)
    with pytest.raises(BrokerError):
        member.commit(writing(site, b"refused", 0), old)
    member.commit(writing(site, b"good", 1), current)
    assert committed(site, member) == ([b"good"], [1])
    assert site.ends(site.input)[Partition(site.input, 0)] == 2  # With its marker: no reader saw the other.


def test_a_rebalance_needs_nothing_from_the_thread_that_scores(join):
    busy = join()
    owning(busy, 2)
    taken = owning(join(), 1)  # While `busy` is not called at all.
    assert owning(busy, 1).partitions == {0, 1} - taken.partitions


def test_a_generation_that_moves_no_partition_renews_the_lease(site, join):
    member = join()
    owning(member, 2)
    owning(join(), 1)
    old = owning(member, 1)
    owning(join(), 0)
    new = wait_for(lambda: (lease := member.lease()) != old and lease)
    member.commit(writing(site, b"good"), new)
    assert (new.partitions, committed(site, member)) == (old.partitions, ([b"good"], [0]))


def test_a_group_that_another_program_uses_is_refused(site, join):
    with closing(KafkaConsumer(site.input, bootstrap_servers=site.address, group_id=site.group)) as other:
        wait_for(lambda: other.poll(3_000) or other.assignment())
        member = join()
        with pytest.raises(StreamdetectError, match="another program uses this group"):
            wait_for(member.lease)


def test_marks_are_unknown_while_a_transaction_could_change_them(site, join):
    member, first = join(), Partition(site.input, 0)
    with site.producer(transactional_id=site.group) as other:
        other.init_transactions()
        other.begin_transaction()
        other.send_offsets_to_transaction({TopicPartition(*first): OffsetAndMetadata(3, "", -1)}, site.group)
        assert (member.committed_offsets([first]), member.committed_offsets([first], stable=False)) == (
            None,
            {},
        )
        other.commit_transaction()
    assert settled_offsets(site, member) == {first: CommittedOffset(3)}


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_either_client_reads_a_mark_as_it_was_written(site, join, guarantee):
    members = [join(guarantee=guarantee), *(join(client=name) for name in CLIENTS)]
    for length in range(1, 40):  # What lies past a token's end in memory depends on its length.
        commit = Commit(committed_offsets={Partition(site.input, 0): CommittedOffset(length, "t" * length)})
        wait_for(lambda commit=commit: went_through(members[0], commit))
        assert [settled_offsets(site, member) for member in members] == [commit.committed_offsets] * 3


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_members_see_each_other_and_one_without_partitions_commits_for_another_topic(site, join, guarantee):
    site.cluster.create([TopicSpec(site.output, 20)])
    names = ["", "a.b_c-1,d:2" * 500, "third"]
    with closing(KafkaCluster(site.config())) as cluster:
        assert wait_for(lambda: _once_answered(cluster.members)) == [{}]
        members = []
        for name, count in zip(names, (2, 1, 0), strict=True):
            members.append(join(name, guarantee=guarantee))
            owning(members[-1], count)
        leases = [owning(member, count) for member, count in zip(members, (1, 1, 0), strict=True)]
        shown = dict(zip((lease.member for lease in leases), ["streamdetect", *names[1:]], strict=True))
        assert wait_for(cluster.members) == shown
        committed_offsets = {
            Partition(site.output, number): CommittedOffset(number, "t" * 60) for number in range(20)
        }
        members[2].commit(Commit(committed_offsets=committed_offsets), leases[2])
        assert (
            wait_for(lambda: members[0].committed_offsets([*committed_offsets, Partition(site.input, 0)]))
            == committed_offsets
        )
        join("fourth")
        wait_for(lambda: len(cluster.members() or ()) == 4)
        with pytest.raises(BrokerError):
            members[2].commit(Commit(committed_offsets=committed_offsets), leases[2])


def _once_answered(ask):
    with suppress(BrokerError):  # A new broker has no group coordinator yet.
        return [ask()]


def test_old_records_are_deleted_and_settings_changed_where_the_broker_allows(site):
    site.cluster.create([TopicSpec(site.input, 2, {"retention.ms": "9000000"})])
    both = [Partition(site.input, number) for number in (0, 1)]
    site.cluster.publish(Outgoing(site.input, b"key", b"", n % 2) for n in range(10))
    site.cluster.delete_before(dict(zip(both, (2, 5), strict=True)))
    assert site.cluster.starts(both) == dict(zip(both, (2, 5), strict=True))
    for offsets in (dict.fromkeys(both, 99), {Partition(site.output, 0): 1}):
        with pytest.raises(BrokerError):
            site.cluster.delete_before(offsets)
    with pytest.raises(TopicDeniedError, match="nonsense"):
        site.cluster.configure(site.input, {"nonsense": "1"})
    site.cluster.configure(site.input, {"cleanup.policy": "compact"})
    wait_for(lambda: site.cluster.setting(site.input, "cleanup.policy") == "compact")
    assert site.cluster.setting(site.input, "retention.ms") == "9000000"
    with pytest.raises(TopicDeniedError):
        site.cluster.delete_before(dict.fromkeys(both, 5))


def test_a_mark_from_another_program_is_read(site, join):
    first = TopicPartition(site.input, 0)
    member = join()
    with site.producer(transactional_id=site.group) as other:
        other.init_transactions()
        for length in range(1, 40):
            other.begin_transaction()
            other.send_offsets_to_transaction({first: OffsetAndMetadata(3, "x" * length, -1)}, site.group)
            other.commit_transaction()
            [committed] = settled_offsets(site, member).values()
            assert (committed.offset, committed.token[:length]) == (3, "x" * length)


def test_a_send_that_the_broker_refuses_fails_its_commit(site, join):
    site.cluster.create([TopicSpec(site.output, 1, {"max.message.bytes": "200"})])
    member, commit = join(), writing(site, b"beside it")
    commit.output.append(Outgoing(site.output, None, bytes(1_000)))
    with pytest.raises(StreamdetectError, match=rf"to {site.output}.*raise max\.message\.bytes"):
        member.commit(commit, owning(member, 2))
    assert committed(site, member) == ([], [])
    with pytest.raises(StreamdetectError, match=r"raise max\.message\.bytes"):
        site.cluster.publish(commit.output[1:])


def test_records_of_900_kb_go_through_and_one_over_any_limit_is_named(site, join):
    member, sizes = join(), [200_000, 921_600, 921_600, 10, 921_600]
    commit = writing(site, b"event")
    commit.changes = [Outgoing(site.input, b"k" * 20_000, bytes(size), 1) for size in sizes]
    member.commit(commit, owning(member, 2))
    settled_offsets(site, member)
    assert sorted(len(record.value) for record in site.read(site.input)) == sorted([5, *sizes])
    with pytest.raises(StreamdetectError, match="has 1,500,000 bytes, and none over 1 MiB"):
        member.commit(writing(site, bytes(1_500_000)), owning(member, 2))


def test_a_broker_too_old_to_fence_is_refused(site, join, monkeypatch):
    member = join()
    lease = owning(member, 2)
    monkeypatch.setitem(KafkaProducer.DEFAULT_CONFIG, "api_version", (2, 4))
    with pytest.raises(StreamdetectError, match="at_least_once"):
        member.commit(writing(site, b"unfenced"), lease)


def test_a_reader_passes_aborted_records_and_stops_at_an_open_transaction(site, reader):
    first = Partition(site.input, 0)
    with site.producer(transactional_id=site.group) as producer:
        producer.init_transactions()
        for value, end in [(b"kept", producer.commit_transaction), (b"gone", producer.abort_transaction)]:
            producer.begin_transaction()
            producer.send(site.input, value, partition=0).get(60)
            end()
        producer.begin_transaction()
        producer.send(site.input, b"open", partition=0).get(60)
        for _ in range(2):  # It can go back, too.
            assert [each.value for records in scan(reader, first, 0, 4) for each in records] == [b"kept"]
        assert (reader.poll([first], 0.2), reader.position(first)) == ({}, 4)
        assert (site.cluster.stable_ends([first]), site.cluster.ends([first])) == ({first: 4}, {first: 5})


@only_kafka_python
def test_a_partition_that_is_left_out_for_a_while_loses_and_repeats_nothing(site, reader):
    both, count = [Partition(site.input, number) for number in (0, 1)], 25_000
    site.cluster.publish(Outgoing(site.input, None, bytes(100), n % 2) for n in range(2 * count))
    offsets = {partition: [] for partition in both}
    for partition in both:
        reader.seek(partition, 0)
    for wanted in cycle([both, both[:1], both[1:]]):
        for partition, records in reader.poll(wanted, 0.2).items():
            assert partition in wanted
            offsets[partition] += (record.offset for record in records)
        if all(reader.position(partition) == count for partition in both):
            break
    assert list(offsets.values()) == [list(range(count))] * 2


@only_kafka_python
def test_deleted_records_are_reported_and_cost_no_other_partition_any(site, reader):
    gone, whole = (Partition(site.input, number) for number in (0, 1))
    site.cluster.publish(Outgoing(site.input, None, b"", n % 2) for n in range(10))
    with site.admin() as admin:
        admin.delete_records({TopicPartition(*gone): 3})
    reader.seek(gone, 0)
    reader.seek(whole, 0)
    read = []
    with pytest.raises(OutOfRangeError) as raised:
        wait_for(lambda: read.extend(reader.poll([gone, whole], 0.1).get(whole, ())))
    wait_for(lambda: read.extend(reader.poll([whole], 0.1).get(whole, ())) or len(read) >= 5)
    assert (list(raised.value.partitions), [record.offset for record in read]) == ([gone], [0, 1, 2, 3, 4])


@only_kafka_python
def test_a_seek_leaves_no_error_of_the_old_position_behind(site, reader):
    partition = Partition(site.input, 0)
    site.cluster.publish([Outgoing(site.input, None, b"", 0)])
    reader.seek(partition, 0)
    wait_for(lambda: reader.poll([partition], 0.1))
    reader.seek(partition, 50)
    with suppress(OutOfRangeError):
        reader.poll([partition], 0)
    time.sleep(1)
    reader.seek(partition, 0)
    assert wait_for(lambda: reader.poll([partition], 0.1))[partition][0].offset == 0


@only_confluent
def test_both_clients_place_keys_and_see_topics_and_records_alike(site):
    site.create_input(7)
    keys, seen = [b"", *(f"cpu{{host={number}}}".encode() for number in range(200))], []
    with ExitStack() as stack:
        clusters = [stack.enter_context(closing(KafkaCluster(site.config(client=name)))) for name in CLIENTS]
        for cluster in clusters:
            cluster.publish(Outgoing(site.input, key, None, headers=[("h", key)]) for key in keys)
        for site.cluster in clusters:
            records = site.read(site.input)
            fields = [
                (r.topic, r.partition, r.offset, r.timestamp, r.key, r.value, r.headers) for r in records
            ]
            seen.append((site.cluster.topics([site.input]), sorted(fields)))
    assert seen[0] == seen[1]
    assert (len(records), len({(record.key, record.partition) for record in records})) == (402, 201)


def test_a_failed_connection_leaves_no_thread_behind_and_prints_nothing(client, capfd, caplog):
    before = set(threading.enumerate())
    caplog.set_level(logging.DEBUG, "streamdetect")
    with pytest.raises(BrokerError):
        KafkaCluster(KafkaConfig(bootstrap_servers=f"127.0.0.1:{free_port()}", client=client)).topics(["any"])
    wait_for(lambda: set(threading.enumerate()) <= before, 20)
    ours = {record.levelname for record in caplog.records if record.name.startswith("streamdetect")}
    assert (capfd.readouterr().err, ours) == ("", {"DEBUG"} if client == "confluent" else set())


@pytest.mark.parametrize("command", ["run", "check", "tail"])
def test_a_missing_extra_is_named(command):
    script = "import sys; sys.modules['confluent_kafka'] = None; import streamdetect.__main__"
    settings = ["--set=kafka.client=confluent", f"--set=kafka.bootstrap_servers=127.0.0.1:{free_port()}"]
    done = subprocess.run([sys.executable, "-c", script, command, *settings], capture_output=True, text=True)
    assert (done.returncode, "pip install 'streamdetect[confluent]'" in done.stderr) == (1, True), done.stderr


@only_confluent
def test_a_member_evicted_while_it_is_given_partitions_gets_no_lease(site, join):
    member = join()
    owning(member, 2)
    with closing(confluent_kafka.Consumer({"group.id": site.group, "log_level": 0})) as outsider:
        member._membership._grant(outsider, [])
    assert member.lease() is None


@only_confluent
def test_a_member_that_can_never_join_again_says_so(site, join, monkeypatch):
    """The broker's fence on a second member with the same static id is a fatal error that can be staged."""

    def static(kind, config, options):
        return open_client(kind, config, options | {"group.instance.id": "same"})

    monkeypatch.setattr("streamdetect.kafka.confluent.membership.open_client", static)
    fenced = join()
    owning(fenced, 2)
    owning(join(), 2)
    with pytest.raises(StreamdetectError, match="left the group for good"):
        wait_for(lambda: fenced.lease() and False, 20)


@only_confluent
def test_a_call_that_overruns_its_own_timeout_ends_and_is_aborted(site, join, monkeypatch):
    released = threading.Event()

    class Stuck(confluent_kafka.Producer):
        def send_offsets_to_transaction(self, *_):
            released.wait()

    member = join(session_timeout="6s")
    lease = owning(member, 2)
    with monkeypatch.context() as patch, pytest.raises(BrokerError, match="no answer"):
        patch.setattr(confluent_kafka, "Producer", Stuck)
        member.commit(writing(site, b"unanswered"), lease)
    assert committed(site, member) == ([], [])
    released.set()


@only_kafka_python
def test_a_join_is_never_thrown_away_between_polls(join):
    assert owning(join(), 2).generation.generation_id == 1


@only_kafka_python
def test_a_commit_that_gets_no_answer_ends_and_is_aborted(site, join, monkeypatch):
    member = join(session_timeout="6s")
    lease = owning(member, 2)
    commit = KafkaProducer.commit_transaction

    def unanswered(producer):
        patch.setattr(TransactionManager, "next_request_handler", lambda *_, **__: None)
        commit(producer)

    with monkeypatch.context() as patch, pytest.raises(BrokerError, match="no answer"):
        patch.setattr(KafkaProducer, "commit_transaction", unanswered)
        member.commit(writing(site, b"unanswered"), lease)
    assert committed(site, member) == ([], [])


@only_kafka_python
def test_an_expired_send_fails_its_commit(site, join, monkeypatch):
    member = join()
    lease = owning(member, 2)
    with monkeypatch.context() as patch, pytest.raises(BrokerError):
        patch.setattr(ProducerBatch, "has_reached_delivery_timeout", lambda *_, **__: True)
        member.commit(writing(site, b"expired"), lease)
    assert committed(site, member) == ([], [])


@only_kafka_python
def test_an_evicted_or_rejoining_member_has_no_lease(site, join, monkeypatch):
    member = join()
    current = owning(member, 2).generation._replace(state=MemberState.STABLE)
    evicted = ConsumerGroupMetadata(site.group, state=MemberState.STABLE)
    for shown in (current._replace(generation_id=current.generation_id + 1), evicted):
        monkeypatch.setattr(KafkaConsumer, "group_metadata", lambda _, shown=shown: shown)
        assert member.lease() is None
