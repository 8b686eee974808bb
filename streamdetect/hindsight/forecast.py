"""A linear forecaster, fitted in closed form to the series that it judges. No seed enters it."""

import numpy as np

from streamdetect.types.recorded import Floats

_ORDER = 250  # Steps that a forecast is made from, in a series of at least four times as many.
_RIDGE = 0.1  # As a share of the variance.


def forecast_error(values: Floats) -> Floats:
    """How far each value is from its forecasts by the steps before it and by those after it, on average."""
    centred, order = values - values.mean(), min(_ORDER, values.size // 4)
    lags = np.arange(order + 1)
    covariances = np.array([centred[lag:] @ centred[: values.size - lag] for lag in lags])
    if not covariances[0]:
        return np.zeros(values.size)
    # Yule and Walker's equations. They are the same with time reversed, so one fit serves both directions.
    system = covariances[np.abs(lags[1:, None] - lags[1:])] + _RIDGE * covariances[0] * np.eye(order)
    residual = np.r_[1, -np.linalg.solve(system, covariances[1:])]
    errors = np.full((2, values.size), np.nan)
    errors[0, order:] = np.convolve(centred, residual, "valid")
    errors[1, : values.size - order] = np.correlate(centred, residual, "valid")
    mean: Floats = np.nanmean(np.abs(errors), axis=0)
    return mean
