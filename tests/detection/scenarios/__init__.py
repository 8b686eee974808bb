"""Made-up series for each behaviour that a person on call expects, with the events that each must give.

`fault_of(scenario(Maker(seed)))` is None, or says what the detector got wrong.
"""

from tests.detection.scenarios import limits, must_alert, must_stay_quiet, outages
from tests.detection.scenarios.judge import Case, fault_of
from tests.detection.scenarios.maker import Maker
from tests.detection.scenarios.must_alert import louder_noise, missed_nightly_job
from tests.detection.scenarios.must_stay_quiet import NOISES

MUST_ALERT = must_alert.MUST_ALERT + outages.MUST_ALERT + limits.MUST_ALERT
MUST_STAY_QUIET = must_stay_quiet.MUST_STAY_QUIET + limits.MUST_STAY_QUIET

__all__ = [
    "MUST_ALERT", "MUST_STAY_QUIET", "NOISES", "Case", "Maker", "fault_of", "louder_noise",
    "missed_nightly_job",
]  # fmt: skip
