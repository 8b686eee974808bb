"""The kernels in front of the scorer, each against a slow and obvious twin."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.detector import rows
from streamdetect.detector.table import Table
from streamdetect.engine.preprocessing import timing
from streamdetect.types.points import Kind
from streamdetect.types.times import SECOND
from tests.points import START, engine, series

quickly = settings(max_examples=60, deadline=None, derandomize=True)
readings = st.one_of(st.integers(0, 5).map(float), st.sampled_from([math.nan, math.inf, -math.inf]))


@quickly
@given(st.lists(st.integers(0, 6), max_size=50))
def test_by_series_is_a_stable_sort(slots):
    unsorted = np.zeros(len(slots), rows.ROW)
    unsorted["series"], unsorted["origin"] = slots, range(len(slots))
    rows.by_series(unsorted, np.zeros(8, np.int32), grouped := np.empty_like(unsorted))
    assert grouped["origin"].tolist() == sorted(range(len(slots)), key=slots.__getitem__)


@quickly
@given(st.lists(st.floats(allow_nan=False), max_size=30))
def test_insert_sorted_sorts(values):
    ordered = np.zeros(len(values))
    for count, value in enumerate(values):
        rows.insert_sorted(ordered, count, value)
    assert ordered.tolist() == sorted(values)


@quickly
@given(st.lists(st.tuples(st.integers(1, 6), readings), min_size=1, max_size=60))
def test_admit_keeps_what_a_plain_filter_keeps(points):
    kept, scored, skipped = [], [], Counter()
    for second, value in points:
        if not math.isfinite(value):
            skipped["not_a_number"] += 1
        elif kept and kept[-1] == (second, value):
            skipped["repeat"] += 1
        elif kept and second < kept[-1][0]:
            low, high = min(v for _, v in scored), max(v for _, v in scored)
            if low - (high - low) / 4 <= value <= high + (high - low) / 4:
                skipped["late"] += 1
            else:
                scored.append((kept[-1][0], value))
        else:
            kept.append((second, value))
            scored.append((second, value))
    detector = engine()
    _, scores = detector.score(series([v for _, v in points], [START + s * SECOND for s, _ in points]))
    assert list(zip((scores.time - START) // SECOND, scores.value, strict=True)) == scored
    assert detector.skipped == skipped


@quickly
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 1000)), min_size=1, max_size=30))
def test_rates_are_differences_without_the_resets(points):
    seconds, totals = np.cumsum([gap for gap, _ in points]), np.array([total for _, total in points])
    rates = np.diff(totals) / np.diff(seconds)
    _, scores = engine().score(series(totals, START + seconds * SECOND, kind=Kind.COUNTER))
    assert scores.value == pytest.approx(rates[rates >= 0], rel=1e-6)


@quickly
@given(st.lists(st.integers(1, 1000), min_size=1, max_size=70))
def test_the_step_is_the_median_of_the_last_full_run_of_gaps(gaps):
    record = np.zeros(1, timing.TIMING)[0]
    for time in np.cumsum([1, *gaps]).tolist():
        timing.accept(record, time, time, rows.AUTO)
    run = gaps[: len(gaps) // 16 * 16][-16:] or gaps
    assert record["step"] == sorted(run)[(len(run) - 1) // 2]


@quickly
@given(st.lists(st.one_of(st.none(), st.integers(0, 99)), max_size=80))
def test_a_table_acts_like_a_dict_of_zeroed_records(moves):
    table, twin = Table(np.dtype([("mark", "i8")])), {}
    for mark, move in enumerate(moves, 1):
        if move is None or not twin:
            slot = table.add()
            assert slot not in twin
            assert table.records["mark"][slot] == 0
            table.records["mark"][slot] = twin[slot] = mark
        else:
            table.remove(slot := list(twin)[move % len(twin)])
            del twin[slot]
    assert len(table) == len(twin)
    assert {slot: table.records["mark"][slot] for slot in twin} == twin
