"""A warm start. History goes to a pupil, a copy of the series in a state of its own that tells nobody.

At the series' next live point, it gets the pupil's models, with its own latest points added. The pupil
stays as it was, so that more history can follow.
"""

from collections.abc import Iterator

import numpy as np

from streamdetect.detector import tracker
from streamdetect.detector.constants import SEED_POINTS
from streamdetect.detector.forecast import cycle
from streamdetect.detector.jit import Record, Records
from streamdetect.detector.model import MODEL
from streamdetect.detector.packing import unpack
from streamdetect.detector.rows import NEVER, ROW
from streamdetect.engine import no_data, rings
from streamdetect.engine.calendar import local_times
from streamdetect.engine.newcomers import MODEL_AGE
from streamdetect.engine.pipeline import Output, Pipeline
from streamdetect.engine.preprocessing import admission, clocks, counters, timing
from streamdetect.engine.state import Lesson, State
from streamdetect.types.points import Batch
from streamdetect.types.times import MINUTE, span_micros

_KEPT = 10 * MINUTE  # A pupil waits so long for more history once its series has its models.
_CALM_POINTS = 3
_UNMARKED = (counters.LIKELY_COUNTER, counters.LIKELY_GAUGE)


def teach(live: Pipeline, batch: Batch, now: int) -> None:
    state = live.state
    pupils, unheard = Pipeline(state.pupils or State(state.config)), Output([])
    state.pupils, skipped = pupils.state, pupils.state.preprocessor.skipped
    for part in pupils.identify(batch, pupils.state.index.look_up(batch)[1], now, unheard):
        wanted = _sift(state, pupils, part)
        state.preprocessor.count(admission.KNOWN, int((~wanted).sum()))
        pupils.score(part[wanted], pupils.enrol(part[wanted], now, unheard), now, unheard)
    for cause, count in (pupils.state.preprocessor.skipped - skipped).items():
        state.preprocessor.count(admission.SKIP_CAUSES.index(cause), count)


def _sift(state: State, pupils: Pipeline, batch: Batch) -> Records:
    """The rows that are news to their series."""
    ids = {i: batch.sources[i].series for i in np.unique(batch.index).tolist()}
    wanted, begun = [False] * len(batch), dict[str, int]()
    columns = batch.index.tolist(), batch.time.tolist(), batch.first.tolist()
    for row, (source, time, first) in enumerate(zip(*columns, strict=True)):
        if not first:
            wanted[row] = wanted[row - 1]
            continue
        series = ids[source]
        lesson = state.lessons.get(series)
        if lesson:
            lesson.earlier = lesson.earlier + 1 if time < lesson.start else 0
        if not lesson or lesson.earlier >= clocks.AGREEING:  # A longer history has begun.
            if not (lesson := _begin(state, series, time)):
                continue
            state.lessons[series], begun[series] = lesson, row
        if lesson.newest <= time <= lesson.until:
            wanted[row], lesson.newest = True, time
            state.waiting[series] = 0
            state.note_waiting(series)
    for series in begun.keys() & pupils.state.index.slot_of.keys():
        pupils.drop(pupils.state.index.slot_of[series], "expired", 0, None)
    since = np.zeros(len(batch.sources), np.int64)
    since[list(ids)] = [begun.get(series, 0) for series in ids.values()]
    return np.where(np.arange(len(batch)) >= since[batch.index], np.array(wanted, bool), False)


def _begin(state: State, series: str, time: int) -> Lesson | None:
    """None if the series has itself seen that far back."""
    slot = state.index.slot_of.get(series)
    if slot is None or not (own := state.index.timings.records[slot])["points"]:
        return Lesson(time, time, NEVER, NEVER)
    born = int(own["born"] - own["skew"])
    return Lesson(time, time, born, int(own["newest"])) if time < born else None


def may_wait(state: State, channels: Records) -> Records:
    """Which rows are of a series that is new, or whose pupil knows more."""
    found: Records = channels < 0
    slots = state.index.channels.records["series"][channels[~found]]
    found[~found] = np.isin(slots, np.fromiter(state.waiting_slots, np.int64))
    return found


