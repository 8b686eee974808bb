import errno
import gzip
import re
import socket
from urllib.parse import urlsplit

import pytest

from streamdetect.outputs.web import serve
from tests.page.served import raised, served
from tests.points import series

PATHS = ("/", "/api/overview", "/api/search", "/api/series?series=cpu", "/metrics", "/healthz", "/readyz")


@pytest.fixture(scope="module")
def site():
    sasl = {"mechanism": "PLAIN", "username": "someone", "password": "s3cret"}
    with served(kafka={"sasl": sasl}) as site:
        site.send(series(raised(40)))
        yield site


@pytest.mark.parametrize("path", PATHS)
def test_each_path_is_read_only_and_holds_no_secret(site, path):
    code, _, body = site.request(path)
    assert code == 200
    assert b"s3cret" not in body
    assert site.request(path, "HEAD")[::2] == (200, b"")
    assert site.request(path, "POST")[0] == 405


def test_big_things_are_compressed_on_request_and_sent_once(site):
    _, plain_headers, plain = site.request("/plotly.js", Accept_Encoding="gzip;q=0")
    _, headers, packed = site.request("/plotly.js", Accept_Encoding="br, gzip")
    assert (plain_headers["Content-Encoding"], headers["Content-Encoding"]) == (None, "gzip")
    assert gzip.decompress(packed) == plain
    assert site.request("/plotly.js", Accept_Encoding="gzip", If_None_Match=headers["ETag"])[::2] == (
        304,
        b"",
    )
    assert b"streamdetect_points_total" in gzip.decompress(
        site.request("/metrics", Accept_Encoding="gzip")[2]
    )


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("localhost:{}", 200),
        ("[::1]:{}", 200),
        ("alerts.example.invalid", 200),
        ("alerts.example.invalid:8443", 200),
        ("site.example.invalid:{}", 403),
        ("notlocalhost:{}", 403),
    ],
)
def test_a_foreign_name_for_our_own_loopback_port_gets_no_page(site, host, code):
    host = host.format(urlsplit(site.url).port)
    assert [site.request(path, Host=host)[0] for path in PATHS] == [code] * 4 + [200] * 3


@pytest.mark.parametrize("query", ["", "series=%ff%00", "series=a&series=b&channel=%", "q=" + "%20(" * 5000])
def test_odd_queries_get_an_answer(site, query):
    assert {site.request(f"/api/{what}?{query}")[0] for what in ("series", "search", "incident")} == {200}
    assert site.request("/../pyproject.toml")[0] == 404


def test_a_taken_port_is_an_os_error_until_it_is_given_up(site):
    parts = site.rig.daemon.metrics, site.rig.daemon.state_reader
    with serve("127.0.0.1", 0, *parts) as url:
        port = urlsplit(url).port
        with pytest.raises(OSError, match="in use") as error, serve("127.0.0.1", port, *parts):
            pass
    assert error.value.errno == errno.EADDRINUSE
    with serve("127.0.0.1", port, *parts) as again:
        assert again == url


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with served("::1") as site:
        assert site.url.startswith("http://[::1]:")
        assert site.request("/readyz")[::2] == (503, b"starting\n")


def test_answers_are_bounded_and_what_alerts_comes_first():
    with served(rules=[{"match": {"name": "quiet"}, "no_data": "1s"}]) as site:
        many = [series([1] * 5, name=name, n=str(n)) for name in ("busy", "quiet") for n in range(300)]
        site.send(*many, series(raised(40), name="worse"), seconds=5)
        opened = site.ask("overview")["tables"][0]
        assert (opened["total"], len(opened["marks"])) == (301, 100)
        found = site.ask("search")
        assert (found["total"], found["entries"][0]["id"]) == (601, "worse")
        assert [entry["state"] for entry in found["entries"][1:]] == ["no data"] * 99
        assert re.search(r"has sent nothing since \d{4}-", opened["marks"][-1]["summary"])
        assert [entry["id"] for entry in site.ask("search", q="299 BUSY")["entries"]] == ['busy{n="299"}']


@pytest.fixture(scope="module")
def labelled():
    with served() as site:
        site.send(*(series([1], host=host, zone="b") for host in ("web-1", "db-1", "db-10")))
        yield site


@pytest.mark.parametrize(
    "query", ["host=web-1", "cpu{host=web-1}", "cpu on web-1", 'cpu{zone="b", host="WEB-1"}']
)
def test_labels_are_found_as_the_page_shows_them_and_as_prometheus_takes_them(labelled, query):
    assert [entry["id"] for entry in labelled.ask("search", q=query)["entries"]] == [
        'cpu{host="web-1",zone="b"}'
    ]


def test_a_quoted_label_is_matched_whole(labelled):
    assert [labelled.ask("search", q=query)["total"] for query in ("host=db-1", 'host="db-1"')] == [2, 1]
