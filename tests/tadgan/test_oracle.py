"""Orion's own outputs. Where we differ on purpose, the case is checked against what we promise instead."""

import json
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from streamdetect.config.tadgan import ScoreConfig, ThresholdConfig
from streamdetect.hindsight import evaluation, intervals, preparation, scoring
from streamdetect.tadgan.frozen import Scaling
from streamdetect.types.errors import UsageError
from streamdetect.types.recorded import Interval

ORACLE = Path(__file__).parents[2].parent / "shared" / "oracle"
CASES = [case for path in sorted(ORACLE.glob("*.json")) for case in json.loads(path.read_text())["cases"]]

REFUSED = {"impute_all_nan_column_removed", "windows_series_too_short", "all_nan", "one_nan_silences_window"}
# Our calls have no way to ask for these: scoring has no step, and the overlap has no accuracy.
IMPOSSIBLE = {"unrolled_step_2_fails", "overlapping_accuracy_undefined"}
INSTEAD = {
    "fractional_timestamps_lose_rows": lambda got, given: (
        got["values"][0, 0]
        == np.mean(
            [value for time, [value] in zip(given["timestamps"], given["values"], strict=True) if time < 2]
        )
    ),
    "mode_fails": lambda got, given: (
        set(got["values"][np.isfinite(got["values"])]) <= set(np.ravel(given["values"]))
    ),
    "critic_constant": lambda got, _: (got["scores"] == 1).all(),
    "score_under_100_windows_all_nan": lambda got, _: (got["scores"] >= 1).all(),
    "score_perfect_reconstruction_nan": lambda got, _: (got["scores"] == got["critic_scores"]).all(),
    "merge_single_points_fails": lambda got, _: got["intervals"] == [(5, 5, 1.5)],
    "single_point_overlapping_windows_fails": lambda got, _: len(got["intervals"]) == 1,
    "weighted_no_range_both_empty": lambda got, _: np.isnan(got["accuracy"]),
}


def floats(values):
    return np.array(values, float)


def by_column(function, *tables):
    return np.column_stack(
        [function(*columns) for columns in zip(*(floats(t).T for t in tables), strict=True)]
    )


