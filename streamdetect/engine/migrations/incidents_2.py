"""A format 2 model's incident, as a shift."""

import math

from streamdetect.detector import features
from streamdetect.detector.constants import BAND, FLOOR, OUTAGE, OUTAGE_LASTS, QUICK, SETTLING
from streamdetect.detector.forecast.seasons import DAILY, VISITS
from streamdetect.detector.jit import Record
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.migrations.seasons_2 import season_of


def take_back_outage(saved: Record, step: int, signed: bool) -> None:
    """The release began to take an outage for the new normal long before its day was over. Undo that."""
    incident, forecasts, trend = saved["incident"], saved["lines"], saved["lines"][old.TREND]
    level = saved["anchor"] + trend["level"]
    if not old.PATIENCE < incident["points"] < OUTAGE_LASTS / step:
        return
    if signed or not _is_outage(level, level - incident["shift"]):
        return
    # Its lines have forgotten their errors. The residuals' usual peak is about three times those.
    memory = saved["memory"]
    residuals = sorted(memory["peaks"][: memory["count"], old.RESIDUAL : old.RESIDUAL + 2].max(axis=1))
    error = max(residuals[len(residuals) // 2] / BAND, 0.0) if residuals else saved["schedule"]["usual_jump"]
    normal = trend["level"] - incident["shift"]
    for name in ("level", "slope", "points", "judged"):
        forecasts[name] = 0
    forecasts["spread"] = forecasts["error"] = error
    trend["level"], trend["points"], trend["judged"] = normal, old.PATIENCE, old.PATIENCE
    if season_of(saved, DAILY)["visits"] == VISITS:
        forecasts[old.DAY]["points"] = forecasts[old.DAY]["judged"] = old.READY
    saved["clock_from"], saved["ring"]["count"], saved["previous"] = -(2**61), 0, normal
    memory["since_tie"] = old.TIES_WITHIN
    incident["shifted"], incident["shift"], incident["shift_points"] = True, 0.0, 0


def lay_shift(model: Record, saved: Record, step: int, signed: bool) -> None:
    """The forecaster must have chosen its line. Whatever shift the replay ended in is dropped."""
    state, ahead, incident, window = model["shift"], model["forecaster"], saved["incident"], saved["window"]
    state["points"] = state["back"] = state["settling"] = 0
    state["outage"], state["signed"], state["restless"] = False, signed, min(state["restless"], 1.0)
    state["adopted"] = incident["shift"]
    state["reversible"] = incident["shift_points"] if incident["shift"] else 0
    points, value = int(incident["points"]), float(window["previous"])
    if points > old.PATIENCE and not incident["shifted"]:
        state["settling"] = SETTLING  # From the start, as the new level's peaks are yet to be learned.
        return
    if not points or incident["calm"] >= QUICK:
        return
    usual_step = saved["schedule"]["usual_jump"]
    if stuck := window["stillness"] < FLOOR * usual_step:
        ahead["noise"]["ties"] = points
    roughness = window["roughness"] / (math.sqrt(2) * ahead["deviation"] + 1e-150)
    state["restless"] = min(roughness, BAND) ** 2 if points > QUICK and not incident["shifted"] else 0.0
    state["residual"] = (
        (value - ahead["expected"]) / (ahead["deviation"] + 1e-150) if ahead["deviation"] else 0
    )
    if not (incident["shifted"] or stuck):
        return
    state["points"], state["since"], state["back"] = points, saved["time"] - (points - 1) * step, 0
    state["size"], state["averages"] = abs(value - ahead["expected"]), model["averages"]
    state["value"], state["expected"] = saved["anchor"] + value, saved["anchor"] + ahead["expected"]
    state["outage"] = points >= QUICK and not signed and _is_outage(state["value"], state["expected"])
    features.rest(model["averages"], value)


def _is_outage(value: float, expected: float) -> bool:
    return bool(max(value, expected) > OUTAGE * max(min(value, expected), 1e-290))
