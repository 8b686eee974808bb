"""Whether a channel's point is like a deviation that someone has called fine, or real."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamdetect.detector.constants import BAND, CLIP, FEWEST_CALM, FLOOR, LONG, QUICK, RECENT, SETTLING
from streamdetect.detector.rows import NEVER
from streamdetect.types.answers import Deviation
from streamdetect.types.times import DAY, HOUR

LARGER = 1.5  # Beyond this factor in size, it is no longer the like of it,
LONGER = 3  # nor beyond this one in length.
HOLD_EVERY = 32  # Points between two looks at whether a model must hold on to the old normal.
_SPREADS = 6  # Mean distances: nearly five standard deviations, which noise does not reach.
_CHANCE = 1e-9  # Odds that noise does not beat.


class Point(NamedTuple):
    time: int
    step: int
    value: float
    expected: float
    lower: float
    upper: float
    surprise: float  # In thresholds.
    side: int
    away: bool
    time_left: float

    @property
    def is_inside(self) -> bool:
        return self.lower <= self.value <= self.upper


def distance(value: float, expected: float, usual: float) -> float:
    """From the nearer of the two; 0 between them, where a value is back and its forecast is not yet."""
    low, high = (expected, usual) if expected < usual else (usual, expected)
    return value - high if value > high else value - low if value < low else 0.0


def is_zero(value: float, usual: float) -> bool:
    return abs(value) < FLOOR * usual


def reach(deviation: Deviation, side: float) -> float:
    """How far it went on one side. What is slight beside the other side was noise."""
    own, other = (deviation.up, deviation.down) if side > 0 else (deviation.down, deviation.up)
    return own if QUICK * own >= other else 0.0


def _is_far(size: float, deviations: Sequence[Deviation]) -> bool:
    """Whether it is a good part of the way that one of them went."""
    return any(QUICK * abs(size) >= reach(each, size) > 0 for each in deviations)


class Fine(msgspec.Struct, gc=False):
    """A channel's latest run of unusual points, which stays hidden while it is like a fine deviation."""

    since: int = -NEVER
    last: int = -NEVER
    usual: float = 0.0
    zeros: float = 0
    strayed: bool = False  # It has left the band.
    hidden: float = 0.0  # The highest surprise that nobody has seen.
    exceeded: bool = False

    def surprise(self, point: Point, deviations: Sequence[Deviation]) -> float | None:
        """For an unusual point: None to hide it, or else what to make of its surprise."""
        running = 0 <= point.time - self.last <= FEWEST_CALM * point.step
        if not running:
            self.since, self.usual, self.hidden, self.exceeded = point.time, point.expected, 0.0, False
            self.zeros, self.strayed = 0, False
        self.zeros += is_zero(point.value, self.usual)
        self.strayed |= not point.is_inside
        for each in deviations:
            if each.start == self.since and not (self.exceeded or point.is_inside):  # It is the very one.
                each.lasted, each.zeros = point.time - self.since, self.zeros
                each.learned |= point.time - self.since >= LONG * point.step
        if not self.exceeded and any(self._fits(point, each) for each in deviations):
            self.last, self.hidden = point.time, max(self.hidden, point.surprise)
            return None
        surprise = point.surprise
        if point.away and not point.is_inside:  # The model may be used to it now.
            surprise, self.hidden = max(surprise, self.hidden), 0.0
        self.exceeded |= surprise > 1
        self.last = point.time if self.exceeded else self.last
        return surprise

    def _fits(self, point: Point, deviation: Deviation) -> bool:
        if point.time_left:
            return 2 * point.time_left >= deviation.time_left > 0
        size, inside = distance(point.value, point.expected, self.usual), point.is_inside
        # The model stays surprised for a while after the values are back.
        longest = LONGER * deviation.lasted + (SETTLING if inside or not size else FEWEST_CALM) * point.step
        if point.time - self.since > longest and not (deviation.start == self.since or deviation.learned):
            return False
        if deviation.zeros is not None and self.zeros > LONGER * deviation.zeros + QUICK:
            return False
        if inside or not size:
            return self.strayed or (reach(deviation, point.side) > 0 if point.side else deviation.pattern)
        # Down to a third is not like down to nothing, although the distances are.
        left = 1 - deviation.down / deviation.usual if deviation.usual > 0 else 0.0
        has_collapsed = size < 0 < self.usual and left > FLOOR and 2 * point.value < left * self.usual
        # A model that is settling on it as the new normal is surprised by nothing, and errs on both sides.
        settles = deviation.learned and self.strayed and not point.surprise
        most = max(deviation.up, deviation.down) if settles else reach(deviation, size)
        return abs(size) <= LARGER * most and not has_collapsed


