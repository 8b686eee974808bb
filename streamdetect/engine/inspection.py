"""Questions about an engine's series. The answers are copies, and asking changes no event."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamdetect.detector.jit import interpreted
from streamdetect.detector.model.step import warm_up
from streamdetect.detector.rows import NEVER, NEWCOMER_POINTS
from streamdetect.detector.tracker import PENDING
from streamdetect.engine import rings
from streamdetect.engine.calendar import maintenance_left
from streamdetect.engine.facts import SeriesFacts
from streamdetect.engine.open_events import to_score
from streamdetect.engine.preprocessing import counters
from streamdetect.engine.preprocessing.admission import SKIP_CAUSES
from streamdetect.engine.state import State
from streamdetect.types.points import Scores, Source


class Inspector:
    def __init__(self, state: State) -> None:
        self._state, self._roster, self._token = state, state.roster, object()

    @property
    def version(self) -> object:
        """Changes whenever `series` does."""
        return self._token, self._roster.version

    def series(self) -> dict[str, Source]:
        identity = self._roster.identity
        return self._roster.refused | {
            series: identity[slot] for series, slot in self._roster.slot_of.items()
        }

    def facts(self, series: str, now: int) -> SeriesFacts | None:
        roster, rulebook = self._roster, self._state.rulebook
        slot = roster.slot_of.get(series)
        source = roster.refused.get(series) if slot is None else roster.identity[slot]
        if source is None:
            return None
        place = rulebook.find(source)
        rule, number = rulebook.rules[place], place + 1 if place < len(self._state.config.rules) else None
        if slot is None:
            return SeriesFacts(source, "ignored" if rule.ignore else "over_limit", rule, number)
        timing, track, own = roster.timings.records[slot], roster.tracks[slot], list(roster.lanes_of[slot])
        lanes, step = roster.lanes.records[own], int(timing["step"])
        newest = int(timing["newest"]) if timing["points"] else None
        moment = np.array([now if timing["silent"] or newest is None else newest])
        return SeriesFacts(
            source,
            "silent" if timing["silent"] else "watched" if track["warm"] else "warming",
            rule,
            number,
            channels=[roster.source_of[lane].channel for lane in own],
            points=int(lanes["age"].max(initial=0)),
            points_needed=NEWCOMER_POINTS
            + interpreted(warm_up)(max(step, int(rulebook.policies["interval"][place])))
            + 1,
            newest=newest,
            step=step,
            silence_timeout=int(timing["timeout"]) if timing["timeout"] < NEVER else None,
            rate=any(map(interpreted(counters.is_rate), lanes)),
            pending=bool(track["phase"] == PENDING),
            in_maintenance=bool(
                maintenance_left(rule.maintenance, moment, self._state.config.detector.timezone)[0]
            ),
            skipped={
                cause: n
                for cause, n in zip(SKIP_CAUSES, roster.skips["by_cause"][slot].tolist(), strict=False)
                if n
            },
        )

    def trail(self, series: str, channel: str = "") -> Scores:
        """The latest points of one channel. Asking makes its trail grow long."""
        lanes = [lane for lane in self._lanes([series]) if self._roster.source_of[lane].channel == channel][
            :1
        ]
        for lane in lanes:
            self._state.trails.favour(lane)
        return self._scores(lanes, rings.LONG)

    def latest(self, series: Iterable[str]) -> Scores:
        """The newest point of each channel of these series."""
        return self._scores(self._lanes(series), 1)

    def _lanes(self, series: Iterable[str]) -> list[int]:
        slots = (self._roster.slot_of.get(each) for each in series)
        return [lane for slot in slots if slot is not None for lane in self._roster.lanes_of[slot]]

    def _scores(self, lanes: Sequence[int], most: int) -> Scores:
        roster, pieces = self._roster, [self._state.trails.read(lane, most).tobytes() for lane in lanes]
        marks = np.frombuffer(b"".join(pieces), rings.MARK)
        owners = np.repeat(np.array(lanes, np.int64), [len(piece) // marks.itemsize for piece in pieces])
        rules = roster.timings.records["rule"][roster.lanes.records["series"][owners]]
        return Scores(
            *roster.names(owners),
            time=marks["time"].copy(),
            value=marks["value"].copy(),
            expected=marks["expected"].copy(),
            lower=marks["expected"] - marks["below"],
            upper=marks["expected"] + marks["above"],
            score=to_score(marks["surprise"].astype(np.float64)),
            threshold=to_score(self._state.rulebook.policies["strictness"][rules]),
            open=marks["open"].copy(),
            lead=np.ones(marks.size, bool),
        )
