"""Format 2's models as today's.

A model's recent past is replayed through the live kernel, which fills every field, also those that the old
model lacked. What the old one knew from further back is then laid over the result.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdetect.config.detector import ForestConfig
from streamdetect.detector import classifier, evidence, features, peaks, scoring
from streamdetect.detector.constants import CLIP, LONG, RING, SEED_POINTS, SETTLING, WARM_UP
from streamdetect.detector.forecast import forecaster, lines, noise
from streamdetect.detector.forest import tree_dtype
from streamdetect.detector.jit import Record, Records, kernel
from streamdetect.detector.learning import UNBORN
from streamdetect.detector.model import MODEL, SHARED
from streamdetect.detector.rows import NEWCOMER_POINTS, ROW, VERDICT
from streamdetect.detector.table import raw
from streamdetect.engine.migrations import incidents_2, jobs_2, peaks_2, seasons_2
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.migrations.history_2 import PER_SPREAD, history, repeats
from streamdetect.types.times import DAY, HOUR

_rank, _choose = kernel(peaks.rank), kernel(forecaster.choose)

_OLD_LINE = {
    lines.TREND: old.TREND,
    lines.CYCLE: old.CYCLE,
    lines.PARTNER: old.PARTNER,
    lines.DAY: old.DAY,
    lines.WEEK: old.WEEK,
}
_YOUTH = RING // 4
_OLD_AVERAGE = {"quick": "quick", "recent": "mid", "window": "slow", "long": "slowest", "points": "points"}


class Owner(NamedTuple):
    """What a model's channel knows of it."""

    series: int
    age: int  # Of its next row.
    step: int
    signed: bool


class _Past(NamedTuple):
    values: Records  # From the anchor.
    real: int  # How many of the newest are from the ring.
    timetables: dict[int, jobs_2.Timetable]


def convert_models(saved: Records, owners: Sequence[Owner], forest: ForestConfig) -> Records:
    """Records of `old.MODEL` as records of `MODEL`. Those of one series must be next to each other."""
    saved, models = raw(saved).copy().view(old.MODEL)[:, 0], np.zeros(saved.size, MODEL)
    models["born"] = UNBORN
    pasts: dict[int, _Past] = {}
    for slot, (was, owner) in enumerate(zip(saved, owners, strict=True)):
        if not NEWCOMER_POINTS <= was["born"] < owner.age:
            continue
        incidents_2.take_back_outage(was, owner.step, owner.signed)
        values, real = history(was, owner.age - int(was["born"]), owner.step)
        if values.size:
            large = CLIP * PER_SPREAD * min(was["schedule"]["usual_jump"], was["lines"]["spread"][old.TREND])
            pasts[slot] = _Past(values, real, jobs_2.timetables(was, large))
            models["born"][slot] = owner.age - values.size
    if not pasts:
        return models

    rows, slots = _rows(saved, owners, pasts)
    shared, ages = _shared(forest), rows["age"] - models["born"][slots]
    seeds, later = ages < SEED_POINTS, ages >= _YOUTH
    forests = np.zeros(saved.size, [("trees", tree_dtype(forest.max_depth), forest.n_trees)])
    _replay(rows[seeds], slots[seeds], models, forests, shared)
    grown = {slot: past for slot, past in pasts.items() if past.values.size >= WARM_UP}
    for slot, past in grown.items():
        _prepare(models[slot], saved[slot], past, owners[slot])
    _replay(rows[~seeds & ~later], slots[~seeds & ~later], models, forests, shared)
    # Until it had found its cycle or its partner, much was a surprise that was none to the old model.
    models["history"][[slot for slot, past in grown.items() if past.values.size == RING]] = 0
    _replay(rows[later], slots[later], models, forests, shared)
    for slot, past in grown.items():
        # Else the kernel has found that the anchor is too far off, and has started afresh.
        if models["born"][slot] == owners[slot].age - past.values.size:
            _lay_over(models[slot], saved[slot], past, owners[slot], shared[0])
    return models


