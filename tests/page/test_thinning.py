import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.outputs.reports.thinning import Thinner


def thinned(rows, budget, moments, pieces):
    thinner = Thinner(rows.size, budget, moments)
    for stage in (thinner.locate, thinner.add):
        for piece in np.array_split(rows, min(pieces, rows.size)):
            stage(piece)
    return thinner.result()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    total=st.integers(1, 8_000),
    budget=st.integers(260, 2_000),
    moments=st.lists(st.integers(-10, 8_000), max_size=100),
    pieces=st.integers(2, 20),
)
def test_thinning_keeps_its_budget_the_extremes_and_the_detail_however_it_is_fed(
    total, budget, moments, pieces
):
    random = np.random.default_rng(total)
    rows = np.zeros(total, [("time", "i8"), ("value", "f8"), ("score", "f8")])
    rows["time"], rows["value"], rows["score"] = np.arange(total), *random.random((2, total))
    rows["score"][: total // 3] = np.nan
    kept = thinned(rows, budget, moments, pieces)
    times = kept["time"].tolist()
    assert len(times) == total if total <= budget else len(times) <= budget
    assert times == sorted(set(times)) == thinned(rows, budget, moments, 1)["time"].tolist()
    assert {0, total - 1, rows["value"].argmin(), rows["value"].argmax(), np.nanargmax(rows["score"])} <= set(
        times
    )
    for moment in moments[:8]:
        assert set(range(max(moment - 8, 0), min(moment + 8, total))) <= set(times)
