"""Posts alerts to one Alertmanager, and asks it which fire."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlencode, urlsplit

import msgspec

from streamdetect.config.credentials import login_headers, tls_context
from streamdetect.config.monitoring import AlertmanagerConfig
from streamdetect.types.errors import StreamdetectError, UsageError

_TIMEOUT_SECONDS = 10


class NotDeliveredError(StreamdetectError):
    """The alerts should be posted again."""


class RefusedError(NotDeliveredError):
    """HTTP 400. The same request would be refused again."""


class Firing(msgspec.Struct):
    labels: dict[str, str]
    starts: datetime = msgspec.field(name="startsAt")


class Alertmanager:
    """Follows no redirect, which would turn the POST into a GET and lose the alerts under a 200."""

    def __init__(self, url: str, config: AlertmanagerConfig) -> None:
        """Raises UsageError if a file that the config names cannot be used."""
        self.url, self._config = url, config
        is_tls = urlsplit(url).scheme == "https"
        self._context = tls_context(config.tls, "alertmanager.tls") if is_tls else None
        self._headers()

    def post(self, alerts: Sequence[object]) -> None:
        self._request("POST", body=msgspec.json.encode(alerts))

    def firing(self, detector: str) -> list[Firing] | None:
        """None if it does not tell, as behind a proxy that only takes posts."""
        query = urlencode({"filter": f"detector={msgspec.json.encode(detector).decode()}"})
        try:
            return msgspec.json.decode(self._request("GET", f"?{query}"), type=list[Firing])
        except (NotDeliveredError, msgspec.DecodeError):
            return None

    def _request(self, method: str, query: str = "", body: bytes | None = None) -> bytes:
        address = urlsplit(self.url)
        if self._context:
            link: HTTPConnection = HTTPSConnection(
                address.netloc, timeout=_TIMEOUT_SECONDS, context=self._context
            )
        else:
            link = HTTPConnection(address.netloc, timeout=_TIMEOUT_SECONDS)
        try:
            with closing(link):
                link.request(method, f"{address.path}/api/v2/alerts{query}", body, self._headers())
                with link.getresponse() as answer:
                    status, content = answer.status, answer.read()
        except UsageError as error:
            raise NotDeliveredError(str(error)) from None
        except (OSError, UnicodeError) as error:
            raise NotDeliveredError(
                f"it cannot be reached ({error}); check that it is up, and alertmanager.urls and .tls"
            ) from None
        except HTTPException:
            raise NotDeliveredError("it does not answer in HTTP; check alertmanager.urls") from None
        if status == 400:
            raise RefusedError("it answers HTTP 400; check whether it expects https, and read its log")
        if status in (401, 403):
            raise NotDeliveredError(
                f"it refuses the login (HTTP {status}); check alertmanager.username and .password, or .token"
            )
        if not 200 <= status < 300:
            raise NotDeliveredError(f"it answers HTTP {status}; check its log, and alertmanager.urls")
        return content

    def _headers(self) -> dict[str, str]:
        return {"Content-Type": "application/json", **login_headers(self._config, "alertmanager")}
