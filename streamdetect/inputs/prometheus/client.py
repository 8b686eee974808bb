"""Asks Prometheus' HTTP API, and tries again while the server is away or busy."""

import gzip
import logging
import re
import ssl
import time
import zlib
from http.client import HTTPException
from itertools import count
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import msgspec

from streamdetect.config.credentials import login_headers, tls_context
from streamdetect.config.input import PrometheusConfig
from streamdetect.types.errors import StreamdetectError, UsageError

T = TypeVar("T")

_log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 150  # Above the two minutes after which Prometheus itself gives up on a query.
_PAUSES = (0.5, 1, 2, 4, 8, 15)
_MOST_BYTES = 32 << 20
# Each server words its limits differently, and some report them as a bad request.
_OVER_A_LIMIT = re.compile(r"(?i)too many (?!requests|outstanding)|exceed|-search\.max|timed? ?out")


class TooMuchError(StreamdetectError):
    """The same query may work over a shorter period."""


class _PassingError(StreamdetectError):
    def __init__(self, cause: str, pause: str = "") -> None:
        super().__init__(cause)
        self.pause = min(int(pause[:4]), 60) if pause.isdecimal() else 0


class _Failure(msgspec.Struct):
    error: str


class Client:
    def __init__(self, url: str, config: PrometheusConfig) -> None:
        self.url, self._config = url, config
        self.never_gives_up = False
        self._context = tls_context(config.tls, "input.prometheus.tls") if url.startswith("https") else None
        self._has_answered = False

    def get(self, path: str, reply: type[T], **parameters: str) -> T:
        for attempt in count():
            try:
                body = self._request(f"{self.url}/api/v1/{path}?{urlencode(parameters)}")
                break
            except _PassingError as error:
                # An address that has never answered is more likely wrong than away.
                if attempt >= (len(_PAUSES) if self._has_answered else 2) and not self.never_gives_up:
                    raise StreamdetectError(str(error)) from None
                pause = error.pause or _PAUSES[min(attempt, len(_PAUSES) - 1)]
                _log.warning("Trying again in %g s: %s", pause, error)
                time.sleep(pause)
        try:
            return msgspec.json.decode(body, type=reply)
        except (ValueError, RecursionError):
            raise StreamdetectError(
                f"{self.url} does not answer as Prometheus does; give the address that /api/v1/query is under"
            ) from None

    def _request(self, address: str) -> bytes:
        request = Request(address, headers={"Accept": "application/json", "Accept-Encoding": "gzip"})
        for name, value in self._private_headers().items():
            request.add_unredirected_header(name, value)
        try:
            try:
                answer = urlopen(request, timeout=_TIMEOUT_SECONDS, context=self._context)
            except HTTPError as error:
                answer = error
            with answer:
                packed = answer.headers["Content-Encoding"] == "gzip"
                body: bytes = (gzip.GzipFile(fileobj=answer) if packed else answer).read(_MOST_BYTES + 1)
                if len(body) <= _MOST_BYTES and getattr(answer, "length", None):
                    raise EOFError("the reply was cut short")
        except (OSError, EOFError, HTTPException, UnicodeError, zlib.error) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise StreamdetectError(
                    f"{self.url} is not trusted ({cause.verify_message}); set input.prometheus.tls.ca_file"
                ) from None
            raise _PassingError(
                f"cannot reach {self.url} ({cause}); check that it is up, and the address"
            ) from None
        if answer.status != 200:
            raise self._refusal(answer.status, body, answer.headers.get("Retry-After", ""))
        self._has_answered = True
        if len(body) > _MOST_BYTES:
            raise TooMuchError(f"the reply is over {_MOST_BYTES >> 20} MiB")
        return body

    def _refusal(self, status: int, body: bytes, pause: str) -> StreamdetectError:
        try:
            said = msgspec.json.decode(body, type=_Failure).error
        except (ValueError, RecursionError):
            said = body.decode(errors="replace")
        said = " ".join(said[:600].split())
        if status in (401, 403):
            return StreamdetectError(
                f"{self.url} refuses the login (HTTP {status}); "
                "set input.prometheus.token, or .username and .password, and .tenant if it has tenants"
            )
        if status in (404, 405):
            return StreamdetectError(
                f"{self.url} has no /api/v1/query (HTTP {status}); add the path that it is under, "
                "such as /prometheus for Mimir or /select/0/prometheus for a VictoriaMetrics cluster"
            )
        if status in (413, 504) or (status != 429 and _OVER_A_LIMIT.search(said) and "parse" not in said):
            return TooMuchError(f"HTTP {status}: {said}")
        if status == 429 or status >= 500:
            self._has_answered = True
            return _PassingError(f"{self.url} answers HTTP {status} ({said}); check its load and log", pause)
        return UsageError(f"{self.url} refuses the query (HTTP {status}: {said}); check --query")

    def _private_headers(self) -> dict[str, str]:
        config = self._config
        tenant = {config.tenant_header: config.tenant} if config.tenant else {}
        return tenant | login_headers(config, "input.prometheus")
