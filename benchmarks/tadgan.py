"""TadGAN's detection quality: with hindsight by Orion's protocol, and live beside the forest.

    python benchmarks/tadgan.py DATA {nab,msl,smap,taxi,live-taxi,live}... [--preset paper] [--cache DIR]

DATA has a folder for each set, with its series, labels.csv and, where it has a training part, split.csv.
"""

import argparse
import csv
import random
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import mean

import numpy as np

from streamdetect.cli.evaluate import run_live
from streamdetect.config import Config
from streamdetect.config.tadgan import AnalyzeConfig, TrainConfig
from streamdetect.hindsight import tadgan
from streamdetect.hindsight.evaluation import Evaluation, compare
from streamdetect.hindsight.recordings import record_files
from streamdetect.inputs.tables.files.intervals import read_intervals
from streamdetect.tadgan.files import load_model, save_model
from streamdetect.types.recorded import Channel, Recorded

SEEDS, TAXI_SEEDS = range(3), range(6)
# Orion's interval and combination for each of NAB's subsets.
NAB = {
    "artificialWithAnomaly": ("10m", "mult"),
    "realAWSCloudwatch": ("10m", "mult"),
    "realAdExchange": ("1h", "sum"),
    "realTraffic": ("10m", "sum"),
    "realTweets": ("10m", "sum"),
}
ORION_THRESHOLD = {"window_portion": 0.33, "step_portion": 0.1, "min_percent": 0.13}
TAXI, TAXI_TRAINING_ROWS = "nab/realKnownCause/nyc_taxi.csv.gz", 5_000
LIVE_SAMPLE = {"nab": 20, "aiops": 7, "mscloud": 20, "smd": 2, "asd": 3, "smap": 15, "msl": 15}
LIVE_TRAINING_SHARE = 0.3  # Where a set has no split of its own.
RHYTHMIC = 0.7  # The least autocorrelation at the series' period.
PLAIN = Config.model_validate({"rules": [{"type": "gauge"}]})  # Some names end as counters' do.


def load(path):
    return record_files([str(path)], PLAIN)[0]


def labels_of(folder):
    return defaultdict(list, read_intervals(str(options.data / folder / "labels.csv"), PLAIN.files))


def splits_of(folder):
    path = options.data / folder / "split.csv"
    rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else ()
    return {row["series"]: int(row["train_rows"]) for row in rows}


def part(recorded, rows):
    return Recorded(
        recorded.series, [Channel(c.name, c.time[rows], c.value[rows]) for c in recorded.channels]
    )


def fit(use, recorded, seed, interval=None):
    saved = options.cache and options.cache / f"{use}-{recorded.series}-{options.preset}-{seed}.onnx"
    if saved and saved.exists():
        return load_model(saved)
    model = tadgan.fit([recorded], TrainConfig(preset=options.preset, seed=seed, interval=interval))
    if saved:
        save_model(model, saved)
    return model


def signals(name):
    """Each signal's training part, judged part, interval, and Orion's combination."""
    if name == "taxi":
        yield (recorded := load(options.data / TAXI)), recorded, None, "mult"
    for subset, settings in NAB.items() if name == "nab" else ():
        for path in sorted((options.data / "nab" / subset).glob("*.gz")):
            if not path.name.startswith("exchange-4_cpc"):  # Orion leaves it out, and P-2.
                yield (recorded := load(path)), recorded, *settings
    for series, rows in splits_of(name).items():
        if series != "P-2":
            recorded = load(options.data / name / f"{series}.csv.gz")
            yield part(recorded, slice(rows)), part(recorded, slice(rows, None)), "1m", "mult"


def scorings(recorded, model, combine):
    smoothing = (recorded.end - recorded.start) // model.card.interval // 100 - 1
    orions = {"combine": combine, "error_smoothing": smoothing, "critic_smoothing": smoothing}
    return {
        "defaults": AnalyzeConfig(),
        "forecaster alone": AnalyzeConfig(score={"lambda_forecast": 1}),
        "network alone": AnalyzeConfig(score={"lambda_forecast": 0}),
        "Orion's scoring": AnalyzeConfig(score=orions, threshold=ORION_THRESHOLD),
    }


