"""TLS, SASL and access control on a real broker."""

import base64
import contextlib
import os
import socket
import sys
import time

import pytest
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)

from streamdetect.cli import main
from streamdetect.config.daemon import KafkaConfig
from streamdetect.config.sources import load_config
from streamdetect.daemon.topics import prepare_topics
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.port import (
    BrokerError,
    Commit,
    CommittedOffset,
    Outgoing,
    Partition,
    TopicDeniedError,
)
from streamdetect.kafka.security import load_security
from streamdetect.types.errors import StreamdetectError
from tests.broker import free_port
from tests.conftest import CLIENTS
from tests.connections.commands import (
    arguments,
    check,
    create_topic,
    own_names,
    read_topic,
    running,
    send,
    spiking,
    unique,
    wait_for_points,
    with_spike,
)
from tests.connections.secured import KEY_PASSWORD, PASSWORD, broker_arguments, write_certificates
from tests.connections.token_server import CLIENT_SECRET, TokenServer
from tests.daemon.sites import wait_for
from tests.formats import producers

TRUST = {"kafka.tls.ca_file": "ca.pem"}
IDENTITY = {"kafka.tls.cert_file": "client.crt", "kafka.tls.key_file": "client.key"}
UNLOCKED = TRUST | IDENTITY | {"kafka.tls.key_password": KEY_PASSWORD}
NO_TLS = {"kafka.tls.enabled": "false"}


def login(mechanism, password=PASSWORD, username="admin"):
    source = "kafka.sasl.password_file" if password.endswith(".txt") else "kafka.sasl.password"
    return {"kafka.sasl.mechanism": mechanism, "kafka.sasl.username": username, source: password}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    write_certificates(folder)
    (folder / "password.txt").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
    with contextlib.chdir(folder):
        yield folder


@pytest.fixture(scope="module")
def token_server(folder):
    with TokenServer(folder) as server:
        yield server


@pytest.fixture
def oauth(token_server, monkeypatch):
    monkeypatch.setattr("streamdetect.kafka.tokens._shared", [])
    monkeypatch.setattr(token_server, "forms", [])
    return TRUST | {
        "kafka.sasl.mechanism": "oauthbearer",
        "kafka.sasl.oauth.token_url": token_server.url,
        "kafka.sasl.oauth.client_id": "admin",
        "kafka.sasl.oauth.client_secret": CLIENT_SECRET,
        "kafka.sasl.oauth.extensions.logicalCluster": "lkc-1",
        "kafka.sasl.oauth.tls.ca_file": "ca.pem",
    }


@pytest.fixture(scope="module")
def secured(start_broker, folder, token_server):
    return start_broker(*broker_arguments(folder))


@pytest.fixture(scope="module")
def topic(secured):
    name = create_topic(secured.address)
    send(secured.address, name, with_spike(producers.own, "web-1"))
    return name


@pytest.fixture
def via(secured, topic, client):
    return lambda listener: (
        {"kafka.bootstrap_servers": secured.addresses[listener], "input.topic": topic} | own_names(client)
    )


def test_check_changes_nothing(secured, via, capsys):
    def state():
        with KafkaAdminClient(bootstrap_servers=secured.address) as admin:
            topics = set(admin.list_topics()) - {"__consumer_offsets"}  # The broker makes this one itself.
            return topics, admin.list_groups(), admin.list_transactions()

    before = state()
    assert check(capsys, via("PLAINTEXT"))[0] == 0
    assert check(capsys, via("PLAINTEXT") | {"input.topic": "absent"})[0] == 1
    assert state() == before


@pytest.mark.parametrize(
    ("listener", "settings"),
    [
        ("TLS", TRUST),
        ("MISNAMED", TRUST | {"kafka.tls.verify_hostname": "false"}),
        ("MTLS", UNLOCKED),
        ("MTLS", TRUST | {"kafka.tls.cert_file": "client.pem", "kafka.tls.key_password": KEY_PASSWORD}),
        ("LOGIN", TRUST | login("PLAIN")),
        ("LOGIN", TRUST | login("scram-sha-256")),
        ("LOGIN", TRUST | login("SCRAM-SHA-512", "password.txt")),
        ("CLEAR", NO_TLS | login("PLAIN")),
    ],
)
def test_each_way_to_connect(via, capsys, listener, settings):
    status, output = check(capsys, via(listener) | settings)
    assert status == 0, output
    assert 'cpu_load{host="web-1",site="a"}' in output
    assert "s3cret" not in output


