import numpy as np

from tests.page.test_report import content
from tests.tadgan.conftest import wave


def test_the_report_draws_the_reconstruction_in_the_units_of_the_values(run, model_path):
    wave(flat=600, seed=1).drop(range(100, 103)).to_csv("a.csv", index=False)
    run("analyze", "a.csv", "--method", "tadgan", "--model", model_path, "--report", "out.html")
    [found] = content()["series"]
    chart = {name: np.array(curve, float) for name, curve in found["charts"][0][1].items()}
    assert np.isnan(chart["value"]).sum() == 3
    assert np.nanmedian(np.abs(chart["value"] - chart["expected"])) < 2
    assert any(mark["start"] <= chart["time"][610] <= mark["end"] for mark in found["marks"])
