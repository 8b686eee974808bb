"""Tables whose series differ only in a column of numbers."""

import numpy as np
import pandas as pd
import pytest

from streamdetect import Detector
from streamdetect.types.errors import StreamdetectError

START = 1_710_000_000


def fleet(steps=60, **keys):
    levels = [*keys.values(), START + 60 * np.arange(steps)]
    frame = pd.MultiIndex.from_product(levels, names=[*keys, "timestamp"]).to_frame(index=False)
    random = np.random.default_rng(0)
    return frame.assign(cpu=random.integers(0, 100, len(frame)), up=random.integers(0, 2, len(frame)))


@pytest.mark.parametrize("order", ["timestamp", "host"])
def test_a_number_that_names_series_is_not_scored_as_a_channel(read, small_blocks, order):
    text = fleet(steps=30, host=[1, 2]).sort_values(order).to_csv(index=False)
    with pytest.raises(StreamdetectError, match=r"--set 'files.labels=\[host\]'"):
        read(text)
    assert {row[0] for row in read(text, labels=["host"]).rows} == {'cpu{host="1"}', 'cpu{host="2"}'}


def test_all_columns_that_it_takes_are_named(read):
    text = fleet(site=[7, 8], rack=[1, 2, 3], slot=[1, 2]).to_csv(index=False)
    with pytest.raises(StreamdetectError, match=r"files.labels=\[site,rack,slot\]"):
        read(text, labels=["site"])


def test_a_long_table_is_judged_by_a_sample(read, small_blocks, monkeypatch):
    monkeypatch.setattr("streamdetect.inputs.tables.mixing._SAMPLE_CELLS", 200)
    with pytest.raises(StreamdetectError, match="'host'"):
        read(fleet(host=[1, 2]).to_csv(index=False))


def test_measurements_that_share_their_times_are_scored_with_a_warning(read, caplog):
    frame = fleet(sample=[1, 2, 3]).drop(columns="sample")
    assert len(read(frame.to_csv(index=False)).rows) == 2 * len(frame)
    assert "Many rows share a series and a time" in caplog.text


def test_a_frame_is_refused_each_time():
    detector, frame = Detector(), fleet(steps=30, host=[1, 2])
    for _ in range(2):
        with pytest.raises(StreamdetectError, match=r"'host'.*`labels`"):
            detector.update_frame(frame)
    detector.update_frame(frame, labels=["host"])
    assert len(detector.warming_up) == 2