@pytest.mark.parametrize("client", ["confluent"])  # The diagnosis comes before either client is used.
@pytest.mark.parametrize(
    ("listener", "settings", "status", "words"),
    [
        ("TLS", {}, 1, "set kafka.tls.enabled=true"),
        ("TLS", {"kafka.tls.enabled": "true"}, 1, "set kafka.tls.ca_file"),
        ("TLS", {"kafka.tls.ca_file": "foreign-ca.pem"}, 1, "is not trusted"),
        ("TLS", TRUST | login("PLAIN"), 1, "takes no login"),
        ("MISNAMED", TRUST, 1, "use a name that it lists"),
        ("MTLS", TRUST, 1, "check kafka.tls.cert_file"),
        ("MTLS", TRUST | {"kafka.tls.cert_file": "foreign.pem"}, 1, "check kafka.tls.cert_file"),
        ("LOGIN", TRUST, 1, "wants a login"),
        ("LOGIN", TRUST | login("PLAIN", "wrong-s3cret"), 1, "refused the PLAIN login"),
        ("LOGIN", TRUST | login("SCRAM-SHA-512", "wrong-s3cret"), 1, "refused the SCRAM-SHA-512 login"),
        ("CLEAR", login("PLAIN"), 1, "does not speak TLS"),  # No password in the clear unless asked for.
        ("CLEAR", NO_TLS | login("SCRAM-SHA-256"), 1, "does not offer SCRAM-SHA-256"),
        ("CONTROLLER", {}, 1, "is a controller"),
        ("TLS", {"kafka.tls.ca_file": "absent.pem"}, 2, "cannot read kafka.tls.ca_file absent.pem"),
        ("TLS", {"kafka.tls.ca_file": "password.txt"}, 2, "holds no PEM certificate"),
        ("MTLS", TRUST | IDENTITY, 2, "needs the right kafka.tls.key_password"),
        (
            "MTLS",
            UNLOCKED | {"kafka.tls.key_password": "wrong-s3cret"},
            2,
            "needs the right kafka.tls.key_password",
        ),
        ("MTLS", UNLOCKED | {"kafka.tls.key_file": "foreign.key"}, 2, "not the key of cert_file"),
        ("MTLS", UNLOCKED | {"kafka.tls.key_file": "-----BEGIN PRIVATE KEY-----s3cret"}, 2, "cannot read"),
        ("LOGIN", login("PLAIN", "typed-s3cret.txt"), 2, "cannot read kafka.sasl.password_file"),
        ("LOGIN", {"kafka.sasl.password": PASSWORD}, 2, "needs a username"),
        ("LOGIN", {"kafka.sasl.pasword": PASSWORD}, 2, "did you mean kafka.sasl.password"),
    ],
)
def test_a_mistake_gets_its_cause_and_shows_no_secret(via, capsys, listener, settings, status, words):
    found, output = check(capsys, via(listener) | settings)
    assert (found, words in output) == (status, True), output
    assert "s3cret" not in output


@pytest.mark.parametrize(
    ("listener", "tls"),
    [("TLS", {"enabled": True}), ("TLS", {"ca_file": "foreign-ca.pem"}), ("MISNAMED", {"ca_file": "ca.pem"})],
)
def test_the_client_itself_refuses_a_certificate_that_it_cannot_trust(secured, client, listener, tls, capfd):
    config = KafkaConfig(bootstrap_servers=secured.addresses[listener], client=client, tls=tls)
    with pytest.raises(BrokerError):
        KafkaCluster(config).topics(["any"])
    assert capfd.readouterr().err == ""


