import gzip
from dataclasses import dataclass, field

import pytest

from streamdetect.config import Config
from streamdetect.inputs.tables.files import read_points


@dataclass
class Result:
    rows: list = field(default_factory=list)  # Each is (series, channel, time, value).
    rejects: list = field(default_factory=list)

    @property
    def times(self):
        return [row[2] for row in self.rows]

    @property
    def values(self):
        return [row[3] for row in self.rows]


@pytest.fixture
def read(tmp_path):
    """Saves the content as a file, and reads it with these `files` settings."""

    def read(content, name="cpu.csv", **settings):
        path, result = tmp_path / name, Result()
        if content is not None:
            data = content.encode() if isinstance(content, str) else content
            path.write_bytes(gzip.compress(data) if name.lower().endswith(".gz") else data)
        config = Config.model_validate({"files": settings})
        for batch in read_points(str(path), config, lambda *reject: result.rejects.append(reject)):
            for index, time, value in zip(
                batch.index, batch.time.tolist(), batch.value.tolist(), strict=True
            ):
                result.rows.append((batch.sources[index].series, batch.sources[index].channel, time, value))
        return result

    return read


@pytest.fixture
def as_if_large(monkeypatch):
    for reader in ("delimited", "messages"):
        monkeypatch.setattr(f"streamdetect.inputs.tables.files.{reader}.WORTHWHILE_BYTES", 0)


@pytest.fixture
def small_blocks(monkeypatch, as_if_large):
    """Makes a small file span many blocks, pages and batches."""
    monkeypatch.setattr("streamdetect.inputs.tables.files.inputs.BLOCK_BYTES", 256)
    monkeypatch.setattr("streamdetect.inputs.tables.files.grid.BLOCK_CELLS", 80)
    monkeypatch.setattr("streamdetect.inputs.tables.files.spool._PAGE_ROWS", 4)
    monkeypatch.setattr("streamdetect.inputs.tables.files.spool._BATCH_PAGES", 2)
