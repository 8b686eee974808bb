"""Things that go wrong. Each changes a series from the row `at`, and says when it should be reported.

A fault gives the rows after `at` within which an event must open, and the rows until all is normal again;
or None, if it would not show on this series.
"""

import numpy as np

from training.normal import between


def _way(random, made):
    return 1 if made.faults in ("upwards", "share") else random.choice([-1, 1])


def _size(random, least):
    """Most are near the least that must be caught, as those are the hard ones."""
    return least * (
        random.uniform(1, 1.3) if random.random() < 0.6 else between(random, 1.3, 30) ** random.choice([1, 2])
    )


def spike(random, made, at):
    made.values[at] = made.pattern[at] + _way(random, made) * _size(random, 7.2) * made.sigma[at]
    return 0, 1


def junk(random, made, at):
    made.values[at] = random.choice([2.0**32, -(2.0**31), 65535e3, 1e15])
    return 0, 1


def plateau(random, made, at):
    length = int(between(random, 4, 220))
    made.values[at : at + length] += _way(random, made) * _size(random, 6) * made.sigma[at]
    return 2, length


def lasting_step(random, made, at):
    shift = _way(random, made) * _size(random, 5.5) * made.sigma[at]
    made.values[at:] += shift
    made.pattern[at:] += shift
    return 4, 340


def faint_shift(random, made, at):
    """No single point is far out, but hundreds are on one side. It may set in gradually."""
    length, onset = int(between(random, 120, 400)), between(random, 1, 30)
    rise = 1 - np.exp(-np.arange(1, made.values[at : at + length].size + 1) / onset)
    made.values[at : at + length] += _way(random, made) * random.uniform(3, 6) * made.sigma[at] * rise
    return int(2 * onset) + 40, length


def fall_to_zero(random, made, at):
    length = int(between(random, 1, 220))
    depth = made.pattern[at] / (made.sigma[at] if made.faults != "upwards" else made.values[:at].std())
    if depth * np.sqrt(min(length, 4)) < 6 or depth < 3.5 or made.values[:at].min() <= 0:
        return None
    made.values[at : at + length] = 0
    return min(length - 1, 1 if depth > 7 else 4), length


def louder(random, made, at):
    rest = slice(at, None if random.random() < 0.6 else at + int(between(random, 60, 400)))
    factor = random.uniform(3.5, 5) if random.random() < 0.7 else between(random, 5, 30)
    made.values[rest] = made.pattern[rest] + (made.values[rest] - made.pattern[rest]) * factor
    made.sigma[rest] *= factor
    return 25, 80 if rest.stop is None else rest.stop - at


def stuck(random, made, at):
    length = int(between(random, 50, 500))
    if np.mean(np.diff(made.values[:at]) == 0) > 0.05:
        return None
    dither = (
        random.normal(size=made.values[at : at + length].size) * made.sigma[at] * random.choice([0, 0, 0.01])
    )
    made.values[at : at + length] = made.values[at - 1] / 2 + made.pattern[at] / 2 + dither
    return 60 if dither.any() else 30, length


def climb(random, made, at):
    slope = between(random, 0.035, 0.4)
    rise = _way(random, made) * slope * made.sigma[at] * np.arange(made.values.size - at)
    made.values[at:] += rise
    made.pattern[at:] += rise
    return int(7 / slope), 480


def broken_cycle(random, made, at):
    """Flattened, inverted or hurried, with every value in range."""
    period, centre = made.period, made.pattern[: made.period].mean()
    stretch = np.arange(at, min(at + period, made.values.size))
    hurried = made.pattern[at - 2 * period + 2 * (stretch - at)]
    wrong = (np.full(stretch.size, centre), 2 * centre - made.pattern[stretch], hurried)[random.integers(3)]
    off = np.abs(wrong - made.pattern[stretch]) / made.sigma[at]
    if at < 3 * period or off.max() < 7:
        return None
    made.values[stretch] += wrong - made.pattern[stretch]
    return int(np.argmax(off >= 7)) + 4, period


def flat_stretch(random, made, at):
    """A part of a cycle, or several, at some usual value."""
    length, level = (
        int(made.period * between(random, 0.5, 2)),
        np.quantile(made.pattern, random.uniform(0.3, 0.7)),
    )
    off = np.abs(level - made.pattern[at : at + length]) / made.sigma[at]
    if at < 3 * made.period or off.max() < 7:
        return None
    made.values[at : at + length] += level - made.pattern[at : at + length]
    return int(np.argmax(off >= 7)) + 4, length


def comes_apart(random, made, at):
    """From its partner: mirrored about its middle, or standing there."""
    length, middle = int(between(random, 40, 250)), made.pattern.mean()
    change = (middle - made.pattern[at : at + length]) * random.choice([1, 2, 2])
    off = np.abs(change) / made.sigma[at]
    if off.max() < 8 or off[0] > random.choice([4, 4, 1000]):
        return None
    made.values[at : at + length] += change
    return int(np.argmax(off >= 8)) + 8, length


def half_way(random, made, at):
    """Between its two states, where it never stays."""
    length, level = (
        int(between(random, 30, 200)),
        made.pattern.min() + np.ptp(made.pattern) * random.uniform(0.3, 0.7),
    )
    made.values[at : at + length] += level - made.pattern[at : at + length]
    return 25, length


def wrong_hour(random, made, at):
    """The values of the other half of the day."""
    length = int(between(random, 1, max(2, made.period / 10)))
    stretch = np.arange(at, min(at + length, made.values.size))
    other = stretch - made.period // 2
    if abs(made.pattern[other[0]] - made.pattern[at]) < 9 * made.sigma[at]:
        return None
    made.values[stretch] = made.values[other]
    return min(length - 1, 2), length


def worse_share(random, made, at):
    length, rise = int(between(random, 5, 40)), random.uniform(9, 30) * made.sigma[at]
    if not 0.05 < rise < 0.3:
        return None
    made.values[at : at + length] += rise
    return 4, length


LASTING = (lasting_step, louder, stuck, climb, worse_share)
FAMILIES = {
    "plain": (
        spike,
        spike,
        spike,
        junk,
        plateau,
        lasting_step,
        fall_to_zero,
        louder,
        stuck,
        climb,
        faint_shift,
    ),
    "patterned": (spike, spike, plateau, lasting_step),
    "cycle": (spike, broken_cycle, broken_cycle, broken_cycle, flat_stretch, plateau),
    "upwards": (spike, spike, plateau, fall_to_zero),
    "wandering": (spike, plateau, plateau, stuck),
    "steady": (faint_shift, faint_shift, plateau, louder),
    "constant": (spike, plateau, lasting_step),
    "daily": (spike, wrong_hour, wrong_hour, plateau, fall_to_zero),
    "traffic": (spike, wrong_hour, fall_to_zero, fall_to_zero),
    "paired": (comes_apart, comes_apart, spike),
    "two states": (half_way,),
    "share": (worse_share,),
    "none": (),
}