def around_lessons(live: Pipeline, batch: Batch, now: int | None, out: Output) -> Iterator[Batch]:
    """The batch in parts, between which series get their models. Score each before taking the next."""
    state = live.state
    suspects = (
        batch.index[may_wait(state, state.index.look_up(batch)[0])] if state.waiting else batch.index[:0]
    )
    used = np.unique(suspects).tolist()
    ids = {i: series for i in used if (series := batch.sources[i].series) in state.waiting}
    while ids:
        # A model must not go back in time, so a series goes on alone until it is past its history.
        is_early, ready = np.zeros(len(batch), bool), dict[str, int]()
        rows = np.flatnonzero(np.isin(batch.index, list(ids)))
        for row, source, time in zip(
            rows.tolist(), batch.index[rows].tolist(), batch.time[rows].tolist(), strict=True
        ):
            if (series := ids[source]) not in ready:
                lesson = state.lessons[series]
                if lesson.born == NEVER:
                    lesson.born, lesson.until = time, max(time - 1, lesson.newest)
                if time > max(lesson.newest, state.waiting[series] or -NEVER):
                    ready[series] = row
                else:
                    is_early[row] = True
        if is_early.any():
            yield batch[is_early]
        live.enrol(batch[np.array(list(ready.values()), np.int64)], now, out)
        for series, row in ready.items():
            if again := _graduate(live, series, int(batch.time[row])):
                state.waiting[series] = again
            else:
                del state.waiting[series]
        for series in ids.values():
            state.note_waiting(series)
        batch = batch[~is_early]
        ids = {i: series for i, series in ids.items() if series in ready and series in state.waiting}
    yield batch


def _graduate(live: Pipeline, series: str, time: int) -> int | None:
    """Give a series its pupil's models if it gains by that. Else, returns when to try again, if at all."""
    state, lesson, pupils = live.state, live.state.lessons[series], live.state.pupils
    assert pupils
    slot, pupil = state.index.slot_of.get(series), pupils.index.slot_of.get(series)
    if slot is None or pupil is None:
        return None
    is_whole = lesson.until - lesson.newest <= 2 * pupils.index.timings.records["step"][pupil]
    if lesson.tried and not (is_whole or state.waiting[series]):
        return time  # This is costly, so while history keeps coming it is done only once.
    lesson.tried, known = True, len(state.index.identity)
    pairs = [
        (theirs, ours)
        for theirs in pupils.index.channels_of[pupil]
        if pupils.index.channels.records["age"][theirs] > MODEL_AGE
        and (ours := state.index.admit(pupils.index.source_of[theirs])) >= 0
        and _may_mean_the_same(pupils.index.channels.records[theirs], state.index.channels.records[ours])
    ]
    live.note_added(known)
    own, taught = state.index.timings.records[slot], pupils.index.timings.records[pupil]
    if not pairs or time + own["skew"] <= taught["newest"] + taught["skew"]:
        return None
    rows = _latest_rows(state, pupils, lesson, pairs)
    resumes = int((rows["time"] - rows["skew"]).min(initial=time))
    # The live points between the history and the latest ones are lost to the new models.
    lost = max(resumes - max(lesson.newest, lesson.born) - 2 * int(own["step"]), 0)
    idle_limit = max(span_micros(state.config.series.expire_after), 20 * int(taught["step"]))
    if min(lesson.newest, lesson.born) - lesson.start <= lost or resumes - lesson.newest > idle_limit:
        return None

    sources, targets = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    pupils.protect([pupil])
    before = pupils.ensemble.save(sources)
    verdicts = pupils.ensemble.score(rows)[0]
    after = pupils.ensemble.save(sources)
    pupils.ensemble.load(sources, before, state.config.detector)
    # Across a gap, what the series has long done would look like a sudden change.
    last = verdicts[-_CALM_POINTS * len(pairs) :]
    if resumes - lesson.newest > 2 * max(own["step"], taught["step"]) and np.any(
        last["away"] | (last["surprise"] > 1)
    ):
        return time + rings.SHORT * max(int(own["step"]), 1)

    state.protect([slot])
    for channel in targets:
        state.ensemble.forget(channel)
    state.ensemble.load(targets, after, state.config.detector)
    for source, channel in pairs:
        record = pupils.index.channels.records[source]
        _carry_over(
            record, state.index.channels.records[channel], int((rows["channel"] == source).sum()), own
        )
    own["born"], own["step"] = min(taught["born"], own["born"] or NEVER), own["step"] or taught["step"]
    own["recurs"] |= taught["points"] >= timing.BRIEF
    if state.index.tracks["phase"][slot] == tracker.QUIET:
        state.index.tracks[slot] = pupils.index.tracks[pupil]
        state.index.tracks["phase"][slot], state.index.tracks["echo"][slot] = tracker.QUIET, 0.0
    return None


def _is_rate(channel: Record) -> bool:
    kind = channel["kind"] if channel["life"] else channel["declared"]
    return kind in (counters.COUNTER, counters.LIKELY_COUNTER)


def _may_mean_the_same(theirs: Record, ours: Record) -> bool:
    return _is_rate(theirs) == _is_rate(ours) or ours["declared"] in _UNMARKED


