"""A real broker with a listener for each way to connect, and access control."""

import trustme
from cryptography.hazmat.primitives import serialization

from tests.connections.token_server import AUDIENCE

PASSWORD = "right-s3cret"
KEY_PASSWORD = "key-s3cret"
LISTENERS = {"TLS": "SSL", "MTLS": "SSL", "MISNAMED": "SSL", "LOGIN": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}


def write_certificates(folder):
    ours, foreign = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca.pem")
    foreign.cert_pem.write_to_path(folder / "foreign-ca.pem")
    for name, authority, host, password in [
        ("broker", ours, "127.0.0.1", None),
        ("misnamed", ours, "other.invalid", None),
        ("client", ours, "client.invalid", KEY_PASSWORD),
        ("foreign", foreign, "client.invalid", None),
    ]:
        issued = authority.issue_cert(host, common_name=name)
        locking = (
            serialization.BestAvailableEncryption(password.encode())
            if password
            else serialization.NoEncryption()
        )
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locking
        )
        certificate = issued.cert_chain_pems[0].bytes()
        (folder / f"{name}.key").write_bytes(key)
        (folder / f"{name}.crt").write_bytes(certificate)
        (folder / f"{name}.pem").write_bytes(key + certificate)


def broker_arguments(folder):
    """`admin` and `client` may do anything; `guest` only what a test grants."""
    modules = "org.apache.kafka.common.security"
    plain = f'{modules}.plain.PlainLoginModule required user_admin="{PASSWORD}" user_guest="{PASSWORD}";'
    scram = f"{modules}.scram.ScramLoginModule required;"
    oauth = f"{modules}.oauthbearer.OAuthBearerLoginModule required;"
    properties = {
        "auto.create.topics.enable": "true",  # So that a careless client would show.
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:admin;User:client",
        "ssl.principal.mapping.rules": "RULE:.*CN=([a-z]+).*/$1/",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.mtls.ssl.client.auth": "required",
        "listener.name.misnamed.ssl.keystore.location": folder / "misnamed.pem",
        "create.topic.policy.class.name": "Plugins$StrictTopics",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.login.oauthbearer.sasl.jaas.config": oauth,
        "listener.name.login.oauthbearer.sasl.server.callback.handler.class": "Plugins$OneCluster",
        "listener.name.login.oauthbearer.connections.max.reauth.ms": 3_600_000,  # Or when the token expires.
        "sasl.oauthbearer.jwks.endpoint.url": f"file:{folder}/keys.json",
        "sasl.oauthbearer.expected.audience": AUDIENCE,
        "sasl.oauthbearer.clock.skew.seconds": 0,
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.clear.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.clear.plain.sasl.jaas.config": plain,
    }
    users = [f"--add-scram=SCRAM-SHA-{bits}=[name=admin,password={PASSWORD}]" for bits in (256, 512)]
    return properties, LISTENERS, users