class Stillness(msgspec.Struct, gc=False):
    """Finds a channel all but standing still, however often it has. A model gets used to that."""

    previous: float = 0.0
    step: float = 0.0  # The usual one,
    small: float = 0.0  # and the share of those far below it.
    points: int = 0
    run: int = 0  # Of small ones.

    def has_stalled(self, point: Point) -> bool:
        step, self.previous = abs(point.value - self.previous), point.value
        is_small = CLIP * step <= self.step
        self.run = self.run + 1 if is_small else 0
        if self.points > SETTLING and self.run >= RECENT and self.small**self.run < _CHANCE:
            return True
        if not point.away:
            share, self.points = 1 / min(self.points or math.inf, LONG), self.points + 1
            self.step += share * (min(step, RECENT * self.step or step) - self.step)
            self.small += share * (is_small - self.small)
        return False


class Real(msgspec.Struct, gc=False):
    """Watches a channel for a real deviation, against a level of its own that no memory of one has moved."""

    level: float | None = None
    spread: float = 0.0  # The mean distance from it.
    last: int = -NEVER  # When such a deviation was last going on.
    holds: bool = False  # The model must not take it for the new normal.
    learned: bool = False  # It has already, so `level` stands in for its forecast.
    stillness: Stillness = msgspec.field(default_factory=Stillness)

    def is_running(self, point: Point) -> bool:
        return 0 <= point.time - self.last <= HOLD_EVERY * point.step

    def find(self, point: Point, deviations: Sequence[Deviation]) -> tuple[Deviation, float | None] | None:
        """The deviation that the point is like, and the value that should have been expected, if another."""
        level, inside = point.expected if self.level is None else self.level, point.is_inside
        self.learned |= self.holds and point.away and inside and _is_far(point.value - level, deviations)
        self.level = level = point.expected if point.away and not self.learned else level
        self.spread = self.spread or (point.upper - point.lower) / (2 * BAND)
        if (pattern := next((d for d in deviations if d.pattern), None)) and self.stillness.has_stalled(
            point
        ):
            self.last = point.time
            return pattern, None
        for deviation in deviations:
            if (usual := self._usual_if_like(point, deviation, level)) is not None:
                self.last = point.time
                return deviation, usual
        if self.learned:
            self.learned = self._is_unlearning(point, deviations, level)
        elif not point.away:
            miss = point.value - level
            self.level += miss / FEWEST_CALM
            self.spread += (min(abs(miss), RECENT * self.spread or abs(miss)) - self.spread) / SETTLING
        elif (
            self.is_running(point)
            or _is_far(point.value - point.expected, deviations)
            or (not point.side and any(each.pattern for each in deviations))
        ):
            self.last = point.time
        return None

    def _is_unlearning(self, point: Point, deviations: Sequence[Deviation], level: float) -> bool:
        """Whether the values are back, and only the model is not."""
        is_back = not _is_far(level - point.value, deviations)
        return is_back and (point.away or _is_far(point.expected - level, deviations))

    def _usual_if_like(self, point: Point, deviation: Deviation, level: float) -> float | None:
        size, own = point.value - point.expected, point.value - level
        if self.learned:
            return level if _is_far(own, [deviation]) else None
        if deviation.time_left:
            return None
        if LARGER * abs(size) >= reach(deviation, size) > 0 and abs(size) > _SPREADS * self.spread:
            return point.expected
        # The forecast may take it for a daily job by now. Other jobs keep their excuse.
        on_time = (point.time - deviation.start + HOUR) % DAY <= deviation.lasted + 2 * HOUR
        alike = abs(own) / LARGER <= reach(deviation, own) <= LARGER * abs(own)
        return level if on_time and alike and abs(own) > _SPREADS * self.spread else None