def _latest_rows(state: State, pupils: State, lesson: Lesson, pairs: list[tuple[int, int]]) -> Records:
    """The live points that follow the history, as rows of the pupil."""
    pieces = []
    for theirs, ours in pairs:
        taught, own = pupils.index.channels.records[theirs], state.index.channels.records[ours]
        timings = state.index.timings.records[own["series"]]
        step = state.rulebook.policies["interval"][timings["rule"]] or max(timings["step"], 1)
        times, values = _latest_values(state, ours, int(step))
        kept = (times > lesson.newest) & (times >= lesson.born) & (_is_rate(taught) == _is_rate(own))
        rows = np.zeros(np.count_nonzero(kept), ROW)
        rows["time"], rows["skew"], rows["step"] = times[kept] + timings["skew"], timings["skew"], step
        rows["local"], rows["value"] = local_times(times[kept], state.config.detector.timezone), values[kept]
        rows["age"], rows["usual"], rows["rate"] = (
            taught["age"] + np.arange(rows.size),
            np.nan,
            _is_rate(taught),
        )
        rows["limit"], rows["limit_side"] = own["limit"], own["limit"] == own["ceiling"]
        rows["series"], rows["channel"], rows["life"] = taught["series"], theirs, taught["life"]
        rows["name_hash"] = own["name_hash"]
        pieces.append(rows)
    rows = np.concatenate(pieces)
    rows = rows[np.argsort(rows["time"], kind="stable")]
    rows["first"] = True
    rows["first"][1:] = (np.diff(rows["time"]) > 0) | (rows["channel"][1:] == rows["channel"][:-1])
    return rows


def _latest_values(state: State, channel: int, step: int) -> tuple[Records, Records]:
    """Times and values: a channel's recent points, and before them what its model has kept, a step apart.

    Only the recent points that every channel has: how many more it keeps depends on who has looked at it.
    """
    marks, earlier = state.recent.read(channel, rings.SHORT), np.zeros(0)
    models = unpack(state.ensemble.save([channel])["forest"]["models"], MODEL)
    if marks.size and models.size:
        ring, anchor = models[0]["forecaster"]["ring"], models[0]["forecaster"]["anchor"]
        places = ring["newest"] + np.arange(ring["count"] - 1, -1, -1)
        earlier = anchor + ring["values"].take(places, mode="wrap").astype(np.float64)
        pushed = state.index.channels.records["age"][channel] - models[0]["born"] - SEED_POINTS
        if pushed == earlier.size <= ring["values"].size - cycle.SEED_ROOM:
            earlier = np.append(ring["values"][: cycle.SEED_ROOM].view(np.float64), earlier)
        earlier = earlier[: -marks.size]
    times = marks["time"][:1] - step * np.arange(earlier.size, 0, -1)
    return np.append(times, marks["time"]), np.append(earlier, marks["value"])


def _carry_over(theirs: Record, ours: Record, added: int, timings: Record) -> None:
    """Let a channel go on at the age and as the kind that its new model knows."""
    has_begun = ours["series_life"] == timings["life"]
    if ours["declared"] in _UNMARKED:
        if has_begun and not _is_rate(ours):
            ours["total"] = ours["reading"]
        ours["declared"] = ours["kind"] = theirs["kind"]
        ours["proven"] = theirs["proven"]
    ours["age"], ours["numbered_life"] = theirs["age"] + added, ours["life"] + (not has_begun)


def sweep(state: State, now: int) -> None:
    """Forget the pupils that have done their work, or whose series never came."""
    if not (pupils := state.pupils):
        return
    pipeline, index = Pipeline(pupils), pupils.index
    expire_after, slots = span_micros(state.config.series.expire_after), index.slots()
    retention = timing.silence_limits(index.timings.records, slots, pupils.rulebook.policies, expire_after)[2]
    waited = now - index.timings.records["heard"][slots]
    idle = waited > np.minimum(retention, _KEPT)
    for slot, is_over in zip(slots[idle].tolist(), (waited > retention)[idle].tolist(), strict=True):
        if is_over or index.identity[slot].series not in state.waiting:
            pipeline.drop(slot, "expired", now, now)
    if len(state.lessons) > len(index.slot_of):
        state.lessons = {
            series: lesson for series, lesson in state.lessons.items() if series in index.slot_of
        }
        state.waiting = {series: time for series, time in state.waiting.items() if series in index.slot_of}
        state.waiting_slots = {
            state.index.slot_of[each] for each in state.waiting if each in state.index.slot_of
        }
    no_data.tidy(pupils, now)
    if not (index.slot_of or pupils.sums.has_members):
        state.pupils = None
