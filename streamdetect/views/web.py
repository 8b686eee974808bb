"""The status page, /metrics, /healthz and /readyz."""

import heapq
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from html import escape
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from streamdetect.views.metrics import Metrics
from streamdetect.views.status import Status

_MOST_EVENTS = 200
_TEXT = "text/plain; charset=utf-8"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="refresh" content="5">
<title>streamdetect</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 15px/1.5 system-ui, sans-serif; margin: 2rem }}
td, th {{ padding: .15rem 1.5rem .15rem 0; text-align: left; vertical-align: top }}
</style>
<h1>streamdetect is {phase}</h1>
<p>{summary}.</p>
<p>This instance scores {owned} of {partitions} partitions. {reading}
<a href="metrics">Metrics</a></p>
<h2>Open events{more}</h2>
<table>
<tr><th>Since (UTC)<th>Severity<th>Series<th>Summary
{rows}
</table>
</html>
"""


def render_page(status: Status) -> str:
    newest = heapq.nlargest(_MOST_EVENTS, status.open_events, key=lambda event: event.start)
    cells = ((f"{e.start:%Y-%m-%d %H:%M:%S}", e.severity, e.series, e.summary) for e in newest)
    reading = (
        f"It reads {', '.join(status.inputs)}." if status.inputs else "It is waiting for the input topic."
    )
    return _PAGE.format(
        phase=status.phase,
        summary=status.summary(),
        owned=len(status.partitions),
        partitions=status.of_partitions,
        reading="" if status.inputs is None else escape(reading),
        more=f" (the newest {len(newest)})" if len(newest) < len(status.open_events) else "",
        rows="\n".join("<tr>" + "".join(f"<td>{escape(cell)}" for cell in row) for row in cells),
    )


@contextmanager
def serve(host: str, port: int, metrics: Metrics, status: Callable[[], Status]) -> Iterator[str]:
    """Answer on other threads, from copies, and yield the page's address."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            now, path = status(), self.path.partition("?")[0]
            if path == "/":
                self._answer(HTTPStatus.OK, render_page(now).encode(), "text/html; charset=utf-8")
            elif path == "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(metrics.registry), CONTENT_TYPE_LATEST)
            elif path in ("/healthz", "/readyz"):
                good = now.alive if path == "/healthz" else now.ready
                text = f"{now.phase if now.alive else 'stuck'}\n"
                self._answer(HTTPStatus.OK if good else HTTPStatus.SERVICE_UNAVAILABLE, text.encode(), _TEXT)
            else:
                self._answer(HTTPStatus.NOT_FOUND, b"Try /, /metrics, /healthz or /readyz.\n", _TEXT)

        do_HEAD = do_GET

        def _answer(self, code: HTTPStatus, body: bytes, content_type: str) -> None:
            self.send_response(code)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def log_message(self, format: str, *args: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with Server((host, port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/"
        finally:
            server.shutdown()
