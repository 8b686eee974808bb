"""TLS and SASL options for every Kafka client."""

from typing import Any, Protocol

from streamdetect.adapters.credentials import read_secret, tls_context
from streamdetect.domain.config.security import SaslConfig, TlsConfig


class Secured(Protocol):
    @property
    def tls(self) -> TlsConfig: ...
    @property
    def sasl(self) -> SaslConfig: ...


def client_options(kafka: Secured) -> dict[str, Any]:
    tls, sasl = kafka.tls, kafka.sasl
    # A login turns TLS on, so that no password travels in the clear unless that is asked for.
    encrypted = bool(tls.ca_file or tls.cert_file or sasl.mechanism) if tls.enabled is None else tls.enabled
    protocol = ("SASL_" if sasl.mechanism else "") + ("SSL" if encrypted else "PLAINTEXT")
    options: dict[str, Any] = {"security_protocol": protocol}
    if encrypted:
        options["ssl_context"] = tls_context(tls, "kafka.tls")
    if sasl.mechanism:
        options["sasl_mechanism"] = sasl.mechanism
        options["sasl_plain_username"] = sasl.username
        options["sasl_plain_password"] = read_secret(sasl.password, sasl.password_file, "kafka.sasl.password")
    return options
