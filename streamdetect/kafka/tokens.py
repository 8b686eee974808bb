"""Tokens for the OAUTHBEARER login: from an OAuth server, or signed for Amazon MSK."""

import logging
import re
import threading
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from typing import Annotated, NamedTuple
from urllib.error import HTTPError
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

import msgspec

from streamdetect.config.credentials import basic_login, read_secret, tls_context
from streamdetect.config.daemon import KafkaConfig
from streamdetect.config.security import OAuthConfig
from streamdetect.kafka.port import BrokerError
from streamdetect.types.errors import StreamdetectError, UsageError
from streamdetect.types.extras import needs_extra

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 5
_RETRY_SECONDS = 2
_ANSWER_BYTES = 1 << 20
_MSK_HOST = re.compile(r"\.kafka(?:-[a-z]+)?\.([a-z0-9-]+)\.amazonaws\.com")
# The server's own description is never shown: it can quote the request.
_FIXES = {
    "invalid_client": "client_id and its secret",
    "unauthorized_client": "client_id, which must be allowed the grant client_credentials",
    "unsupported_grant_type": "token_url, which must offer the grant client_credentials",
    "invalid_scope": "scope",
    "invalid_target": "audience",
    "access_denied": "client_id, its secret and the audience",
    "invalid_request": "scope and .audience",
}


class Token(NamedTuple):
    value: str
    expires: float  # Seconds since the epoch.


class _Granted(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z")]
    expires_in: Annotated[float, msgspec.Meta(gt=0, lt=1e10)] = 60


class _Refused(msgspec.Struct):
    error: str


class Tokens:
    """One token for all connections. The clients log in again at 80% of its life, or later."""

    def __init__(self, fetch: Callable[[], Token]) -> None:
        self._fetch, self._lock = fetch, threading.Lock()
        self._token, self._due, self._cause = Token("", 0), 0.0, ""

    def current(self) -> Token:
        # While one thread renews it, the others go on with the old one.
        if self._lock.acquire(blocking=self._token.expires <= time.time()):
            try:
                if self._due <= time.time():
                    self._renew()
            finally:
                self._lock.release()
        if self._token.expires <= time.time():
            raise BrokerError(self._cause or "a new token has expired already; correct this machine's clock")
        return self._token

    def _renew(self) -> None:
        try:
            self._token, self._cause = self._fetch(), ""
            self._due = (time.time() + self._token.expires) / 2
        except StreamdetectError as error:
            if not self._cause and self._token.expires > time.time():
                _log.warning("Cannot renew the token for Kafka, and using the old one meanwhile: %s", error)
            self._due, self._cause = time.time() + _RETRY_SECONDS, str(error)


_shared: list[tuple[KafkaConfig, Tokens]] = []


def tokens_for(config: KafkaConfig) -> Tokens:
    """Raises at once for a mistake in the settings, and contacts nobody."""
    if config.sasl.mechanism == "AWS_MSK_IAM":
        fetch = _msk_signer(config)
    else:
        fetch = partial(_ask_server, config.sasl.oauth)
        _secret(config.sasl.oauth)
        tls_context(config.sasl.oauth.tls, "kafka.sasl.oauth.tls")
    if all(known != config for known, _ in _shared):
        _shared.append((config, Tokens(fetch)))
    return next(tokens for known, tokens in _shared if known == config)


def _secret(oauth: OAuthConfig) -> str:
    return read_secret(oauth.client_secret, oauth.client_secret_file, "kafka.sasl.oauth.client_secret")


def _ask_server(oauth: OAuthConfig) -> Token:
    """The client credentials grant of RFC 6749."""
    url, asked = str(oauth.token_url), time.time()
    form = {"grant_type": "client_credentials", "scope": oauth.scope, "audience": oauth.audience}
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    request = Request(url, body, {"Accept": "application/json"})
    login = basic_login(quote(str(oauth.client_id), safe=""), quote(_secret(oauth), safe=""))
    request.add_unredirected_header("Authorization", login)

    def failed(cause: str, settings: str) -> BrokerError:
        shown = url.partition("?")[0]
        return BrokerError(f"the token server at {shown} {cause}; check kafka.sasl.oauth.{settings}")

    try:
        try:
            context = tls_context(oauth.tls, "kafka.sasl.oauth.tls")
            answer = urlopen(request, timeout=_TIMEOUT_SECONDS, context=context)
        except HTTPError as error:
            answer = error
        with answer:
            status, body = answer.status, answer.read(_ANSWER_BYTES)
    except OSError as error:
        cause = str(getattr(error, "reason", error))
        settings = "tls.ca_file" if "CERTIFICATE" in cause else "token_url, and that it is up"
        raise failed(f"cannot be reached ({cause})", settings) from None
    except (HTTPException, ValueError):
        raise failed("does not answer in HTTP", "token_url") from None
    try:
        if status == 200:
            granted = msgspec.json.decode(body, type=_Granted, strict=False)
            return Token(granted.access_token, asked + granted.expires_in)
        code = msgspec.json.decode(body, type=_Refused).error
    except (ValueError, RecursionError):
        code = "invalid_client" if status in (401, 403) else ""
    if code in _FIXES:
        raise failed(f"refuses the login (HTTP {status}, {code})", _FIXES[code])
    raise failed(f"answers HTTP {status} with no token", "token_url")


def _msk_signer(config: KafkaConfig) -> Callable[[], Token]:
    with needs_extra("msk", "kafka.sasl.mechanism=AWS_MSK_IAM"):
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

    in_host = _MSK_HOST.search(config.bootstrap_servers)
    if not (region := config.sasl.aws_region or (in_host and in_host[1])):
        raise UsageError("the brokers' names do not show their AWS region; set kafka.sasl.aws_region")

    def sign() -> Token:
        try:
            value, expires_ms = MSKAuthTokenProvider.generate_auth_token(region)
        except Exception as error:  # It has no error of its own, not even for missing credentials.
            raise BrokerError(
                f"found no usable AWS credentials ({type(error).__name__}); "
                "give this process an IAM role, AWS_PROFILE, or AWS_ACCESS_KEY_ID with its secret"
            ) from None
        return Token(value, expires_ms / 1000)

    return sign
