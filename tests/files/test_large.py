"""A large table is read by kernels, and gives what a small one gives."""

import random

import pytest

from streamdetect.types.errors import StreamdetectError

ODD = ["", "007", "1e3", "1.", " 2", "1,5", "1.234", "n/a", "45%", '"3"', '"x\ny"', "é", "9" * 16, "#c"]
TIMES = ["2026-03-01T12:{:02}:07Z", "17744475{:02}", "17744475{:02}.25", "25.03.2026 12:{:02}"]


def some_table(chance):
    header, time = ["timestamp", "host", "value", chance.choice(["b", "status"])], chance.choice(TIMES)
    delimiter, mark = chance.choice([",.", ";,", "\t."])
    rows = [header]
    for step in range(50):
        numbers = [f"{chance.uniform(-99, 99):.{chance.randrange(16)}f}".replace(".", mark) for _ in "ab"]
        row = [time.format(step), chance.choice("abé"), *numbers]
        row = [chance.choice(ODD) if chance.random() < 0.02 else cell for cell in row]
        rows.append(chance.choice([[], row[:2], [*row, "x"], header, ["Total"], *[row] * 45]))
    return chance.choice(["\n", "\r\n"]).join(map(delimiter.join, rows))


@pytest.mark.parametrize("seed", range(20))
def test_a_messy_table_in_many_blocks(read, monkeypatch, seed):
    monkeypatch.setattr("streamdetect.inputs.tables.files.inputs.BLOCK_BYTES", 300)
    text, results = some_table(random.Random(seed)), []
    for large_from in (0, 10**9):
        monkeypatch.setattr("streamdetect.inputs.tables.files.delimited.WORTHWHILE_BYTES", large_from)
        try:
            results.append(repr(read(text)))
        except StreamdetectError as error:
            results.append(str(error))
    assert results[0] == results[1]