def _rows(saved: Records, owners: Sequence[Owner], pasts: dict[int, _Past]) -> tuple[Records, Records]:
    """The channels of a series go through together, so that each has its partner."""
    slots = np.repeat(list(pasts), [past.values.size for past in pasts.values()])
    ago = np.concatenate([np.arange(past.values.size)[::-1] for past in pasts.values()])
    series, ages, steps, _ = np.array(owners, np.int64).T
    order = np.lexsort((-ago, series[slots]))
    slots, ago, rows = slots[order], ago[order], np.zeros(slots.size, ROW)
    rows["value"] = np.concatenate([past.values for past in pasts.values()])[order] + saved["anchor"][slots]
    rows["time"] = rows["decided"] = saved["time"][slots] - ago * steps[slots]
    rows["local"], rows["step"] = rows["time"] + saved["zone_offset"][slots], steps[slots]
    rows["age"], rows["name_hash"] = ages[slots] - 1 - ago, saved["channel"][slots]
    rows["series"], rows["origin"] = series[slots], ago
    rows["usual"] = rows["limit"] = np.nan
    return rows, slots


def _shared(forest: ForestConfig) -> Records:
    shared = np.zeros(1, SHARED)
    shared["classifier"] = classifier.shipped()
    for setting in ("window_size", "refit_every", "sample_frac"):
        shared[setting] = getattr(forest, setting)
    return shared


def _replay(rows: Records, slots: Records, models: Records, forests: Records, shared: Records) -> None:
    rows["first"] = (np.diff(rows["series"], prepend=-1) != 0) | (np.diff(rows["origin"], prepend=-1) != 0)
    verdicts, scratch = np.zeros(rows.size, VERDICT), np.zeros((1, evidence.SIZE), np.float32)
    scoring.score(rows, slots, models, forests, shared, verdicts, scratch)


def _prepare(model: Record, saved: Record, past: _Past, owner: Owner) -> None:
    """Give a model that has just been seeded the old anchor, and the patterns that the replay should meet."""
    ahead, step = model["forecaster"], owner.step
    moved, ahead["anchor"] = ahead["anchor"] - saved["anchor"], saved["anchor"]
    ahead["lines"][lines.TREND]["level"] += moved
    ahead["jobs"]["average"] += moved
    model["previous"] += moved
    features.rest(model["averages"], moved)
    if past.real == owner.age - saved["born"]:  # The replay is its whole life, and should go as that did.
        return
    seasons_2.lay_levels(ahead, saved, before=past.values.size * step)
    jobs_2.lay_visits(ahead, past.timetables)
    # A replay of a whole day finds the hours' noise itself, and better.
    if step * RING < DAY and (hours := seasons_2.hourly_noise(saved)) is not None:
        ahead["noise"]["hours"] = hours


