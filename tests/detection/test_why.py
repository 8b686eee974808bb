"""Each phrase of `Event.why`, against the points themselves."""

import re

import numpy as np
import pytest

from streamdetect.types.times import DAY, HOUR, MINUTE
from tests.points import detect, engine, minutes, noise, of_type, rows, series

COUNT, AT = 6000, 5400
DAILY = 40 * np.sin(np.arange(COUNT) * 2 * np.pi / 1440)  # Lowest at AT.
UNITS = {"day": DAY, "hour": HOUR, "minute": MINUTE}


def why(values, type="opened", **source):
    (event,) = [each for each in of_type(detect(series(values, **source)), type) if rows([each])[0] >= AT]
    assert 1 <= len(event.why) == len(set(event.why)) <= 3
    return "; ".join(event.why)


def changed(values, length, to):
    values[AT : AT + length] = to(values[AT : AT + length])
    return values


def test_a_spike_is_a_record_unless_a_larger_one_has_just_been():
    values = changed(noise(COUNT), 1, lambda part: part + 20)
    assert re.search(
        r"[345] times as far above its moving average as any value of the last 3 days", why(values)
    )
    assert "higher than any value of the last 3 days outside this event" in why(values)
    values[AT - 150] += 30
    assert not re.search("(as|than) any", why(values))


def test_a_job_is_no_record_to_beat_and_the_words_say_so():
    values = noise(COUNT)
    values[::60] += 30
    values[::60][:10] = 50 + np.arange(10) * 3  # Its first runs, which nothing foretold, are small.
    values[AT + 30] += 400
    assert re.search("as any value .* and the times when it regularly jumps", why(values))


def test_a_run_is_counted_back_from_the_highest_point():
    values, claims = noise(COUNT), 0
    for start in range(600, COUNT, 600):
        values[start : start + 12] -= 5 + start / 2000
    events, scores = engine().score(series(values))
    for event in of_type(events, "closed"):
        if claim := re.search(r"far below its forecast for (\d+) points", str(event.why)):
            end, claims = values.tolist().index(event.value) + 1, claims + 1
            assert (scores.value < scores.expected)[end - int(claim[1]) : end].all()
    assert claims


@pytest.mark.parametrize(
    ("values", "type", "phrase"),
    [
        (changed(noise(COUNT), 200, lambda part: part[0]), "opened", r"^the same value \d+ times in a row$"),
        (changed(noise(COUNT), 100, lambda part: 0), "opened", "^has fallen to 0"),
        (changed(noise(COUNT), 100, lambda part: part - 3.5), "closed", "running below|average has fallen"),
        (changed(noise(COUNT, level=100) + DAILY, 1, lambda part: 100), "opened", "above its forecast by"),
        (changed(np.full(COUNT, 5.0), 1, lambda part: 7), "opened", "^the first change after more than 5,3"),
    ],
)
def test_a_fault_is_named_by_its_kind(values, type, phrase):
    assert re.search(phrase, why(values, type))


def test_a_series_that_is_often_0_is_not_said_to_be_seldom_so():
    values = noise(COUNT)
    values[:2000] = values[AT:] = 0
    assert why(values).startswith("has fallen to 0, though more was expected")


def test_rules_beside_the_classifier_name_themselves():
    job = noise(COUNT)
    for start in range(AT - 3 * 1440, AT, 1440):
        job[start : start + 20] += 50
    assert why(job) == "the jump that usually comes at about this time did not come"
    (full,) = of_type(detect(series(noise(COUNT) / 10 + np.arange(COUNT) / 125 + 45, name="disk_percent")))
    assert re.fullmatch(r"steady growth leaves it about 2\d hours until its limit", *full.why)


def test_channels_that_vote_together_are_counted():
    values = np.column_stack([noise(COUNT, seed) for seed in range(6)])
    values[AT : AT + 20, :4] += 6
    assert why(values, "closed", channels="abcdef").startswith("4 channels are unusual together")


def test_a_silence_is_set_against_the_usual_step():
    (event,) = of_type(detect(series(noise(101), np.r_[minutes(100), minutes(200)[-1]])), kind="no_data")
    assert event.why == ["no point for 5 minutes", "it usually reports every minute"]


def test_another_scorer_names_itself():
    values = noise(700)
    values[600] += 50
    config = {"detector": {"river": {"model": "GaussianScorer"}}, "rules": [{"scorers": ["river"]}]}
    (event,) = [each for each in of_type(detect(series(values), **config)) if rows([each]) == [600]]
    assert "river" in event.why[0]
    assert event.why[1] == "above the range that this model expects"


@pytest.mark.parametrize("seed", range(8))
def test_records_hold_for_as_long_as_they_claim_and_batches_change_nothing(seed):
    random = np.random.default_rng(seed)
    values = noise(COUNT, seed, 500) + seed % 2 * DAILY
    for start in range(300, COUNT, 300):
        values[start : start + random.choice([1, 1, 30])] += random.choice([-1, 1]) * random.uniform(
            4, start / 60
        )
    batch, detector = series(values), engine()
    events = [event for start in range(0, COUNT, 37) for event in detector.step(batch[start : start + 37])]
    assert events == engine().step(batch)
    claims = 0
    for event, row in zip(of_type(events), rows(of_type(events)), strict=True):
        assert event.why
        for phrase in event.why:
            if claim := re.match(
                r"(high|low)er than any .*value of the last (\d*) ?(\w+?)s? outside", phrase
            ):
                points, sign = int(claim[2] or 1) * UNITS[claim[3]] // MINUTE, 1 if claim[1] == "high" else -1
                assert points <= row
                assert sign * event.value > (sign * values[row - points : row - 3]).max()
                claims += 1
    assert claims
