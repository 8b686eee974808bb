"""TLS, SASL and access control on a real broker."""

import contextlib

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

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.port import BrokerError
from tests.broker import free_port
from tests.connections.commands import (
    check,
    create_topic,
    own_names,
    read_topic,
    running,
    send,
    spiking,
    wait_for_points,
    with_spike,
)
from tests.connections.secured import KEY_PASSWORD, PASSWORD, broker_arguments, write_certificates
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
def secured(start_broker, folder):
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


def test_the_rights_that_check_asks_for_are_needed_and_enough(secured, via, folder, capsys):
    topic = create_topic(secured.address)  # Its own, since rights outlast the test.
    send(secured.address, topic, with_spike(producers.own, "web-1"))
    settings = via("LOGIN") | TRUST | login("PLAIN", username="guest") | {"input.topic": topic}
    group = settings["kafka.group_id"]
    grants = [
        (ResourceType.TOPIC, topic, ACLOperation.READ, f"Read on the topics {topic}"),
        (ResourceType.TOPIC, f"{group}-", ACLOperation.CREATE, f"neither see nor create {group}-points"),
        (ResourceType.TOPIC, f"{group}-", ACLOperation.READ, f"Read on the topics {group}-points"),
        (ResourceType.TOPIC, f"{group}-", ACLOperation.WRITE, f"Write on the topics {group}-events"),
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
