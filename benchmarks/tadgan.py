"""TadGAN's detection quality and cost, by Orion's protocol.

    python benchmarks/tadgan.py DATA {taxi,live,nab,msl,smap}... [--untrained] [--preset paper] [--cache DIR]

DATA has the folders nab, msl and smap, each with its series, labels.csv and, for the last two, split.csv.
"""

import argparse
import csv
import pickle
import time
from pathlib import Path
from statistics import median

import numpy as np

from streamdetect.cli.evaluate import run_live
from streamdetect.config import Config
from streamdetect.config.tadgan import AnalyzeConfig, TrainConfig
from streamdetect.hindsight import tadgan
from streamdetect.hindsight.evaluation import Evaluation, compare
from streamdetect.hindsight.recordings import record_files
from streamdetect.inputs.tables.files.intervals import read_intervals
from streamdetect.tadgan.frozen import FrozenModel
from streamdetect.types.recorded import Channel, Recorded

# Orion's interval and combination for each of NAB's subsets.
NAB = {
    "artificialWithAnomaly": ("10m", "mult"),
    "realAWSCloudwatch": ("10m", "mult"),
    "realAdExchange": ("1h", "sum"),
    "realTraffic": ("10m", "sum"),
    "realTweets": ("10m", "sum"),
}
ORION_THRESHOLD = {"window_portion": 0.33, "step_portion": 0.1, "min_percent": 0.13}
TAXI = "nab/realKnownCause/nyc_taxi.csv.gz"
LIVE_TRAINING_ROWS = 5_000
PLAIN = Config.model_validate({"rules": [{"type": "gauge"}]})  # Some names end as counters' do.


def load(path):
    return record_files([str(path)], PLAIN)[0]


def labels_of(folder):
    return read_intervals(str(options.data / folder / "labels.csv"), PLAIN.files)


def part(recorded, rows):
    [channel] = recorded.channels
    return Recorded(recorded.series, [Channel("", channel.time[rows], channel.value[rows])])


def fit(key, recorded, **settings):
    """The model, and the CPU seconds that its training took."""
    config = TrainConfig(preset=options.preset, steps=0 if options.untrained else None, **settings)
    saved = options.cache and options.cache / f"{key}-{config.preset}-{config.steps}-{config.seed}.pickle"
    if saved and saved.exists():
        content, seconds = pickle.loads(saved.read_bytes())
        return FrozenModel(content), seconds
    start = time.process_time()
    model = tadgan.fit([recorded], config)
    seconds = time.process_time() - start
    if saved:
        saved.write_bytes(pickle.dumps((model.content, seconds)))
    return model, seconds


def judge(recorded, model, seconds, labels, **settings):
    start = time.process_time()
    found = tadgan.analyze(recorded, model, AnalyzeConfig(**settings)).intervals
    result = compare(labels[recorded.series], found, (recorded.start, recorded.end))
    return result, seconds + time.process_time() - start


def judge_as_orion(recorded, model, seconds, labels, combine):
    smoothing = (recorded.end - recorded.start) // model.card.interval // 100 - 1
    score = {"combine": combine, "error_smoothing": smoothing, "critic_smoothing": smoothing}
    return judge(recorded, model, seconds, labels, score=score, threshold=ORION_THRESHOLD)


def show(name, results):
    pooled, seconds = sum((result for result, _ in results), Evaluation()), median(s for _, s in results)
    counts, flagged = pooled.overlap, pooled.figures()["flagged_share"]
    print(
        f"{name:<34} {len(results):>3} signals  TP/FP/FN {counts.tp}/{counts.fp}/{counts.fn}  "
        f"F1 {counts.f1:.3f}  weighted {pooled.weighted.f1:.3f}  flagged {flagged:.1%}  {seconds:.1f} CPU s",
        flush=True,
    )


def taxi():
    recorded, labels = load(options.data / TAXI), labels_of("nab")
    for seed in range(6):  # The defaults were chosen on the first three.
        show(f"nyc_taxi, seed {seed}", [judge(recorded, *fit("taxi", recorded, seed=seed), labels)])


def nab():
    labels, results, orions = labels_of("nab"), [], []
    for subset, (interval, combine) in NAB.items():
        paths = sorted((options.data / "nab" / subset).glob("*.gz"))
        paths = [path for path in paths if not path.name.startswith("exchange-4_cpc")]
        for recorded in map(load, paths):
            trained = fit(recorded.series, recorded, interval=interval)
            results.append(judge(recorded, *trained, labels))
            orions.append(judge_as_orion(recorded, *trained, labels, combine))
        show(subset, results[-len(paths) :])
    show("NAB", results)
    show("NAB, those tuned on", results[::2])
    show("NAB, the others", results[1::2])
    show("NAB, with Orion's scoring settings", orions)


def spacecraft(folder):
    labels, results, orions = labels_of(folder), [], []
    with (options.data / folder / "split.csv").open() as file:
        splits = {row["series"]: int(row["train_rows"]) for row in csv.DictReader(file)}
    for name, rows in splits.items():
        if name != "P-2":  # Orion leaves it out.
            recorded = load(options.data / folder / f"{name}.csv.gz")
            trained = fit(name, part(recorded, slice(rows)), interval="1m")
            unseen = part(recorded, slice(rows, None))
            results.append(judge(unseen, *trained, labels))
            orions.append(judge_as_orion(unseen, *trained, labels, "mult"))
    show(folder.upper(), results)
    show(f"{folder.upper()}, with Orion's scoring settings", orions)


def live():
    recorded, labels = load(options.data / TAXI), labels_of("nab")["nyc_taxi"]
    unseen = int(recorded.channels[0].time[LIVE_TRAINING_ROWS])
    for seed in range(3):
        model, _ = fit("live", part(recorded, slice(LIVE_TRAINING_ROWS)), seed=seed)
        for scorers in (["forest"], ["tadgan"], ["forest", "tadgan"])[seed > 0 :]:
            detector = {"tadgan": {"model": "nyc_taxi.onnx"}}
            config = Config.model_validate({"detector": detector, "rules": [{"scorers": scorers}]})
            config.detector.tadgan.attach(model.content)
            events = run_live([str(options.data / TAXI)], config)[1]["nyc_taxi"]
            later = [event for event in events if event.start >= unseen]
            result = compare(labels, later, (unseen, recorded.end))
            print(
                f"live, seed {seed}, {' + '.join(scorers):<16} caught {result.overlap.tp} of {len(labels)}, "
                f"{result.overlap.fp} false in {len(later)} events; {len(events) - len(later)} in training"
            )
    windows, start = np.zeros((32_000, model.card.window)), time.process_time()
    model.run(windows)
    print(f"{len(windows) / (time.process_time() - start):,.0f} windows a CPU second")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+", choices=("taxi", "live", "nab", "msl", "smap"))
    parser.add_argument("--untrained", action="store_true", help="the control: no training step")
    parser.add_argument("--preset", default="compact")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the models between runs")
    options = parser.parse_args()
    for name in options.sets:
        spacecraft(name) if name in ("msl", "smap") else {"taxi": taxi, "live": live, "nab": nab}[name]()
