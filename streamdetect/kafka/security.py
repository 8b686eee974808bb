"""What the TLS and SASL settings mean, for any client."""

import ssl
from typing import NamedTuple

from streamdetect.config.credentials import read_secret, tls_context
from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.tokens import Tokens, tokens_for


class Security(NamedTuple):
    protocol: str
    tls: ssl.SSLContext | None
    mechanism: str | None  # As the broker knows it.
    password: str
    tokens: Tokens | None


def load_security(config: KafkaConfig) -> Security:
    """Reads the files anew, and raises a UsageError for one that is of no use."""
    tls, sasl = config.tls, config.sasl
    # A login turns TLS on, so that no password travels in the clear unless that is asked for.
    encrypted = bool(tls.ca_file or tls.cert_file or sasl.mechanism) if tls.enabled is None else tls.enabled
    return Security(
        ("SASL_" if sasl.mechanism else "") + ("SSL" if encrypted else "PLAINTEXT"),
        tls_context(tls, "kafka.tls") if encrypted else None,
        "OAUTHBEARER" if sasl.uses_tokens else sasl.mechanism,
        read_secret(sasl.password, sasl.password_file, "kafka.sasl.password"),
        tokens_for(config) if sasl.uses_tokens else None,
    )
