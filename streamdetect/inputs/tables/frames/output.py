"""What results need to become DataFrames."""

from typing import Any

from streamdetect.types.extras import needs_extra
from streamdetect.types.recorded import Integers


def pandas() -> Any:
    with needs_extra("frames", "making a DataFrame"):
        import pandas
    return pandas


def moments(times: Integers) -> Any:
    """In UTC. NO_TIME is NaT."""
    return pandas().DatetimeIndex(times.astype("M8[us]"), tz="UTC")
