"""The tracker and the combining of channels, against a plain reading of their rules."""

import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from streamdetect.detector import channels, tracker
from streamdetect.detector.constants import CALM_POINTS, CALM_TIME, ECHO, FLOOR, LARGE, RARE, STAY
from streamdetect.detector.rows import POLICY, VERDICT
from streamdetect.detector.tracker import NEW_NORMAL, OPENED, RECOVERED, UPDATED
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.types.times import MINUTE, SECOND
from tests.detector.common import quickly, record, rows_of, seeds
from tests.points import START

EXPECTED = 100.0
STEP = CALM_TIME // CALM_POINTS  # At this step, the clock and the count agree.
SMALL, BIG = EXPECTED * (1 + LARGE / 2), EXPECTED * (1 + 2 * LARGE)


def verdicts_of(surprises, **fields):
    verdicts = np.zeros(np.size(surprises), VERDICT)
    usual = {"expected": EXPECTED, "lower": EXPECTED - 1, "upper": EXPECTED + 1, "side": 1}
    for name, value in (usual | fields | {"surprise": np.ravel(surprises)}).items():
        verdicts[name] = value
    return verdicts


def unbounded(count):
    blank = np.zeros(count, CHANNEL)
    blank["limit"] = blank["ceiling"] = np.nan
    return blank


def tracked(rows, verdicts, **policy):
    """The changes, and the outcomes."""
    outcomes, changes = np.zeros(rows.size, tracker.OUTCOME), np.zeros(rows.size, tracker.CHANGE)
    policies = np.array([record(POLICY, strictness=1, **policy)])
    state = np.zeros(1, TIMING), unbounded(rows["channel"].max() + 1), np.zeros(1, tracker.TRACK)
    points, changed = tracker.track(rows, verdicts, *state, policies, outcomes, changes)
    return changes[:changed], outcomes[:points]


def story(surprises, step=STEP, **fields):
    rows = rows_of(np.full(len(surprises), SMALL), step)
    changes, _ = tracked(rows, verdicts_of(surprises, **fields))
    return changes[["row", "what"]].tolist()


def plain_reading(surprises, values, wait):
    """Finds one event after another by looking ahead, and so keeps no phase."""
    hot, lively = np.flatnonzero(surprises > 1), surprises > STAY
    grave, changes, done = (surprises > RARE) & (values == BIG), [], -1
    for start in hot:
        if start <= done:
            continue
        opened = start
        while opened < start + wait and (later := hot[(hot > opened) & (hot <= opened + 2)]).size:
            opened = later[0]  # While it waits, one point may be missed but not two.
        if opened < start + wait:
            done = opened
            continue
        done = next(
            i for i in range(opened + CALM_POINTS, 10**6) if not lively[i - CALM_POINTS + 1 : i + 1].any()
        )
        changes.append((opened, OPENED, start, grave[start : opened + 1].any()))
        if grave[start:done].any() and not changes[-1][-1]:
            changes.append((start + grave[start:].argmax(), UPDATED, start, True))
        changes.append((done, RECOVERED, start, grave[start:done].any()))
    return changes


levels = st.sampled_from([0.0, 0.0, (1 + STAY) / 2, (1 + RARE) / 2, 2 * RARE])
lengths = st.sampled_from([1, 1, 2, 3, CALM_POINTS - 1, CALM_POINTS])