def _lay_over(model: Record, saved: Record, past: _Past, owner: Owner, shared: Record) -> None:
    ahead, age = model["forecaster"], owner.age - int(saved["born"])
    replayed_line, calm = ahead["chosen"], not model["shift"]["points"]
    model["born"], model["stagger"] = saved["born"], saved["stagger"]
    model["previous"], model["next_refit"] = saved["window"]["previous"], max(saved["next_refit"], age)
    zeros = model["zeros"]
    for name in ("last", "last_odd"):  # The replay counted ages from its own start. 0 is never.
        zeros[name] += age - past.values.size if zeros[name] else 0
    if past.real < past.values.size:  # Drawn values say nothing of zeros or of the smallest step.
        if saved["anchor"] - saved["memory"]["record"][1] <= 0:
            zeros["last"] = max(zeros["last"], age - past.real)
        elif zeros["last"] <= age - past.real:
            zeros["last"] = zeros["last_odd"] = 0
        ahead["noise"]["grain"] = saved["memory"]["grain"]
    ahead["ring"]["values"] = saved["ring"]["values"]
    for name in ("newest", "count", "lag"):
        ahead["ring"][name] = saved["ring"][name]
    pairing = ahead["pairing"]
    pairing["name_hash"], pairing["gain"], pairing["value"] = saved["pairing"].item()

    seasons_2.lay_levels(ahead, saved)
    seasons_2.lay_ties(ahead["noise"], saved, owner.step)
    jobs_2.lay_visits(ahead, past.timetables)
    jobs_2.lay_present(ahead, saved, past.timetables)
    ahead["week_lead"] = seasons_2.week_lead(saved)
    scale = _lay_lines(ahead, saved, past, owner.step)
    _lay_averages(model, saved, calm and past.real >= LONG // 2)

    tiny = forecaster.resolution(ahead, model["previous"])
    if age > past.real and not (past.real >= LONG and jobs_2.were_overlooked(saved, past.timetables)):
        deviation = scale * math.sqrt(ahead["lines"][ahead["chosen"]]["variance"])
        floor = noise.floor(ahead["noise"]) + tiny
        peaks_2.lay_peaks(model, saved, deviation + floor, ahead["chosen"] == replayed_line)
    peaks_2.recall_former_level(model, saved)
    _rank(model["peaks"], float(tiny), shared["highest"])
    incidents_2.lay_shift(model, saved, owner.step, owner.signed)
    model["history"]["stuckness"] = noise.stuckness(ahead["noise"])


def _lay_lines(ahead: Record, saved: Record, past: _Past, step: int) -> float:
    """Lay the lines and choose one. Returns the noise's recent scale, which the old spreads included."""
    now, recent, state = saved["time"] + saved["zone_offset"], past.values[-LONG:], ahead["noise"]
    hours = state["hours"][(now - np.arange(recent.size)[::-1] * step) % DAY // HOUR]
    excess = ((saved["anchor"] + recent) / state["level"]).clip(0, CLIP) - 1 if state["level"] > 0 else 0.0
    scale = max(float((np.sqrt(hours) * (1 + state["coupling"] * excess)).mean()), 1 / LONG)
    # In sparse counts the old lines had learned nothing but the zeros.
    blind = saved["lines"][old.TREND]["spread"] < state["grain"] / CLIP**2
    sparse = blind and repeats(saved) and past.real >= LONG and not saved["incident"]["shifted"]
    for which, place in _OLD_LINE.items():
        line, was = ahead["lines"][which], saved["lines"][place]
        if sparse and which == lines.TREND:
            continue
        # Only the replay knows how heavy the tails are; it counts where it has forecast as well.
        as_good = line["judged"] >= SETTLING and line["error"] <= PER_SPREAD * was["error"]
        line["variance"] = max((PER_SPREAD * was["spread"] / scale) ** 2, line["variance"] * as_good, 1e-300)
        for name in ("pattern", "level", "slope", "error", "points", "judged"):
            line[name] = was[name]
        if sparse:
            line["error"] = max(was["error"], ahead["lines"][lines.TREND]["error"])
    row = np.zeros(1, ROW)[0]
    row["local"] = now
    _choose(ahead, row, False)
    return scale


def _lay_averages(model: Record, saved: Record, replayed: bool) -> None:
    """After a good replay, only the longest average has more to learn from the old one."""
    averages = model["averages"]
    if saved["incident"]["points"]:  # It has pulled the old ones along.
        if not replayed:
            features.rest(averages, model["forecaster"]["expected"])
        return
    if not replayed:
        features.rest(averages, 0.0)
    for name in ("long", "points") if replayed else _OLD_AVERAGE:
        averages[name] = saved["window"][_OLD_AVERAGE[name]]


def value_range(saved: Records) -> tuple[Records, Records]:
    """The lowest and the highest value that each model remembers."""
    memory, ring = saved["memory"], saved["ring"]["values"]
    kept = np.arange(memory["peaks"].shape[1]) < memory["count"][:, None]
    up, down = (
        np.maximum(memory["peaks"][:, :, side].max(axis=1, where=kept, initial=0), memory["open"][:, side])
        for side in (old.LEVEL, old.LEVEL + 1)
    )
    return saved["anchor"] - np.maximum(down, -ring.min(axis=1)), saved["anchor"] + np.maximum(
        up, ring.max(axis=1)
    )
