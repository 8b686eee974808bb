"""Questions about an engine's series. The answers are copies, and asking changes no event."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamdetect.detector.constants import WARM_UP
from streamdetect.detector.rows import NEVER, NEWCOMER_POINTS
from streamdetect.detector.tracker import PENDING
from streamdetect.engine import rings
from streamdetect.engine.facts import SeriesFacts
from streamdetect.engine.open_events import to_score
from streamdetect.engine.preprocessing import counters
from streamdetect.engine.preprocessing.admission import SKIP_CAUSES
from streamdetect.engine.preprocessing.extremes import expanded
from streamdetect.engine.preprocessing.timing import live_timeout
from streamdetect.engine.state import State
from streamdetect.types.answers import Deviation, Feedback, Silence
from streamdetect.types.points import Scores, Source


class Inspector:
    def __init__(self, state: State) -> None:
        self._state, self._index, self._token = state, state.index, object()

    @property
    def version(self) -> object:
        """Changes whenever `series` does."""
        return self._token, self._index.version

    def series(self) -> dict[str, Source]:
        identity = self._index.identity
        return self._index.refused | {series: identity[slot] for series, slot in self._index.slot_of.items()}

    def facts(self, series: str, now: int) -> SeriesFacts | None:
        index, rulebook = self._index, self._state.rulebook
        slot = index.slot_of.get(series)
        source = index.refused.get(series) if slot is None else index.identity[slot]
        if source is None:
            return None
        place = rulebook.find(source)
        rule, number = rulebook.rules[place], place + 1 if place < len(self._state.config.rules) else None
        if slot is None:
            return SeriesFacts(source, "ignored" if rule.ignore else "over_limit", rule, number)
        timing, track, own = index.timings.records[slot], index.tracks[slot], list(index.channels_of[slot])
        channels, step = index.channels.records[own], int(timing["step"])
        newest = int(timing["newest"]) if timing["points"] else None
        moment = now if timing["silent"] or newest is None else newest
        timeout = live_timeout(timing, rulebook.policies[timing["rule"]])
        windows, standing = self._state.windows, self._state.feedback
        return SeriesFacts(
            source,
            "silent" if timing["silent"] else "watched" if track["warm"] else "warming",
            rule,
            number,
            channels=[index.source_of[channel].channel for channel in own],
            points=int(channels["age"].max(initial=0)),
            points_needed=NEWCOMER_POINTS + WARM_UP + 1,
            newest=newest,
            step=step,
            no_data_timeout=timeout if timeout < NEVER else None,
            rate=any(map(counters.is_rate, channels)),
            pending=bool(track["phase"] == PENDING),
            in_maintenance=bool(windows.maintenance_left(slot, moment)),
            maintenance_rules=[each + 1 for each in rulebook.maintenance_of(source)],
            silences=[each.silence for each in windows.on(slot, now)],
            feedback=list(standing.by_series.get(series, {}).values()),
            skipped={
                cause: n
                for cause, n in zip(SKIP_CAUSES, index.skips["by_cause"][slot].tolist(), strict=False)
                if n
            },
        )

    def silences(self, spans: bool = False) -> list[Silence]:
        """Also those that have just ended."""
        return [
            each.with_spans() if spans else each.silence for each in self._state.windows.silences.values()
        ]

    def silenced(self, silence: str) -> int:
        """How many series it covers."""
        return int(self._state.windows.silences[silence].spans(self._index.slots())["covered"].sum())

    def feedback(self) -> list[Feedback]:
        """All that stands, without its deviations."""
        return list(self._state.feedback.given.values())

    def deviations(self, event: str) -> dict[str, list[Deviation]]:
        """Those of the recent events whose ids begin so."""
        history = self._state.feedback.history
        found = ((series, own[0].event) for series, known in history.events.items() for own in known)
        return {id: history.find(series, id) for series, id in found if id and id.startswith(event)}

    def in_full(self, deviation: Deviation) -> list[Deviation]:
        """Those of all channels in its event, if that is a recent one."""
        return self._state.feedback.history.find(deviation.series, deviation.event) or [deviation]

    def recent_points(self, series: str, channel: str = "") -> Scores:
        """The latest points of one channel. Asking makes it keep more of them."""
        sources = self._index.source_of
        channels = [each for each in self._channels([series]) if sources[each].channel == channel][:1]
        for each in channels:
            self._state.recent.favour(each)
        return self._scores(channels, rings.LONG)

    def latest(self, series: Iterable[str]) -> Scores:
        """The newest point of each channel of these series."""
        return self._scores(self._channels(series), 1)

    def _channels(self, series: Iterable[str]) -> list[int]:
        slots = (self._index.slot_of.get(each) for each in series)
        return [channel for slot in slots if slot is not None for channel in self._index.channels_of[slot]]

    def _scores(self, channels: Sequence[int], most: int) -> Scores:
        index, pieces = (
            self._index,
            [self._state.recent.read(channel, most).tobytes() for channel in channels],
        )
        marks = np.frombuffer(b"".join(pieces), rings.MARK)
        owners = np.repeat(np.array(channels, np.int64), [len(piece) // marks.itemsize for piece in pieces])
        rules = index.timings.records["rule"][index.channels.records["series"][owners]]
        strictness = self._state.rulebook.policies["strictness"][rules]
        return Scores(
            *index.names(owners),
            time=marks["time"].copy(),
            value=expanded(marks["value"]),
            expected=expanded(marks["expected"]),
            lower=expanded(marks["expected"] - marks["below"]),
            upper=expanded(marks["expected"] + marks["above"]),
            score=to_score(marks["surprise"].astype(np.float64)),
            threshold=to_score(
                np.where(marks["threshold"] > 0, marks["threshold"].astype(np.float64), strictness)
            ),
            open=marks["open"].copy(),
            lead=np.ones(marks.size, bool),
        )
