import pytest

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.tables.files.intervals import read_intervals


@pytest.mark.parametrize("heading", ["series", "Signal", "metric", "name"])
def test_labels_keep_their_series_under_any_usual_heading(tmp_path, heading):
    path = tmp_path / "labels.csv"
    path.write_text(f"{heading},start,end\ncpu,2026-01-01,2026-01-02\nmem,2026-01-03,2026-01-04\n")
    assert list(read_intervals(str(path), FilesConfig())) == ["cpu", "mem"]
