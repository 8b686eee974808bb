import json
import time
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest

from streamdetect.cli import build_parser, main
from streamdetect.cli.origin import Origin
from streamdetect.config import Config
from streamdetect.inputs.formats import HISTORY_HEADER
from streamdetect.outputs.problems import ProblemLog
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Kind
from tests.monitoring.programs import eventually, free_port
from tests.prometheus.servers import prometheus, proxy, victoria_metrics

POINTS, SPIKE = 12_000, 11_500  # More than Prometheus gives of a series at once.
START = (int(time.time()) // 60 - POINTS - 300) * 60
NOISE = np.random.default_rng(0).normal(100, 2, POINTS).round(2)
NOISE[SPIKE] = 200
SAMPLES = [
    *(
        (f'load{{host="{h}"}}', NOISE[i] if h == "a" else 7, START + 60 * i)
        for h in "ab"
        for i in range(POINTS)
    ),
    *(('hits_total{host="a"}', 120 * i, START + 60 * i) for i in range(POINTS)),
]


@pytest.fixture(scope="module")
def real_prometheus(tmp_path_factory):
    with prometheus(tmp_path_factory.mktemp("prometheus"), SAMPLES, "--query.max-samples=5000") as url:
        yield url


@pytest.fixture(scope="module")
def real_victoria_metrics(tmp_path_factory):
    with victoria_metrics(
        tmp_path_factory.mktemp("vm"), SAMPLES, "-search.maxPointsPerTimeseries=3000"
    ) as url:
        yield url


@pytest.fixture(params=["real_prometheus", "real_victoria_metrics"])
def url(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(autouse=True)
def no_long_pauses(monkeypatch):
    monkeypatch.setattr("streamdetect.inputs.prometheus.client._PAUSES", (0.01,) * 6)
    monkeypatch.setattr("streamdetect.inputs.prometheus.history._POLL_SECONDS", 0.3)


def opened(url, *options, **login):
    origin = Origin(build_parser().parse_args(["detect", "--prometheus", url, *options]))
    return origin.open(Config.model_validate({"input": {"prometheus": login}}), ProblemLog())


def rows_of(batches):
    columns = ((b.sources, b.index.tolist(), b.time.tolist(), b.value.tolist()) for b in batches)
    return [(sources[i], t / 1e6, v) for sources, *rest in columns for i, t, v in zip(*rest, strict=True)]


def read(url, *options, **login):
    with opened(url, *options, **login) as [part]:
        return rows_of(part.batches())


def iso(second):
    return f"{datetime.fromtimestamp(second, UTC):%FT%TZ}"


def test_a_selector_gives_each_stored_sample_once_and_in_time_order(url):
    rows = read(url, "--query", '{host=~"a|b"}', "--query", "load", "--since", "2w")
    assert [(source.series, v, t) for source, t, v in rows] == sorted(SAMPLES, key=lambda s: (s[2], s[0]))


def test_an_expression_gives_each_step_once(url):
    period = ("--since", iso(START + 600), "--until", iso(START + 60 * (POINTS - 1)))
    rows = read(url, "--query", "hits = sum(rate(hits_total[5m]))", *period)
    assert [t for _, t, _ in rows] == list(range(START + 600, START + 60 * POINTS, 60))
    assert {(source.series, source.kind, round(v, 6)) for source, _, v in rows} == {("hits", Kind.GAUGE, 2)}


def test_queries_that_give_one_name_are_not_merged(url):
    period = ("--since", iso(START + 7200), "--until", iso(START + 9000))
    with pytest.raises(StreamdetectError, match=r"NAME=\(PROMQL\) \+ 0"):
        read(url, "--query", "load", "--query", "load offset 1h", *period)
    rows = read(url, "--query", "load", "--query", "before=(load offset 1h) + 0", *period)
    assert {source.name for source, _, _ in rows} == {"load", "before"}


def test_types_come_from_the_server(real_prometheus):
    eventually(lambda: "go_goroutines" in str(read_or_nothing(real_prometheus, "go_goroutines")))
    queries = ("go_goroutines", "go_gc_duration_seconds_count", "process_cpu_seconds_total", "up")
    rows = read(real_prometheus, *(f"--query={query}" for query in queries), "--since=1m")
    kinds = {source.name: source.kind for source, _, _ in rows}
    assert [kinds[query] for query in queries] == [Kind.GAUGE, Kind.COUNTER, Kind.COUNTER, Kind.UNTYPED]


def read_or_nothing(url, query):
    with opened(url, "--query", query, "--since=1m", "--follow") as [part]:
        return rows_of(part.recorded)


def test_following_loses_and_repeats_nothing(real_prometheus):
    with (
        proxy(real_prometheus) as server,
        opened(server.url, "--query=up", "--since=1m", "--follow") as [part],
    ):
        rows, before = rows_of(part.recorded), len(server.seen)
        server.spoil = lambda number: before < number < before + 10 and (503, b"restarting")
        rows += rows_of(islice(part.followed, 2))
    stored = read(real_prometheus, "--query=up", "--since=2m")
    assert rows == [row for row in stored if rows[0][1] <= row[1] <= rows[-1][1]]


def test_detect_reports_the_spike(real_prometheus, tmp_path, capsys):
    options = ["--query=load", "--since", iso(START + 60 * 11_000), "--format=jsonl"]
    assert main(["detect", "--prometheus", real_prometheus, *options, "--report", f"{tmp_path}/r.html"]) == 0
    events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    found = [(event["series"], event["start"]) for event in events if event["type"] == "opened"]
    assert found == [('load{host="a"}', iso(START + 60 * SPIKE))]
    assert real_prometheus[7:] in (tmp_path / "r.html").read_text()


def test_replay_marks_the_past_as_history_and_not_what_follows(real_prometheus, monkeypatch):
    sent = []

    class Cluster:
        topics = close = __init__ = lambda *_: None
        create = topics

        def publish(self, records):
            sent.extend(records)
            if not records[0].headers:
                raise KeyboardInterrupt

    monkeypatch.setattr("streamdetect.cli.replay.KafkaCluster", Cluster)
    options = ["--query=hits_total", "--query=up", "--since=6h", "--history", "--follow"]
    assert main(["replay", "--prometheus", real_prometheus, *options]) == 130
    assert {dict(record.headers).get(HISTORY_HEADER) for record in sent if b"hits" in record.key} == {b"1"}
    assert (json.loads(sent[-1].value)["series"], sent[-1].headers) == ("up", ())


@pytest.mark.parametrize("fault", [(503, b"busy"), (429, b"too many requests"), (200, b"cut"), (504, b"")])
def test_a_passing_fault_loses_nothing(real_prometheus, fault):
    with proxy(real_prometheus) as server:
        server.spoil = lambda number: number in (5, 6, 9) and fault
        assert len(read(server.url, "--query=hits_total")) == POINTS


@pytest.mark.parametrize(
    ("login", "header"), [({"token": "t"}, "Bearer t"), ({"username": "u", "password": "p"}, "Basic dTpw")]
)
def test_the_login_goes_to_the_server_alone(real_prometheus, login, header):
    with proxy(real_prometheus) as other, proxy(real_prometheus) as server:
        server.spoil, server.location = lambda _: (302, b""), other.url
        read(server.url, "--query=hits_total", "--since=6h", tenant="team", **login)
    assert {(seen["Authorization"], seen["X-Scope-OrgID"]) for seen in server.seen} == {(header, "team")}
    assert {(seen["Authorization"], seen["X-Scope-OrgID"]) for seen in other.seen} == {(None, None)}


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, b""), "input.prometheus.token"),
        ((404, b""), "add the path"),
        ((200, b"<html>"), "give the address"),
    ],
)
def test_a_wrong_server_is_named(real_prometheus, answer, advice):
    with proxy(real_prometheus) as server, pytest.raises(StreamdetectError, match=advice):
        server.spoil = lambda _: answer
        read(server.url, "--query=up")


@pytest.mark.parametrize(
    ("options", "status", "advice"),
    [
        (["--query=rate(load"], 2, "check --query"),
        (["--query=load[5m]"], 2, "leave out the brackets"),
        (["--query=nothing"], 1, "check --query and --since"),
        (["--query=load", "--since=14"], 2, "write it as 14d"),
        (["--query=load", "--step=0"], 2, "whole seconds"),
        (["--query=load", "--since=1d", "--until=2d"], 2, "period is empty"),
        ([], 2, "needs a query"),
    ],
)
def test_mistakes_get_their_fix(url, options, status, advice, capsys):
    assert main(["detect", "--prometheus", url, *options]) == status
    assert advice in capsys.readouterr().err


def test_an_address_that_is_closed_or_holds_a_login(capsys):
    assert main(["detect", "--prometheus", f"127.0.0.1:{free_port()}/graph?g0.expr=up", "--query=up"]) == 1
    assert main(["detect", "--prometheus", "http://me:secret@127.0.0.1:1", "--query=up"]) == 2
    said = capsys.readouterr().err
    assert "check that it is up" in said and "input.prometheus.username" in said and "secret" not in said
