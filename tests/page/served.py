"""The daemon's own loop and server, on lists and a clock that a test turns."""

import http.client
import json
from contextlib import ExitStack, contextmanager
from urllib.parse import urlencode, urlsplit

import pytest

from streamdetect.inputs.formats import encode_points
from streamdetect.kafka.port import Outgoing
from streamdetect.outputs.web import serve
from tests.daemon.rig import Rig
from tests.points import noise

HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    "<a href='https://example.invalid/'>%{x}</a> $x$ ${policy} &amp; <!--",
    "__proto__",
    "a+b&series=c#d%41;e/../f",
    "\u202eevil\u05d0\x07\x1b[31m\u2028",
    "long" * 2_000,
]


def as_shown(name):
    return "".join(char if char.isprintable() else f"\\u{ord(char):04x}" for char in name)


def raised(by, last=3, count=400, seed=0):
    """Noise whose last points are off."""
    values = noise(count, seed)
    values[-last:] += by
    return values


class Served:
    def __init__(self, rig):
        self.rig, self.url, self.server = rig, "", ExitStack()

    def send(self, *batches, seconds=2):
        points = (point for batch in batches for point in encode_points(batch))
        self.rig.cluster.publish(Outgoing("metrics", *point) for point in points)
        self.rig.run(seconds)

    def listen(self, host="127.0.0.1"):
        """On the same port as before, if there was one."""
        daemon, port = self.rig.daemon, urlsplit(self.url).port or 0
        self.url = self.server.enter_context(serve(host, port, daemon.metrics, daemon.state_reader))

    def link(self, series):
        return f"{self.url}?{urlencode({'series': series})}"

    def request(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        try:
            connection.request(method, path, headers={k.replace("_", "-"): v for k, v in headers.items()})
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def ask(self, what, **parameters):
        code, _, body = self.request(f"/api/{what}?{urlencode(parameters)}")
        assert code == 200
        return json.loads(body)


@contextmanager
def served(host="127.0.0.1", **settings):
    with pytest.MonkeyPatch.context() as patch:
        site = Served(Rig(patch, **settings))
        patch.setattr("streamdetect.outputs.page.paced._REST", 0)
        with site.server:
            site.listen(host)
            yield site