class Ours:
    """Each of the oracle's functions, in terms of ours."""

    def aggregate(timestamps, values, interval, method="mean"):
        methods = [method] if isinstance(method, str) else method
        columns = floats(values).T if values else [floats([])]
        done = [preparation.aggregate(np.array(timestamps), c, interval, m) for m in methods for c in columns]
        return {"index": done[0][0], "values": np.column_stack([values for _, values in done])}

    def impute(fit, transform):
        return {"values": by_column(lambda a, b: preparation.impute(b, Scaling.fit(a).mean), fit, transform)}

    def scale(fit, transform):
        return {"values": by_column(lambda a, b: Scaling.fit(a).apply(b), fit, transform)}

    def rolling_windows(values, index, target_column=0, drop_mask=None, **rest):
        values, index, drop = floats(values), np.array(index), drop_mask and np.array(drop_mask)
        if "drop_value" in rest:
            drop = np.isclose(values, floats(rest.pop("drop_value")), equal_nan=True).any(axis=1)
        starts, windows, targets = preparation.rolling_windows(values, drop=drop, **rest)
        return {
            "windows": windows,
            "targets": targets[:, :, target_column],
            "window_index": index[starts],
            "target_index": index[starts + rest["window_size"] + rest.get("offset", 0)],
        }

    def preprocess(window_size, **rest):
        buckets = Ours.aggregate(**rest)
        filled = Ours.impute(buckets["values"], buckets["values"])["values"]
        scaled, index = Ours.scale(filled, filled)["values"], buckets["index"]
        return {"scaled": scaled, "index": index} | Ours.rolling_windows(
            scaled, index, window_size=window_size
        )

    def point_error(y, y_hat):
        return {"errors": scoring.point_error(floats(y), floats(y_hat))}

    def area_error(y, y_hat, **rest):
        return {"errors": scoring.area_error(floats(y), floats(y_hat), **rest)}

    def dtw_error(y, y_hat, **rest):
        return {"errors": scoring.dtw_error(floats(y), floats(y_hat), **rest)}

    def reconstruction_errors(y, y_hat, smoothing_window=0.01, **rest):
        length = smoothing_window if smoothing_window >= 1 else int(smoothing_window * len(y))
        scored = Ours.score_anomalies(y, y_hat, [0] * len(y), error_smooth_window=length or None, **rest)
        return scored | {"summary": np.column_stack([scoring.unroll(floats(y_hat), q / 4) for q in range(5)])}

    def critic_score(values, smooth_window):
        return {"scores": scoring.critic_score(floats(values), smooth_window)}

    def score_anomalies(y, y_hat, critic, smooth=True, rec_error_type="point", comb="mult", **rest):
        error_smoothing = rest.pop("error_smooth_window", None) or max(1, len(y) // 100)
        config = ScoreConfig(
            error=rec_error_type,
            combine=comb,
            error_smoothing=error_smoothing if smooth else 1,
            critic_smoothing=rest.pop("critic_smooth_window", max(1, len(y) // 100)),
            **rest,
        )
        per_step = scoring.critic_per_step(floats(critic), len(y[0]))
        scored = scoring.score_steps(*map(scoring.unroll, map(floats, (y, y_hat))), per_step, config)
        names = "errors", "critic_scores", "scores", "critic_per_step"
        return dict(zip(names, (*scored[1:], per_step), strict=True))

    def fixed_threshold(errors):
        return {"threshold": intervals.fixed_threshold(floats(errors))}

    def threshold_cost(errors, z):
        return {"cost": [intervals.threshold_cost(floats(errors), each) for each in z]}

    def dynamic_threshold(errors, z_range):
        return {"threshold": intervals.dynamic_threshold(floats(errors), z_range)}

    def find_runs(errors, threshold, anomaly_padding):
        runs, rest = intervals.padded_runs(floats(errors), threshold, anomaly_padding)
        return {"runs": [run[:2] for run in runs], "max_outside": rest}

    def prune(errors, runs, max_outside, min_percent):
        runs = [Interval(first, last, max(errors[first : last + 1])) for first, last in runs]
        return {"kept": intervals.prune(runs, max_outside, min_percent)}

    def merge(**given):
        return {"intervals": intervals.merge(Interval(*each) for each in given["intervals"])}

    def find_anomalies(errors, index_start, index_step, **rest):
        portion, step_portion = (
            rest.pop("window_size_portion", None),
            rest.pop("window_step_size_portion", None),
        )
        size, step = rest.pop("window_size", None), rest.pop("window_step_size", None)
        config = ThresholdConfig(
            kind="fixed" if rest.pop("fixed_threshold", False) else "dynamic",
            window_portion=portion or 1,
            step_portion=step_portion or 1,
            window_size=None if portion else size,
            window_step=None if step_portion else step,
            padding=rest.pop("anomaly_padding", 50),
            lower=rest.pop("lower_threshold", False),
            **{"z_range": (0, 10), "min_percent": 0.1} | rest,
        )
        found = intervals.find_intervals(floats(errors), config)
        return {
            "intervals": [
                (index_start + a * index_step, index_start + b * index_step, s) for a, b, s in found
            ]
        }

    def weighted_segment(truth, detected, start=None, end=None):
        span = [edge for edge in (start, end) if edge is not None]
        return figures(evaluation.weighted_segments(stretches(truth), stretches(detected), span))

    def overlapping_segment(truth, detected):
        return figures(evaluation.overlapping_segments(stretches(truth), stretches(detected)))


def stretches(pairs):
    return [Interval(*pair) for pair in pairs]


def figures(counts):
    return {
        name: getattr(counts, name)
        for name in ("tp", "fp", "fn", "tn", "accuracy", "precision", "recall", "f1")
    }


@pytest.mark.parametrize("case", [c for c in CASES if c["name"] not in IMPOSSIBLE], ids=lambda c: c["name"])
def test_matches_orion(case):
    name, given, expected = case["name"], case["input"], case["expected"]
    function = getattr(Ours, case["function"])
    if name in INSTEAD:
        assert INSTEAD[name](function(**given), given)
    elif name in REFUSED or "raises" in expected:
        with pytest.raises((UsageError, ValidationError)):
            function(**given)
    else:
        if expected.get("f1", 0) is None and expected["fp"] + expected["fn"]:
            expected = expected | {"f1": 0}  # Catching nothing scores 0.
        got = function(**given)
        for key, wanted in expected.items():
            assert np.shape(got[key]) == np.shape(wanted), key
            exact = np.nan_to_num(floats(wanted), posinf=0) > 1e9
            assert (floats(got[key])[exact] == floats(wanted)[exact]).all(), key
            np.testing.assert_allclose(floats(got[key]), floats(wanted), rtol=1e-9, atol=1e-9, err_msg=key)