def test_the_authorities_of_the_system_are_trusted(via, capsys, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    status, output = check(capsys, via("TLS") | {"kafka.tls.enabled": "true"})
    assert status == 0, output


def test_a_broker_that_is_away(capsys):
    status, output = check(capsys, {"kafka.bootstrap_servers": f"127.0.0.1:{free_port()}"})
    assert status == 1
    assert "no broker answers at 127.0.0.1" in output


def test_a_bootstrap_address_that_hangs_is_named_and_passed_over(via, capsys, monkeypatch):
    monkeypatch.setattr("streamdetect.kafka.kafka_python.probe.TIMEOUT_MS", 2_000)
    settings = via("PLAINTEXT")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hanging = f"127.0.0.1:{silent.getsockname()[1]}"
        settings["kafka.bootstrap_servers"] = f"{hanging}," * 5 + settings["kafka.bootstrap_servers"]
        status, output = check(capsys, settings)
    assert (status, output.count(f"note  broker    no broker answers at {hanging}")) == (0, 1), output


def test_oauth_asks_once_for_all_connections(via, oauth, token_server, capsys):
    asked = {"scope": "read write", "audience": "kafka"}
    status, output = check(capsys, via("LOGIN") | oauth | {f"kafka.sasl.oauth.{k}": asked[k] for k in asked})
    assert (status, "s3cret" in output) == (0, False), output
    assert token_server.forms == [{"grant_type": "client_credentials", **asked}]


@pytest.mark.parametrize("client", ["confluent"])
@pytest.mark.parametrize(
    ("settings", "answer", "status", "words"),
    [
        ({"client_secret": "wrong-s3cret"}, None, 1, "check kafka.sasl.oauth.client_id and its secret"),
        ({"tls.ca_file": "foreign-ca.pem"}, None, 1, "check kafka.sasl.oauth.tls.ca_file"),
        ({"token_url": f"http://127.0.0.1:{free_port()}/?s3cret"}, None, 1, "cannot be reached"),
        ({"audience": "other"}, None, 1, "refused the token"),
        ({"extensions.logicalCluster": "lkc-2"}, None, 1, "refused the token"),
        ({}, (400, {"error": "invalid_scope"}), 1, "check kafka.sasl.oauth.scope"),
        ({}, (200, {"access_token": "s3cret\x01"}), 1, "with no token"),
        ({}, (404, "s3cret"), 1, "answers HTTP 404"),
        ({"client_id": "null"}, None, 2, "needs a client"),
        ({"client_secret": "null", "client_secret_file": "s3cret"}, None, 2, "cannot read"),
        ({"extensions.auth": "s3cret"}, None, 2, "other than auth"),
    ],
    ids=range(11),
)
def test_an_oauth_mistake_gets_its_cause(
    via, oauth, token_server, capsys, monkeypatch, settings, answer, status, words
):
    monkeypatch.setattr(token_server, "answer", answer)
    found, output = check(
        capsys, via("LOGIN") | oauth | {f"kafka.sasl.oauth.{k}": settings[k] for k in settings}
    )
    assert (found, words in output, "s3cret" in output) == (status, True, False), output


def config_of(settings):
    return load_config(None, {}, [f"{key}={value}" for key, value in settings.items()])


def test_connections_outlive_their_tokens(secured, via, oauth, token_server, monkeypatch):
    monkeypatch.setattr(token_server, "lifetime", 15)
    partition = Partition(create_topic(secured.address), 0)
    with contextlib.ExitStack() as stack:
        cluster = stack.enter_context(contextlib.closing(KafkaCluster(config_of(via("LOGIN") | oauth).kafka)))
        member = stack.enter_context(contextlib.closing(cluster.join(partition.topic)))
        reader = stack.enter_context(contextlib.closing(cluster.reader(patience=0.01)))
        reader.seek(partition, 0)
        lease, until = wait_for(member.lease), time.monotonic() + 18
        while time.monotonic() < until:
            committed_offsets = {partition: CommittedOffset(cluster.ends([partition])[partition])}
            member.commit(
                Commit([Outgoing(partition.topic, None, b"event")], committed_offsets=committed_offsets),
                lease,
            )
            wait_for(lambda: reader.poll([partition], 0.1), 30)
            time.sleep(0.2)
        assert (member.lease(), len(token_server.forms) > 1) == (lease, True)


def test_the_old_token_serves_while_the_server_is_away(oauth, token_server, monkeypatch, caplog):
    tokens, now = load_security(config_of(oauth).kafka).tokens, time.time()
    first = tokens.current()
    monkeypatch.setattr(token_server, "answer", (503, ""))
    monkeypatch.setattr(time, "time", lambda: now + 400)
    assert (tokens.current(), "HTTP 503" in caplog.text) == (first, True)
    monkeypatch.setattr(time, "time", lambda: now + 700)
    with pytest.raises(BrokerError, match="HTTP 503"):
        tokens.current()
    token_server.answer = None
    monkeypatch.setattr(time, "time", lambda: now + 710)
    assert tokens.current().expires == now + 710 + token_server.lifetime


@pytest.fixture
def msk(monkeypatch, tmp_path):
    """Made-up keys, and no other place where AWS's library could look for any."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "aws-s3cret")
    monkeypatch.setattr("streamdetect.kafka.tokens._shared", [])
    return TRUST | {"kafka.sasl.mechanism": "AWS_MSK_IAM"}


@pytest.mark.parametrize("host", ["b-1.a.c2.kafka.eu-west-3", "boot-a.c1.kafka-serverless.eu-west-3"])
def test_an_msk_token_is_signed_for_the_brokers_region(msk, host):
    security = load_security(config_of(msk | {"kafka.bootstrap_servers": f"{host}.amazonaws.com:9098"}).kafka)
    token = security.tokens.current()  # Signing contacts nobody.
    url = base64.urlsafe_b64decode(token.value + "==").decode()
    assert (security.protocol, security.mechanism) == ("SASL_SSL", "OAUTHBEARER")
    assert all(part in url for part in ("kafka-cluster%3AConnect", "MADEUP", "%2Feu-west-3%2F"))
    assert token.expires == pytest.approx(time.time() + 900, abs=60)


@pytest.mark.parametrize("client", ["confluent"])
def test_an_msk_mistake_gets_its_cause(via, msk, capsys, monkeypatch):
    def says(region, words):
        status, output = check(capsys, via("LOGIN") | msk | {"kafka.sasl.aws_region": region})
        return status and words in output and "s3cret" not in output

    assert says("null", "set kafka.sasl.aws_region")
    assert says("eu-west-3", "kafka-cluster:Connect")  # It reaches the broker, which is not MSK.
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert says("eu-west-1", "no usable AWS credentials")
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    assert says("eu-west-1", "streamdetect[msk]")


def assert_scores_in_secret(daemon, secured, settings):
    wait_for_points(daemon, 700)
    read_topic(secured.address, settings["output.topic"], spiking)
    assert "s3cret" not in daemon.log + "".join(daemon.get(path)[1] for path in ("/", "/metrics", "/readyz"))


def test_run_over_mutual_tls(secured, via, folder):
    settings = via("MTLS") | TRUST | IDENTITY
    with running(folder, settings, f"STREAMDETECT_KAFKA__TLS__KEY_PASSWORD={KEY_PASSWORD}") as daemon:
        assert_scores_in_secret(daemon, secured, settings)


def test_run_names_a_wrong_password_and_goes_on_once_its_file_is_right(secured, via, folder):
    (folder / "rotated.txt").write_text("wrong-s3cret")
    settings = via("LOGIN") | TRUST | login("SCRAM-SHA-512", "rotated.txt")
    with running(folder, settings) as daemon:
        daemon.logs("check kafka.sasl.username and its password")
        assert "s3cret" not in daemon.get("/")[1]
        (folder / "next.txt").write_text(PASSWORD)
        (folder / "next.txt").rename(folder / "rotated.txt")
        assert_scores_in_secret(daemon, secured, settings)


def test_check_and_run_leave_out_the_settings_that_a_policy_refuses(secured, via, folder, capsys):
    settings = via("PLAINTEXT") | {"kafka.group_id": unique("strict")}
    for more, words in [
        ({"kafka.guarantee": "at_least_once"}, "set kafka.guarantee=exactly_once"),
        (
            {"state.partitions": 11},
            "--partitions 11 --replication-factor 1 --config cleanup.policy=compact\n",
        ),
    ]:
        status, output = check(capsys, settings | more)
        assert (status, words in output, "segment." in output) == (1, True, False), output
        config = config_of(settings | more)
        with (
            contextlib.closing(KafkaCluster(config.kafka)) as cluster,
            pytest.raises(StreamdetectError, match=words),
        ):
            prepare_topics(cluster, config)
    status, output = check(capsys, settings)
    assert (status, "refuses min.compaction.lag.ms, segment.bytes, segment.ms," in output) == (0, True), (
        output
    )
    with running(folder, settings) as daemon:
        assert_scores_in_secret(daemon, secured, settings)
    assert "has no min.compaction.lag.ms" in check(capsys, settings | {"kafka.guarantee": "at_least_once"})[1]


def test_the_rights_that_check_asks_for_are_needed_and_enough(secured, via, folder, capsys):
    topic = create_topic(secured.address)  # Its own, since rights outlast the test.
    send(secured.address, topic, with_spike(producers.own, "web-1"))
    settings = via("LOGIN") | TRUST | login("PLAIN", username="guest") | {"input.topic": topic}
    group = settings["kafka.group_id"]
    grants = [
        (ResourceType.TOPIC, topic, ACLOperation.READ, f"Read on the topics {topic}"),
        (ResourceType.TOPIC, f"{group}-", ACLOperation.CREATE, f"neither see nor create {group}-points"),
        (ResourceType.TOPIC, f"{group}-", ACLOperation.READ, f"Read on the topics {group}-points"),
        (ResourceType.TOPIC, f"{group}-", ACLOperation.WRITE, f"Write on the topics {group}-points"),
        (ResourceType.GROUP, group, ACLOperation.READ, f"Read on the group {group}"),
        (ResourceType.TRANSACTIONAL_ID, f"{group}-", ACLOperation.WRITE, "Write on transactional ids"),
    ]
    with KafkaAdminClient(bootstrap_servers=secured.address) as admin:
        for kind, name, operation, words in grants:
            status, output = check(capsys, settings)
            assert (status, words in output) == (1, True), output
            if kind != ResourceType.TOPIC:  # A reader needs neither, but `run` cannot go on without.
                assert 'cpu_load{host="web-1",site="a"}' in output
                with running(folder, settings) as daemon:
                    assert (daemon.exit_status(), "lists the missing rights" in daemon.log) == (1, True)
            resource = ResourcePattern(kind, name, ACLResourcePatternType.PREFIXED)
            admin.create_acls([ACL("User:guest", "*", operation, ACLPermissionType.ALLOW, resource)])
    with running(folder, settings) as daemon:
        assert_scores_in_secret(daemon, secured, settings)
    status, output = check(capsys, settings)
    assert status == 0, output
    with contextlib.closing(KafkaCluster(config_of(settings).kafka)) as cluster:  # It went without these.
        with pytest.raises(TopicDeniedError):
            cluster.delete_before({Partition(f"{group}-points", 0): 1})
        with pytest.raises(TopicDeniedError):
            cluster.configure(f"{group}-points", {"segment.ms": "60000"})


def test_without_rights_on_the_feedback_topic_run_goes_on_and_nobody_is_silenced(
    secured, via, folder, capsys
):
    topic = create_topic(secured.address)
    send(secured.address, topic, with_spike(producers.own, "web-1"))
    settings = via("LOGIN") | TRUST | login("PLAIN", username="guest") | {"input.topic": topic}
    group, allow, deny = settings["kafka.group_id"], ACLPermissionType.ALLOW, ACLPermissionType.DENY

    def rule(kind, name, operation, permission):
        resource = ResourcePattern(kind, name, ACLResourcePatternType.PREFIXED)
        return ACL("User:guest", "*", operation, permission, resource)

    kinds = ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID
    rules = [rule(kind, name, ACLOperation.ALL, allow) for kind in kinds for name in (group, topic)]
    with KafkaAdminClient(bootstrap_servers=secured.address) as admin:
        admin.create_topics({f"{group}-feedback": {"num_partitions": 1}}, wait_for_metadata=True)
        send(secured.address, f"{group}-feedback", [b"{}"])
        for denied, words in (
            (ACLOperation.READ, "lacks Read"),
            (ACLOperation.ALL, "neither see nor create"),
        ):
            admin.create_acls([*rules, rule(ResourceType.TOPIC, f"{group}-feedback", denied, deny)])
            with running(folder, settings) as daemon:
                daemon.logs("Going on without feedback and silences")
                daemon.ready()
                read_topic(secured.address, settings["output.topic"], spiking)
            status, output = check(capsys, settings)
            assert (status, words in output) == (0, True), output
    assert main(["silence", "cpu_load", "--for", "1h", *arguments(settings)]) == 1
    assert f"no rights on the topic {group}-feedback" in capsys.readouterr().err


def test_a_stopped_broker_is_named_and_the_others_go_on(secured, start_broker, topic, capsys):
    """The last of these tests: the cluster remembers that broker."""
    second = start_broker({"node.id": 2}, joining=secured)
    second.stop(kill=True)
    for client in CLIENTS:  # The first, while the cluster still counts on it.
        settings = own_names(client) | {"input.topic": topic}
        status, output = check(capsys, settings | {"kafka.bootstrap_servers": secured.address})
        assert (status, f"ok    broker    {secured.address} (" in output) == (0, True), output
        assert f"note  broker    broker 2 at {second.address} is stopped" in output