@settings(quickly, max_examples=300)
@given(st.lists(st.tuples(levels, st.sampled_from([SMALL, BIG]), lengths), max_size=12), st.integers(0, 4))
@example([(2.0, SMALL, 1), (0.0, SMALL, 1), (2.0, SMALL, 1)], 2)
@example([(2.0, SMALL, 1), (0.0, SMALL, 2), (2.0, SMALL, 1)], 2)
def test_the_tracker_matches_a_plain_reading_of_its_rules(stretches, wait):
    points = [(surprise, value) for surprise, value, length in stretches for _ in range(length)]
    # Cut short, as a very long event needs a longer calm.
    surprises, values = np.array(points[: 4 * CALM_POINTS] + [(0.0, SMALL)] * CALM_POINTS).T
    verdicts = verdicts_of(surprises, adds=surprises < 1)  # The others are then spared the echo.
    changes, outcomes = tracked(rows_of(values, STEP), verdicts, min_duration=wait * STEP)
    changes["start"] = (changes["start"] - START) // STEP
    assert changes[["row", "what", "start", "critical"]].tolist() == plain_reading(surprises, values, wait)
    is_open = np.zeros(surprises.size, bool)
    for change in changes:
        is_open[change["row"] :] = change["what"] != RECOVERED
        if change["what"] == RECOVERED:
            assert change["peak"]["surprise"] == surprises[change["start"] : change["row"]].max()
    assert outcomes["open"].tolist() == is_open.tolist()


@pytest.mark.parametrize("step", [SECOND, 10 * SECOND, MINUTE, 5 * MINUTE])
def test_one_incident_reads_the_same_at_any_step(step):
    minute = np.arange(0, 300 * MINUTE, step) // MINUTE
    surprises = 2.0 * ((minute < 30) | ((minute >= 35) & (minute < 60)))
    (opened, what), (closed, how) = story(surprises, step)
    assert (opened, what, how) == (0, OPENED, RECOVERED)
    # A slow series waits for twice the event's length.
    assert 5 * MINUTE < closed * step - 60 * MINUTE <= max(CALM_TIME, 2 * 60 * MINUTE * (step > MINUTE))


def test_an_event_stays_open_while_its_channel_is_away_and_an_outage_is_critical():
    points = np.arange(200)
    surprises, away = 2.0 * (points == 0), points < 100
    assert story(surprises, away=away) == [(0, OPENED), (99 + CALM_POINTS, RECOVERED)]
    assert story(surprises, away=away, adopted=points == 99)[-1] == (99 + CALM_POINTS, NEW_NORMAL)
    assert story(surprises, away=away, outage=away & (points >= 5))[1] == (5, UPDATED)
    assert story(0 * surprises, away=away, outage=away) == []


def test_the_threshold_is_higher_for_a_while_after_an_event():
    def events(second, surprise):
        surprises = np.zeros(2000)
        surprises[[0, second]] = 1.1, surprise
        return len(story(surprises, adds=True)) // 2

    assert events(CALM_POINTS + 2, 1.1) == 1
    assert events(CALM_POINTS + 2, 1.1 + ECHO) == 2
    assert events(1500, 1.1) == 2


def combined(surprises, values=None, policy=None, **fields):
    """In a series that has long been quiet."""
    count, quiet = len(surprises), record(channels.RESTLESSNESS, points=1000)
    rows, verdicts = rows_of([values or [SMALL] * count]), verdicts_of(surprises, **fields)
    point, policy = (0, count), record(POLICY, **policy or {})
    return channels.combine(quiet, rows, verdicts, unbounded(count), point, policy)[:2]


def surprises_of(surprises):
    return tracked(rows_of(0 * surprises + SMALL), verdicts_of(surprises, adds=True))[1]["surprise"]


@quickly
@given(st.lists(st.floats(FLOOR, 1000), min_size=1, max_size=12), st.integers(0, 40))
def test_more_surprised_channels_give_more_and_cold_or_calm_ones_change_nothing(surprises, calm):
    lead, surprise = combined([*surprises, math.nan, *[0.0] * calm], adds=True)
    assert surprises[lead] == max(surprises)
    assert surprise == pytest.approx(combined(surprises, adds=True)[1], abs=FLOOR**2 * 1.01)
    assert surprise > max(surprises) - FLOOR
    assert combined([*surprises, 0.5], adds=True)[1] > surprise
    assert combined(surprises, adds=False)[1] == max(surprises)
    assert math.isnan(combined([math.nan] * len(surprises))[1])


