"""Why a series is not alerting, asked of a real loop."""

from dataclasses import replace

import numpy as np
import pytest

from streamdetect.outputs.page import reasons
from streamdetect.types.times import to_datetime
from tests.monitoring.scene import incident, opened
from tests.page.served import raised, served
from tests.points import minutes, noise, series

WINDOW = {"start": to_datetime(int(minutes(400)[-5])).isoformat(), "end": "2999-01-01T00:00:00Z"}
RULES = [
    {"match": {"name": "debug_*"}, "ignore": True},
    {"match": {"name": "one_way"}, "direction": "down"},
    {"match": {"name": "small"}, "min_deviation": 100},
    {"match": {"name": "relative"}, "min_relative_deviation": 5},
    {"match": {"name": "brief"}, "min_duration": "30m"},
    {"match": {"name": "nights"}, "maintenance": [WINDOW]},
    {"match": {"name": "gone"}, "no_data": "1s"},
    {"match": {"name": "hushed"}, "no_data": "off"},
    {"match": {"name": "all_late"}, "no_data": "1s"},
]


@pytest.fixture(scope="module")
def site():
    with served(rules=RULES) as site:
        odd = ("debug_a", "one_way", "small", "relative", "brief", "spike")
        site.send(
            *(series(raised(40), name=name) for name in odd),
            *(
                series(noise(400), name=name)
                for name in ("calm", "gone", "tardy", "nights", "hushed", "all_late")
            ),
            series(raised(4.2, last=1), name="slight"),
            series([*raised(40), 50, 50], name="back"),
            series(noise(30), name="young"),
            series(noise(400).repeat(3), minutes(400).repeat(3), name="thrice"),
            series(np.column_stack([noise(400), np.full((400, 2), np.nan)]), name="holes", channels="abc"),
        )
        # In reverse, or they would be a clock that was set back.
        late = (series(noise(500), minutes(500)[::-1] - 10**12, name=name) for name in ("tardy", "all_late"))
        site.send(*late, seconds=5)
        yield site


@pytest.mark.parametrize(
    ("name", "state", "words"),
    [
        ("spike", "critical", "Alerting: spike reached 89, above"),
        ("spike", "critical", "began at 2026-01-05 06:37:00 UTC, and its latest value is 90."),
        ("back", "critical", "latest value is 50. That is in its usual range"),
        ("calm", "normal", "within its band"),
        ("slight", "normal", "above its band, but not by enough"),
        ("young", "warming up", "30 of the 44 points"),
        ("debug_a", "ignored", "rule 1 (debug_*) ignores it"),
        ("one_way", "muted", "above its band, but rule 2 (one_way) only alerts on direction down"),
        ("small", "muted", "asks for 100 (min_deviation)"),
        ("relative", "muted", "(min_relative_deviation)"),
        ("brief", "pending", "30m (min_duration)"),
        ("nights", "muted", "maintenance window of rule 6"),
        ("gone", "no data", "has sent nothing since"),
        ("all_late", "no data", "has sent nothing usable"),
        ("hushed", "silent", "d old. That is no event, because rule 8 (hushed) has no_data off"),
        ("thrice", "normal", "within its band"),
        ("holes", "normal", "within its band"),
        ("tardy", "skipping", "skipped, as late"),
        ("nowhere", "never seen", "No point with this id has been seen"),
    ],
)
def test_each_cause_has_its_sentence(site, name, state, words):
    verdict = site.ask("series", series=name)["verdict"]
    assert words in verdict["sentence"]
    assert verdict["state"] == state
    listed = [entry["state"] for entry in site.ask("search", q=name)["entries"] if entry["id"] == name]
    assert listed == [state] * (name != "nowhere")


def test_a_long_warm_up_is_not_counted_past_its_end(site):
    state_reader = site.rig.daemon.state_reader
    facts = replace(state_reader.facts("young"), points=3_000)
    verdict = reasons.known(facts, [], [], state_reader.status, state_reader.config)
    assert verdict.sentence.startswith("It has enough points")


def test_a_band_that_has_moved_is_no_recovery(site):
    reader = site.rig.daemon.state_reader
    event = next(each for each in reader.status.open_events if each.series == "spike")
    moved = reasons.Reading("", 0, value=91, expected=90, lower=85, upper=95, score=0.1, threshold=0.5)
    verdict = reasons.known(reader.facts("spike"), [event], [moved], reader.status, reader.config)
    assert verdict.sentence.endswith("91. That is within its band only because the band has moved since.")
    night = moved._replace(value=20, expected=21, lower=16, upper=26)
    verdict = reasons.known(reader.facts("spike"), [event], [night], reader.status, reader.config)
    assert "20. That is in its usual range" in verdict.sentence


def test_nothing_is_called_quiet_beside_an_open_incident():
    with served() as site:
        site.send(series(noise(400)))
        reader = site.rig.daemon.state_reader
        reader.status = replace(reader.status, open_incidents=[incident(opened("cpu", 1e9))])
        overview = site.ask("overview")
        assert (overview["tiles"][1]["figure"], overview["tiles"][1]["tone"]) == ("0", "muted")
        assert overview["tables"][0]["empty"] == "An incident is open, but no event."


def test_the_notes_give_the_timeout_that_really_holds():
    with served() as site:
        site.send(series(noise(400), minutes(1)[0] + 10**6 * (minutes(400) - minutes(1)) // (60 * 10**6)))
        assert "No data for 30 s is an event" in site.ask("series", series="cpu")["verdict"]["notes"][-1]


def test_a_series_over_the_limit_says_so():
    with served(series={"max_per_partition": 1}, state={"partitions": 1}) as site:
        site.send(series(noise(10), name="first"))
        site.send(series(noise(10), name="second"))
        assert "limit of 1 series" in site.ask("series", series="second")["verdict"]["sentence"]


def test_an_instance_names_its_partitions_and_those_of_others():
    with served(state={"partitions": 8}, instances=2) as site:
        assert "cannot tell yet" in site.ask("series", series="cpu")["verdict"]["sentence"]
        site.send(*(series(noise(10), name=f"s{n}") for n in range(20)))
        _, events, *_, tile = site.ask("overview")["tiles"]
        assert (events["detail"], events["tone"]) == ("nothing is watched here", "muted")
        assert (tile["figure"], tile["detail"]) == ("4 of 8", "covers 0, 2, 4, 6")
        here = {entry["id"] for entry in site.ask("search")["entries"]}
        assert 0 < len(here) < 20
        for name in (f"s{n}" for n in range(20)):
            state = site.ask("series", series=name)["verdict"]["state"]
            assert state == ("warming up" if name in here else "elsewhere")
            assert "may be on any instance" in site.ask("series", series=f"{name}?")["verdict"]["notes"][1]
        site.send(series(noise(400), minutes(410)[10:], name=min(here)))
        assert site.ask("overview")["tiles"][1]["detail"] == "quiet on this instance"
