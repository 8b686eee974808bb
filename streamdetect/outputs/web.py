"""The HTTP server: the page and its JSON, /metrics, /healthz and /readyz."""

import errno
import gzip
import ipaddress
import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from hashlib import blake2b
from typing import Any

import msgspec
from falcon import App, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from waitress import wasyncore
from waitress.server import create_server

from streamdetect.outputs.base import Output
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.page import document
from streamdetect.outputs.page.live import Live
from streamdetect.outputs.status import StateReader
from streamdetect.types.errors import UsageError

_log = logging.getLogger(__name__)
logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns whenever a request has to wait.

_TEXT = "text/plain; charset=utf-8"
_FOR_MACHINES = ("/metrics", "/healthz", "/readyz")
_WORTH_COMPRESSING = 1024
_HEADERS = {
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
    "Vary": "Accept-Encoding",
    "X-Content-Type-Options": "nosniff",
}
_SERVER: dict[str, Any] = {
    "threads": 8,
    "connection_limit": 500,
    "channel_timeout": 30,
    "asyncore_use_poll": True,
    "max_request_body_size": 4096,
    "outbuf_overflow": 2**30,  # Never to a temporary file: the disk may be read-only.
    "ident": "streamdetect",
    "log_socket_errors": False,
}


class WebServer(Output):
    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        http, self._serving = state_reader.config.http, ExitStack()
        try:
            url = self._serving.enter_context(serve(http.host, http.port, metrics, state_reader))
        except OSError as error:
            if error.errno != errno.EADDRINUSE or "port" in http.model_fields_set:
                raise UsageError(
                    f"cannot listen on {http.host}:{http.port}: {error.strerror}; "
                    "set another http.host or http.port"
                ) from None
            _log.warning(
                "Port %d is in use, perhaps by another instance; set http.port to choose one", http.port
            )
            url = self._serving.enter_context(serve(http.host, 0, metrics, state_reader))
        _log.info("Status page and metrics on %s", url)

    def close(self) -> None:
        self._serving.close()


@contextmanager
def serve(host: str, port: int, metrics: Metrics, state_reader: StateReader) -> Iterator[str]:
    """Answer on other threads, from copies, and yield the page's address."""
    six = ":" in host
    listener = socket.create_server(
        (host, port),
        family=socket.AF_INET6 if six else socket.AF_INET,
        dualstack_ipv6=six and socket.has_dualstack_ipv6(),
    )
    address, port = listener.getsockname()[:2]
    site = _Site(metrics, state_reader, host, port if ipaddress.ip_address(address).is_loopback else None)
    app = App()
    app.add_sink(lambda req, resp, **_: site.answer(req, resp))
    channels: dict[int, Any] = {}
    server: Any = create_server(app, channels, sockets=[listener], **_SERVER)
    thread = threading.Thread(target=server.run, name="http", daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if six else host}:{port}/"
    finally:
        server.task_dispatcher.shutdown(timeout=1)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        thread.join(1)


class _Site:
    def __init__(
        self, metrics: Metrics, state_reader: StateReader, host: str, loopback_port: int | None
    ) -> None:
        self._metrics, self._state_reader, self._live = metrics, state_reader, Live(state_reader, metrics)
        self._names, self._loopback_port = {host.lower(), socket.gethostname().lower()}, loopback_port

    def answer(self, request: Request, response: Response) -> None:
        response.set_headers(_HEADERS)
        path, live = request.path, self._live
        if request.method not in ("GET", "HEAD"):
            response.set_header("Allow", "GET, HEAD")
            _say(response, 405, "This server is read-only.")
        elif path not in _FOR_MACHINES and self._is_rebound(request):
            _say(
                response, 403, f"Open http://localhost:{self._loopback_port}/, or set http.host to this name."
            )
        elif path == "/":
            _send_fixed(request, response, document.page, "text/html; charset=utf-8")
        elif path == "/plotly.js":
            _send_fixed(request, response, document.plotly, "text/javascript; charset=utf-8")
        elif path == "/api/overview":
            _send_json(request, response, live.overview())
        elif path == "/api/search":
            _send_json(request, response, live.search(request.get_param("q") or ""))
        elif path == "/api/series":
            detail = live.series(request.get_param("series") or "", request.get_param("channel"))
            _send_json(request, response, detail)
        elif path == "/api/incident":
            _send_json(request, response, live.incident(request.get_param("id") or ""))
        elif path == "/metrics":
            _send(request, response, generate_latest(self._metrics.registry), CONTENT_TYPE_LATEST)
        elif path in _FOR_MACHINES:
            status = self._state_reader.status
            good = status.alive if path == "/healthz" else status.ready
            _say(response, 200 if good else 503, status.condition)
        else:
            _say(response, 404, "Try /, /metrics, /healthz or /readyz.")

    def _is_rebound(self, request: Request) -> bool:
        """Whether a web site has pointed its own name at the loopback address, to read us through a browser.

        Such a request names our very port. One through a proxy or a port-forward names that one's port.
        """
        name, _, port = (request.get_header("Host") or "").lower().rpartition(":")
        if port != str(self._loopback_port) or name in self._names or f".{name}".endswith(".localhost"):
            return False
        try:
            ipaddress.ip_address(name.strip("[]"))
        except ValueError:
            return True
        return False


def _say(response: Response, status: int, line: str) -> None:
    response.status, response.content_type, response.text = status, _TEXT, f"{line}\n"


def _send_json(request: Request, response: Response, answer: msgspec.Struct) -> None:
    _send(request, response, msgspec.json.encode(answer), "application/json")


def _send(request: Request, response: Response, body: bytes, content_type: str) -> None:
    if len(body) > _WORTH_COMPRESSING and _takes_gzip(request):
        body = gzip.compress(body, 1)
        response.set_header("Content-Encoding", "gzip")
    response.content_type, response.data = content_type, body


def _send_fixed(request: Request, response: Response, source: Callable[[], bytes], content_type: str) -> None:
    packed = _takes_gzip(request)
    body, tag = _fixed(source, packed)
    response.etag = tag
    if tag in (request.if_none_match or ()):
        response.status = 304
        return
    if packed:
        response.set_header("Content-Encoding", "gzip")
    response.content_type, response.data = content_type, body


@cache
def _fixed(source: Callable[[], bytes], packed: bool) -> tuple[bytes, str]:
    body = gzip.compress(source(), 6, mtime=0) if packed else source()
    return body, blake2b(body, digest_size=8).hexdigest()


def _takes_gzip(request: Request) -> bool:
    offers = (request.get_header("Accept-Encoding") or "").lower().replace(" ", "").split(",")
    return any(offer.partition(";")[0] == "gzip" and offer.rstrip("0.") != "gzip;q=" for offer in offers)