@pytest.mark.parametrize(("habit", "sure", "opens"), [(0, 1, True), (4, 1, False), (4, 8, True)])
def test_where_some_channel_is_often_surprised_several_must_be(habit, sure, opens):
    surprises, points = np.zeros((2001, 30)), np.arange(0, 1950, 50)
    surprises[points, points // 50 % 30] = habit
    surprises[-1, :sure] = 4
    assert (surprises_of(surprises)[-1] > 1) == opens


def test_a_long_incident_of_all_channels_does_not_hide_the_next_of_one():
    surprises = np.zeros((1801, 8))
    surprises[600:800], surprises[-1, 0] = 1000, 8
    assert surprises_of(surprises)[-1] > 1


@pytest.mark.parametrize(
    "policy", [{"direction": -1}, {"min_deviation": 20}, {"min_relative_deviation": 0.2}]
)
def test_a_channel_that_a_rule_mutes_neither_leads_nor_counts(policy):
    assert combined([9.0, 2.0], [EXPECTED + 10, EXPECTED - 30], policy, side=[1, -1]) == (1, 2.0)


def test_surprises_on_neighbouring_points_add_up_and_distant_ones_do_not():
    def highest(second):
        surprises = np.zeros((1100, 2))
        surprises[1000, 0] = surprises[1000 + second, 1] = 0.5
        return surprises_of(surprises).max()

    assert highest(0) > highest(1) > 1
    assert highest(90) == pytest.approx(0.5, abs=0.01)


def test_a_surprise_that_lingers_opens_nothing_by_itself():
    surprises = np.zeros((1010, 2))
    surprises[1000, 0] = 1000
    assert np.flatnonzero(surprises_of(surprises) > STAY).tolist() == [1000]


@quickly
@given(seeds, st.integers(1, 3 * channels.MOST_BLAMED))
def test_blame_matches_sorting(seed, count):
    surprises, blamed = np.random.default_rng(seed).exponential(size=count), record(channels.BLAME)
    blamed["shares"] = 1  # Left from an earlier peak.
    rows, order = rows_of([surprises]), np.argsort(-surprises)[: channels.MOST_BLAMED]
    channels.blame(blamed, rows, verdicts_of(surprises), unbounded(count), (0, count), order[0])
    assert blamed["name_hashes"][: order.size].tolist() == rows["name_hash"][order].tolist()
    assert blamed["shares"][: order.size] == pytest.approx(surprises[order] / surprises.sum(), abs=1e-6)
    assert not blamed["shares"][order.size :].any()


def test_the_lead_is_blamed_first_even_beside_a_louder_muted_channel():
    blamed, rows = record(channels.BLAME), rows_of([[1, 1, 1]])
    channels.blame(blamed, rows, verdicts_of([9.0, math.nan, 2.0]), unbounded(3), (0, 3), 2)
    assert blamed["name_hashes"][0] == rows["name_hash"][2]
    assert blamed["shares"][0] == blamed["shares"].max()
    assert blamed["shares"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("values", "bounds", "band"),
    [
        ([5, 50], {}, (0, 200)),
        ([-1, 50], {}, (-200, 200)),
        ([5, 50], {"ceiling": 100}, (0, 100)),
        ([101, 50], {"ceiling": 100}, (0, 200)),
        ([5, 50], {"limit": 80}, (0, 80)),
        ([30, 50], {"limit": 20}, (20, 200)),
    ],
)
def test_a_band_stops_at_a_bound_that_no_value_has_passed(values, bounds, band):
    rows, verdicts, channel = (
        rows_of(values),
        verdicts_of([0, 0], expected=150, lower=-200, upper=200),
        unbounded(1),
    )
    for name, bound in bounds.items():
        channel[name] = bound
    for i in range(2):
        channels.combine(record(channels.RESTLESSNESS), rows, verdicts, channel, (i, i + 1), record(POLICY))
    assert verdicts[["lower", "upper", "expected"]][-1].tolist() == (*band, np.clip(150, *band))
