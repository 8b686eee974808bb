"""The real Prometheus scrapes the daemon, and answers what the dashboards and the rules ask."""

import json
import re
from types import SimpleNamespace
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest
import yaml

from streamdetect.outputs.web import serve
from tests.monitoring.programs import DEPLOY, Prometheus, eventually, listening, run
from tests.monitoring.site import CALM, HOSTILE_LABELS, HOSTILE_NAME, SPIKE, Site

DASHBOARDS = sorted((DEPLOY / "grafana" / "dashboards").glob("*.json"))
RULES = yaml.safe_load((DEPLOY / "prometheus" / "rules.yml").read_text())["groups"][0]["rules"]
CHANNELS = ('in"{x}', "out\\")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Each series has had one event, and is in its second."""
    with listening() as alertmanager:
        site = Site(metrics={"watch": [{"name": "calm"}]}, alertmanager={"urls": alertmanager.url})
        with site.running(), serve("127.0.0.1", 0, site.daemon.metrics, site.daemon.state_reader) as url:
            incidents = CALM + SPIKE + CALM + [-200]
            site.send(HOSTILE_NAME, incidents, HOSTILE_LABELS, CHANNELS)
            site.send("plain", incidents, {"host": "web-1"})
            site.send("calm", CALM)
            site.send("unwatched", CALM)
            eventually(
                lambda: len(site.daemon.status.open_events) == len(site.daemon.status.recent_events) == 2
            )
            with Prometheus(
                tmp_path_factory.mktemp("stack") / "prometheus", urlsplit(url).netloc
            ) as prometheus:
                eventually(lambda: prometheus.query("streamdetect_event_info"))
                # Rates need something to happen between two scrapes.
                site.send("calm", [0, float("nan"), 0])
                site.publish([b"{", b'{"series": "calm", "timestamp": 1700000000, "value": 1}'])
                for name in ("messages_rejected_total", "points_skipped_total", "latency_seconds_count"):
                    eventually(lambda name=name: prometheus.query(f"rate(streamdetect_{name}[5m]) > 0"))
                yield SimpleNamespace(url=url, prometheus=prometheus)


def test_promtool_finds_no_fault_in_a_scrape(stack):
    with urlopen(f"{stack.url}metrics") as answer:
        run("promtool", "check", "metrics", stdin=answer.read())


def test_names_and_labels_arrive_as_text_beside_ours(stack):
    rows = stack.prometheus.query("streamdetect_series_value")
    values = {(row["metric"]["metric"], row["metric"].get("channel")): float(row["value"][1]) for row in rows}
    assert values == pytest.approx(
        {("calm", None): 50, ("plain", None): -150} | {(HOSTILE_NAME, each): -150 for each in CHANNELS}, abs=5
    )
    labels = next(row["metric"] for row in rows if row["metric"]["metric"] == HOSTILE_NAME)
    assert (labels["job"], labels["instance"]) == ("streamdetect", urlsplit(stack.url).netloc)
    assert {labels[f"exported_{name}"] for name in ("job", "instance", "series", "key", "le")} == {"theirs"}
    assert (labels["host_name"], labels["exported_host_name"]) == ("plain", "dotted")


def fill(expression, chosen):
    """As Grafana does. A variable that nobody has set fails."""
    known = {"__range": "30m", "__rate_interval": "5m"} | chosen
    return re.sub(r"\$(\w+)", lambda found: known[found[1]], expression)


def options_of(variable, chosen, prometheus):
    """What Grafana would offer, as text and value."""
    query = fill(variable["query"], chosen)
    if found := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
        values = prometheus.get(f"/api/v1/label/{found[2]}/values", **{"match[]": found[1]})["data"]
        return {value: value for value in values}
    pattern, options = variable["regex"].strip("/").replace("(?<", "(?P<"), {}
    for row in prometheus.query(re.fullmatch(r"query_result\((.+)\)", query)[1]):
        labels = ",".join(f'{name}="{value}"' for name, value in row["metric"].items())
        found = re.search(pattern, f"{{{labels}}} {row['value'][1]} {row['value'][0] * 1000}")
        options[found["text"]] = found["value"]
    return options


@pytest.mark.parametrize(
    ("series", "channel"),
    [('plain{host="web-1"}', "value"), (HOSTILE_NAME, CHANNELS[0])],
    ids=["plain", "hostile"],
)
@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_query_of_a_dashboard_returns_numbers(stack, path, series, channel):
    dashboard, chosen = json.loads(path.read_text()), {}
    for variable in dashboard["templating"]["list"][1:]:  # The first is the data source.
        options = options_of(variable, chosen, stack.prometheus)
        wanted = {"series": series, "channel": channel}.get(variable["name"], "")
        [value] = [value for text, value in options.items() if text.startswith(wanted)]
        chosen[variable["name"]] = variable.get("allValue", value)
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", ())]
    expressions = [each["expr"] for each in targets + dashboard.get("annotations", {}).get("list", [])]
    assert len(expressions) == path.read_text().count('"expr"') > 10
    for expression in expressions:
        rows = stack.prometheus.query(fill(expression, chosen))
        assert rows and all(row["value"][1] != "NaN" for row in rows), expression


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_each_selector_of_a_rule_has_data(stack, rule):
    selectors = re.findall(r"\b(?:streamdetect_\w+|up\b)(?:\{[^}]*\})?", rule["expr"])
    assert selectors and [selector for selector in selectors if not stack.prometheus.query(selector)] == []


def test_the_rules_run_and_none_fires(stack):
    def evaluated():
        rules = stack.prometheus.get("/api/v1/rules")["data"]["groups"][0]["rules"]
        return all(rule["health"] != "unknown" for rule in rules) and rules

    rules = eventually(evaluated)
    assert [rule["health"] for rule in rules] == ["ok"] * len(RULES)
    assert [rule["name"] for rule in rules if rule["state"] == "firing"] == []


def test_promtool_fires_each_rule():
    tests = DEPLOY / "prometheus" / "rules.test.yml"
    run("promtool", "test", "rules", tests)
    assert set(re.findall(r'alertname="(\w+)"', tests.read_text())) == {rule["alert"] for rule in RULES}
