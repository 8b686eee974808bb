"""Every hand-set number of the detector, with its reason. All else is learned, by `make model` or per series.

A change to any but the tracker's and the channels' changes what the classifier sees: run `make model`.
"""

from streamdetect.types.times import DAY, HOUR, MINUTE

# Spans, in points. The fourth, between RECENT and LONG, is `detector.forest.window_size`.
QUICK = 3  # The fewest points that are a run and no spike.
RECENT = 12  # A burst fits into it.
LONG = 256  # Lines forget over it: their own error is then an eighth of the noise.
SEED_POINTS = 16  # A model starts from their medians, which a few junk readings do not move.
WARM_UP = 40  # Leaves eight peaks to compare with.

# Forecast.
CLIP = 4.0  # In standard deviations: the hardest that one point pulls, so that an incident teaches little.
BAND = 3.0  # In standard deviations: the narrowest band, which holds 99.7% of Gaussian noise.
BETTER = 0.9  # A rival forecast, period or partner needs this share of the error, or they would take turns.
FLOOR = 0.05  # A share of something that is as good as none of it.
RESOLUTION = 1e-6  # Of float32. Its square is that of a double after a producer's arithmetic.
RING = 640  # Holds three cycles of 200 points.
CYCLE_DIP = 0.5  # At a period, values differ by under this share of what they do at some shorter lag.
ALIKE = 0.64  # The least squared correlation of partners: one then leaves 60% of the other's spread.
BINS = (30, 144, 168)  # In an hour, a day and a week; the largest part of a model's memory.
JOB_DRIFT = 40 * MINUTE  # Between two runs of a daily job that starts up to 20 minutes early or late.
JOB_CONTRAST = 2.0  # A job's jump is this many times those at other times.
JOB_LEEWAY = 1.5  # And it may be this many times its usual size.
PUNCTUAL = 0.6  # A job is missed only where this share of the large jumps came on time, and so not by chance.

# Shifts, during which the forecast holds on to the old normal.
SHIFT = 2.0  # Residuals begin one at this many times their third highest peak.
RETURN = 1 / 3  # It ends when this share is left: 2σ of a 6σ step, which noise seldom crosses thrice.
LEAP = 5.0  # In mean distances from a short average, so four standard deviations: an abrupt change.
NEW_NORMAL_AFTER = HOUR  # And LONG points. Sooner, nobody would have looked at it.
OUTAGE = 5.0  # A factor up or down; noise does not hide a tenfold change from it.
OUTAGE_LASTS = DAY  # An outage must not resolve itself overnight.
SETTLING = 64  # Points to learn a new normal's noise and peaks, during which its event stays open.
LIMIT_HORIZON = DAY  # How far ahead a limit is reported: within one shift on call, whatever the hour.
STEADY = 8.0  # In standard deviations: growth over two horizons that a random walk rarely gives.

# Features and forest.
BLOCKS = 32  # Peaks kept of each feature: enough that five incidents do not move their upper quartile.
BLOCK_POINTS = 192  # The longest block; with BLOCKS, some 6,000 points,
BLOCK_TIME = 2 * HOUR  # or two days, so that a fast series remembers the night.
GATE = 1.25  # In upper quartiles of the peaks. The classifier would dismiss all below, so it is not asked.
EXPLAINED = 0.25  # The least surprise that gets causes: below the threshold at any sensitivity.
SAMPLES = 96  # Windows that the forest is grown on.

# Where a forecast leaves only plain noise, the odds are known and need no learning.
WHITE = 0.3  # Its autocorrelation is below this,
LIGHT_TAILS = 0.012  # and under this share is outside the band: four times that of Gaussian noise.
COARSE = 0.3  # Where a larger share of the values repeat, they are counts, whose tails are never light.

# Tracker.
CALM_TIME = 30 * MINUTE  # Ends an event, which makes an incident read alike at any step;
FEWEST_CALM = 8  # but no fewer points do, as they could be a lull,
CALM_POINTS = 30  # and this many do after a brief one.
STAY = 0.3  # An event stays open above this share of the threshold, so that it does not flap.
ECHO = 2.0  # After an event the threshold is this much higher, and falls back over LONG / 2 points.
RARE = 2.5  # In thresholds: a critical change is at least this rare,
LARGE = 0.25  # and this share of the expected value.
SENSITIVITY_RANGE = 10.0  # The threshold at sensitivity 0 over that at 1.

# Channels.
QUORUM = 6.0  # Votes that a series needs if its recent peak is usually one vote.
QUORUM_GROWTH = 0.75  # The power of that usual peak: a sum of more votes varies by less of itself.