def hindsight(name):
    labels, results = labels_of("nab" if name == "taxi" else name), defaultdict(lambda: defaultdict(list))
    for training, judged, interval, combine in signals(name):
        for seed in TAXI_SEEDS if name == "taxi" else SEEDS:
            model = fit(name, training, seed, interval)
            for scoring, config in scorings(judged, model, combine).items():
                found = tadgan.analyze(judged, model, config).intervals
                results[scoring][seed].append(
                    compare(labels[judged.series], found, (judged.start, judged.end))
                )
    parts = {"all": slice(None), "tuned half": slice(0, None, 2), "other half": slice(1, None, 2)}
    for scoring, by_seed in results.items():
        for title, which in parts.items():
            if title == "all" or name != "taxi":
                show(f"{name}, {scoring}, {title}", [each[which] for each in by_seed.values()])


def show(title, by_seed):
    pooled = [sum(results, Evaluation()) for results in by_seed]
    seeds = [f"{each.f1:.3f} ({each.tp}/{each.fp}/{each.fn})" for each in (one.overlap for one in pooled)]
    print(
        f"{title:<36} {len(by_seed[0]):>2} signals  F1 {mean(each.overlap.f1 for each in pooled):.3f}  "
        f"flagged {mean(each.figures()['flagged_share'] for each in pooled):.1%}  by seed (TP/FP/FN):",
        *seeds,
        flush=True,
    )


def streamed(path, recorded, rows, labels, model=None, scorers=()):
    """The events after the first `rows`, against the labels there."""
    detector = {"tadgan": {"model": "model.onnx"}} if model else {}
    config = Config.model_validate({"detector": detector, "rules": [{"type": "gauge", "scorers": scorers}]})
    if model:
        config.detector.tadgan.attach(model.content)
    unseen = int(recorded.channels[0].time[rows])
    events = [each for each in run_live([str(path)], config)[1][recorded.series] if each.start >= unseen]
    later = [each for each in labels[recorded.series] if each.end >= unseen]
    return compare(later, events, (unseen, recorded.end))


def show_live(title, *results):
    pooled = sum(results, Evaluation())
    counts, flagged = pooled.overlap, pooled.figures()["flagged_share"]
    print(
        f"{title:<46} caught {counts.tp} of {counts.tp + counts.fn}, {counts.fp} false "
        f"(most in one series: {max(each.overlap.fp for each in results)}), flagged {flagged:.1%}",
        flush=True,
    )


def live_taxi():
    recorded = load(path := options.data / TAXI)
    run = path, recorded, TAXI_TRAINING_ROWS, labels_of("nab")
    show_live("nyc_taxi, forest", streamed(*run))
    for seed in TAXI_SEEDS:
        model = fit("live-taxi", part(recorded, slice(TAXI_TRAINING_ROWS)), seed)
        show_live(f"nyc_taxi, seed {seed}, TadGAN", streamed(*run, model, ["tadgan"]))
        show_live(f"nyc_taxi, seed {seed}, both", streamed(*run, model))


def rhythm(values):
    """The highest autocorrelation after the first negative one."""
    power = np.abs(np.fft.rfft(values - values.mean(), 2 * values.size)) ** 2
    covariances = np.fft.irfft(power)[: values.size // 2]
    return covariances[np.argmax(covariances < 0) :].max() / covariances[0] if covariances.min() < 0 else 0


def live():
    results = defaultdict(list)
    for folder, count in LIVE_SAMPLE.items():
        labels, splits = labels_of(folder), splits_of(folder)
        sample = random.Random(0).sample(sorted((options.data / folder).rglob("*.csv.gz")), count)
        for half, path in zip(cycle(("tuned half", "other half")), sample):
            recorded = load(path)
            rows = splits.get(recorded.series, int(LIVE_TRAINING_SHARE * recorded.channels[0].time.size))
            first, run = part(recorded, slice(rows)), (path, recorded, rows, labels)
            pair = streamed(*run), streamed(*run, fit(f"live-{folder}", first, 0))
            kind = "rhythmic" if rhythm(first.channels[0].value) >= RHYTHMIC else "not rhythmic"
            for group in (folder, "many channels" if first.channels[1:] else kind, "all"):
                results[f"{half}, {group}"].append(pair)
    for group, pairs in sorted(results.items()):
        for scorers, own in zip(("forest", "both"), zip(*pairs, strict=True), strict=True):
            show_live(f"{group}, {len(pairs)} series, {scorers}", *own)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+", choices=("nab", "msl", "smap", "taxi", "live-taxi", "live"))
    parser.add_argument("--preset", default="compact")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models between runs")
    options = parser.parse_args()
    for name in options.sets:
        {"live": live, "live-taxi": live_taxi}[name]() if name.startswith("live") else hindsight(name)
